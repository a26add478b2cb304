"""The array API: `denoise`, `load_model` and `estimate_noise`."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from degrain.backends import choose_device, open_backend
from degrain.core.arrays import Axes, array_stack, as_array
from degrain.core.pixels import as_dtype
from degrain.core.stack import Index, Plane, Stack
from degrain.core.types import SAMPLES, Backend, Pixels, Progress
from degrain.errors import InputError
from degrain.models.card import Card
from degrain.models.catalog import WEIGHTS, Model, choose_model, find_models
from degrain.pipeline.controls import Controls, check_sigma
from degrain.pipeline.masks import masked_like
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.rounding import check_holds
from degrain.pipeline.running import Runner
from degrain.pipeline.stacks import StackLoop, overall_noise, sample_indices, sample_parts
from degrain.pipeline.tiling import DEFAULT_OVERLAP


class Denoiser:
    """A loaded model. It is reusable and thread-safe, and it pickles; call it like `degrain.denoise`."""

    def __init__(self, runner: Runner) -> None:
        self.runner, self.models, self.device = runner, runner.models, runner.device

    @classmethod
    def from_backend(
        cls,
        backend: Backend,
        card: Card,
        *,
        device: str = "cpu",
        threads: int = 1,
        overlap: int = DEFAULT_OVERLAP,
    ) -> "Denoiser":
        """Wrap a network that is already running. With one thread it is called on the caller's own."""
        return cls(Runner([Model(Path(), card)], partial(_opened, backend), device, threads, overlap))

    def denoise(
        self,
        image: ArrayLike,
        *,
        sigma: float | None = None,
        strength: float = 1.0,
        luma: float = 1.0,
        chroma: float = 1.0,
        axes: Axes = None,
        neighbours: bool = True,
        dtype: DTypeLike | None = None,
        progress: Progress | None = None,
    ) -> Pixels:
        """See `degrain.denoise`. `progress` receives the finished share, on the calling thread."""
        controls = Controls(strength, luma, chroma)
        check_sigma(sigma)
        source = as_array(image)
        stack = array_stack(source, axes)
        result = np.empty(source.shape, source.dtype if dtype is None else as_dtype(dtype))
        targets, count = array_stack(result, axes), math.prod(stack.shape)
        side_by_side = self._suits_whole_planes(targets)

        def report(number: int, share: float) -> None:
            if progress:
                progress((number + share) / count)

        def target(index: Index) -> Pixels:
            return targets.read(index).pixels

        loop = StackLoop(Prepared(self.runner, [], sigma), controls, neighbours, target=target)
        if side_by_side:
            loop = replace(loop, workers=self.runner.threads, unsplit_pixels=math.inf)
        else:
            loop = replace(loop, progress=report)
        planes = loop.run((stack, index) for index in stack.indices())
        for number, (index, plane) in enumerate(zip(stack.indices(), planes, strict=True)):
            if (opacity := targets.read(index).alpha) is not None and plane.alpha is not None:
                check_holds(opacity.dtype, plane.alpha)
                opacity[...] = plane.alpha
            if side_by_side:
                report(number, 1.0)
        return masked_like(result, source)

    __call__ = denoise

    def prepare(self, planes: Sequence[ArrayLike], *, sigma: float | None = None) -> Prepared:
        """Measure the noise of a photo, or of a few planes of one channel of a stack."""
        if len(planes) == 0:
            raise InputError("prepare needs at least one plane")
        return Prepared(self.runner, planes, sigma)

    def estimate_noise(self, image: ArrayLike, *, axes: Axes = None) -> float:
        """See `degrain.estimate_noise`."""
        stack = array_stack(as_array(image), axes)
        samples = (map(stack.read, sample_indices(stack, channel)) for channel in range(stack.length("C")))
        return overall_noise([self.prepare(part) for planes in samples for part in sample_parts(planes)])

    def _suits_whole_planes(self, stack: Stack[Plane]) -> bool:
        """Whether each worker should take planes of its own, which need no halo, instead of tiles."""
        if math.prod(stack.shape) < 2 * self.runner.threads:
            return False
        height, width, channels = stack.read(next(stack.indices())).parts[0].shape
        card = choose_model(self.models, channels, None).card
        return height * width <= self.runner.tile_pixels(card, (height, width), self.runner.threads)


def load_model(
    name_or_folder: str | os.PathLike[str] = "fast",
    *,
    device: str = "auto",
    threads: int | None = None,
    precision: str = "auto",
    overlap: int = DEFAULT_OVERLAP,
) -> Denoiser:
    """Load a shipped model by name, or a model folder, to use many times.

    `threads` defaults to the cores that the process may use. `overlap` is for DTNet, whose tiles are blended.
    """
    models, device = find_models(name_or_folder), choose_device(device)
    runner = Runner(
        models, partial(open_backend, device=device, precision=precision), device, threads, overlap
    )
    if len(models) == 1 or precision != "auto":
        # So that damaged weights or a wrong precision are reported now.
        runner.backend(choose_model(models, SAMPLES["rgb"], None))
    return Denoiser(runner)


def denoise(
    image: ArrayLike,
    *,
    model: str | os.PathLike[str] = "fast",
    sigma: float | None = None,
    strength: float = 1.0,
    luma: float = 1.0,
    chroma: float = 1.0,
    axes: Axes = None,
    neighbours: bool = True,
    dtype: DTypeLike | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Pixels:
    """Return a denoised copy of an integer or float array, with the same shape, units and mask.

    `image` is HxW, or HxWxC with RGB order and any alpha last; `axes`, such as "ZYX", names anything else.
    `sigma` is in the image's own units and says that the noise is white and Gaussian; without it the noise
    is measured. `strength`, `luma` and `chroma` run from 0 (keep that noise) to 1 (remove it).
    A `strength` of up to 2 takes the noise as so many times as strong as it was measured or stated.
    A plane draws on its neighbours in depth and time where they show the same, unless `neighbours` is false.
    `dtype` is the result's, by default the image's: floats keep what rounding would lose at low counts.

    >>> noisy = np.random.default_rng(0).normal(1000, 50, (64, 64))
    >>> bool(denoise(noisy).std() < 10)
    True
    """
    is_shipped = isinstance(model, str) and find_models(model)[0].folder.parent == WEIGHTS
    denoiser = _shipped(str(model), device) if is_shipped else load_model(model, device=device)
    return denoiser(
        image,
        sigma=sigma,
        strength=strength,
        luma=luma,
        chroma=chroma,
        axes=axes,
        neighbours=neighbours,
        dtype=dtype,
        progress=progress,
    )


def estimate_noise(image: ArrayLike, *, axes: Axes = None) -> float:
    """The RMS of a picture's noise, of whatever kind, in the image's own units."""
    return _shipped("fast", "cpu").estimate_noise(image, axes=axes)


def _opened(backend: Backend, folder: Path, card: Card) -> Backend:
    return backend


@cache
def _shipped(name: str, device: str) -> Denoiser:
    # Only shipped models are kept: a user's folder may be rewritten between calls.
    return load_model(name, device=device)
