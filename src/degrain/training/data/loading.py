"""Loads the training files into one patch sampler for each role."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor
from torch.nn import functional as F

from degrain.errors import TrainingError
from degrain.training.data.patches import PatchSampler
from degrain.training.data.sources import Source, read_source
from degrain.training.data.split import Cut
from degrain.training.recipe import DataSettings
from degrain.training.synthesis.draws import Draws
from degrain.training.synthesis.imaging import with_channels
from degrain.training.synthesis.shapes import draw_shapes

SHAPES_SIDE = 256
SHAPES_ON_GPU, SHAPES_ON_CPU = 1024, 96


def load_samplers(
    sources: list[Source],
    settings: DataSettings,
    channels: int,
    generator: torch.Generator,
    cut: Cut = lambda source, picture: picture,
) -> dict[str, PatchSampler]:
    """Clean pictures are RGB, which the noise synthesis starts from. Pairs have their halves side by side."""
    pictures: dict[str, list[Tensor]] = defaultdict(list)
    weights: dict[str, list[float]] = defaultdict(list)
    loaded = 0
    readers = ThreadPoolExecutor(4)
    try:
        for source, planes in zip(sources, readers.map(_read, sources), strict=True):
            loaded += sum(halves[0][0].numel() for halves in planes)
            if loaded > settings.megapixels * 1e6:
                raise TrainingError(
                    f"the data has over {settings.megapixels:g} megapixels: use fewer files, "
                    "or raise data.megapixels if the memory allows"
                )
            for plane in planes:
                halves = [cut(source, half) for half in plane]
                weight = settings.weights.get(source.group, 1.0) * halves[0][0].numel()
                on_device = [half.to(generator.device) for half in halves]
                for picture, repeats in _forms(on_device, source, settings, channels):
                    pictures[source.role].append(picture.half())
                    weights[source.role].append(weight * repeats)
    finally:
        readers.shutdown(cancel_futures=True)

    if settings.shapes and "clean" in pictures:
        count = SHAPES_ON_GPU if generator.device.type == "cuda" else SHAPES_ON_CPU
        weight = sum(weights["clean"]) * settings.shapes / max(1 - settings.shapes, 1e-6) / count
        pictures["clean"] += draw_shapes(SHAPES_SIDE, Draws(count, generator))[:, 0].half().unbind()
        weights["clean"] += [weight] * count
    return {role: PatchSampler(pictures.pop(role), weights[role]) for role in list(pictures)}


def _read(source: Source) -> list[list[Tensor]]:
    return [[torch.from_numpy(half) for half in halves] for halves in read_source(source)]


def _forms(
    halves: list[Tensor], source: Source, settings: DataSettings, channels: int
) -> Iterator[tuple[Tensor, int]]:
    """Each form of a picture that is trained on, and how many times the recipe lists it."""
    if source.role != "clean":
        yield torch.cat([with_channels(half[None, None], channels)[0, 0] for half in halves]), 1
        return
    picture = with_channels(halves[0][None, None], 3)[0]
    for scale, repeats in Counter(settings.scales).items():
        size = [max(round(side * scale), 1) for side in picture.shape[2:]]
        yield F.interpolate(picture, size, mode="bicubic", antialias=True)[0].clamp(0, 1), repeats
