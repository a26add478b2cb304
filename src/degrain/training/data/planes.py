"""Training pairs from a noisy stack: Noise2Noise (Lehtinen and others, 2018) between adjacent planes.

Where two planes show one scene, either can be the other's target, however a plane's own pixels share noise.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from degrain.core.stack import Index, Stack
from degrain.core.types import Pixels
from degrain.io import open_image
from degrain.training.data.agreement import CELL, Comparison, agreeing_cells, compare, drifts
from degrain.training.data.patches import PatchSampler
from degrain.training.data.sources import Source, network_scale
from degrain.training.data.split import Cut
from degrain.training.recipe import DataSettings
from degrain.training.synthesis.draws import Draws
from degrain.training.synthesis.imaging import with_channels


def load_plane_pairs(
    sources: list[Source], settings: DataSettings, channels: int, device: torch.device, cut: Cut
) -> PatchSampler | None:
    """Of the noisy files, if any has adjacent planes that agree."""
    pairs, weights = [], []
    for source in sources:
        for whole in read_plane_pairs(source.path, channels) if source.role == "noisy" else ():
            pair = cut(source, whole)
            if weight := settings.weights.get(source.group, 1.0) * _agreeing_pixels(pair):
                pairs.append(pair.to(device))
                weights.append(weight)
    return PatchSampler(pairs, weights) if pairs else None


def read_plane_pairs(path: Path, channels: int) -> Iterator[Tensor]:
    """CHW pictures, each of two adjacent planes' channels and a last one that is 1 where they agree."""
    with open_image(path) as file:
        for stack in dict.fromkeys(stack for stack, _ in file.places):
            axes = [axis for axis, letter in enumerate(stack.axes) if letter != "C" and stack.shape[axis] > 1]
            for channel in range(stack.length("C")):
                along = (list(_pairs_along(stack, channel, axis, channels)) for axis in axes)
                yield from max(along, key=lambda pairs: sum(map(_agreeing_pixels, pairs)), default=[])


def plane_pair(patches: Tensor, draws: Draws) -> tuple[Tensor, Tensor, Tensor]:
    """From patches of those pictures: an input, its target and the mask of where that holds."""
    first, second = patches[:, :, :-1].chunk(2, 2)
    swapped = draws.chance(0.5)
    return torch.where(swapped, second, first), torch.where(swapped, first, second), patches[:, :, -1:]


def _agreeing_pixels(pair: Tensor) -> int:
    return int(pair[-1].count_nonzero())


def _pairs_along(stack: Stack[Any], channel: int, axis: int, channels: int) -> Iterator[Tensor]:
    pairs: dict[int, dict[Index, Tensor]] = defaultdict(dict)
    comparisons: dict[int, list[Comparison]] = defaultdict(list)
    for index, part, first, second in _adjacent_parts(stack, channel, axis):
        scale = network_scale(first)
        scaled = torch.from_numpy(np.nan_to_num([scale.to_network(first), scale.to_network(second)]))
        pair = with_channels(scaled[None], channels)[0]
        comparisons[part].append(compare(*pair))
        pairs[part][index] = pair.flatten(0, 1).half()
    for part in comparisons:
        found = zip(pairs.pop(part).items(), agreeing_cells(comparisons[part]), strict=True)
        masked = {index: _with_mask(pair, cells) for (index, pair), cells in found if cells.any()}
        if not drifts(_successive_differences(masked, axis)):
            yield from masked.values()


def _with_mask(pair: Tensor, cells: Tensor) -> Tensor:
    mask = cells.repeat_interleave(CELL, 0).repeat_interleave(CELL, 1)
    return torch.cat([pair, F.pad(mask, (0, pair.shape[2] % CELL, 0, pair.shape[1] % CELL))[None]])


def _successive_differences(pairs: dict[Index, Tensor], axis: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Of every two pairs that have a plane in common, where both agree."""
    for index, early in pairs.items():
        late = pairs.get((*index[:axis], index[axis] + 1, *index[axis + 1 :]))
        if late is not None:
            before, after = (torch.sub(*pair[:-1].float().chunk(2)) for pair in (early, late))
            yield before * early[-1] * late[-1], after * early[-1] * late[-1]


def _adjacent_parts(
    stack: Stack[Any], channel: int, axis: int
) -> Iterator[tuple[Index, int, Pixels, Pixels]]:
    """A plane's index, the number of a part that is denoised apart, and that part before and in the plane."""
    before: list[Pixels] = []
    for index in sorted(stack.indices(channel), key=lambda index: index[:axis] + index[axis + 1 :]):
        parts = stack.read(index).parts
        for part, (first, second) in enumerate(zip(before if index[axis] else [], parts, strict=False)):
            alike = (first.shape, first.dtype) == (second.shape, second.dtype)
            if alike and min(first.shape[:2]) >= 2 * CELL:
                yield index, part, first, second
        before = parts
