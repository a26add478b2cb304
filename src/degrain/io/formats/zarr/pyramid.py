"""Rebuilding an image's smaller levels, each from the one before, by local means."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from degrain.io.atomic import check_draft
from degrain.io.formats.zarr.boxes import BOX_BYTES, Box, file_shape, slices, tiled
from degrain.io.formats.zarr.store import Image, Level, open_array


@dataclass(frozen=True)
class Shrinking:
    """Fills some files of a level. It can be sent to another process."""

    root: Path
    larger: Level
    level: Level
    box: Box

    def __call__(self) -> None:
        source, target = open_array(self.root, self.larger.path), open_array(self.root, self.level.path, "r+")
        scales = self.larger.scale, self.level.scale
        ratios = np.divide(*scales[::-1]) if all(scales) else [None] * source.ndim
        edges = [_edges(*sizes) for sizes in zip(source.shape, target.shape, ratios, strict=True)]
        room = BOX_BYTES * target.size // (source.size * 8)
        for part in tiled(self.box, _within([len(steps) for steps in self.box], room)):
            cuts = [along[steps.start : steps.stop + 1] for along, steps in zip(edges, part, strict=True)]
            means = source[tuple(slice(math.floor(cut[0]), math.ceil(cut[-1])) for cut in cuts)]
            for axis, cut in enumerate(cuts):
                if means.shape[axis] != len(cut) - 1 or (cut % 1).any():
                    means = _means(means.swapaxes(axis, -1), cut - math.floor(cut[0])).swapaxes(axis, -1)
            check_draft(self.root)
            target[slices(part)] = (means if target.dtype.kind == "f" else means.round()).astype(target.dtype)


def stages(root: Path, image: Image) -> Iterator[list[Shrinking]]:
    """For each smaller level, tasks that can run side by side once those before are done."""
    for larger, level in pairwise(image.levels):
        array = open_array(root, level.path)
        shape = list(file_shape(array))
        for axis in reversed(range(array.ndim)):  # Small files are taken several at a time.
            shape[axis] *= max(min(2**22 // math.prod(shape), -(-array.shape[axis] // shape[axis])), 1)
        yield [Shrinking(root, larger, level, box) for box in tiled(tuple(map(range, array.shape)), shape)]


def _edges(larger: int, smaller: int, ratio: float | None) -> NDArray[Any]:
    """Where each sample of the smaller level starts in the larger, and where the last one ends."""
    factor = max(round(ratio or larger / smaller), 1)
    is_whole = ratio is None or math.isclose(ratio, factor, rel_tol=1e-4)
    if is_whole and smaller in (larger // factor, -(-larger // factor)):
        return np.minimum(np.arange(smaller + 1) * factor, larger)
    return np.arange(smaller + 1) * larger / smaller


def _means(values: NDArray[Any], edges: NDArray[Any]) -> NDArray[np.float64]:
    """Between each edge and the next along the last axis. An edge may cut through a sample."""
    whole, share = edges.astype(np.intp), edges % 1
    sums = np.add.reduceat(values[..., : whole[-1]], whole[:-1], -1, np.float64)
    if share.any():
        before = np.where(share > 0, np.take(values, whole, -1, mode="clip"), 0) * share
        sums += before[..., 1:] - before[..., :-1]
    return sums / np.diff(edges)


def _within(shape: list[int], size: int) -> list[int]:
    while math.prod(shape) > max(size, 1):
        longest = shape.index(max(shape))
        shape[longest] = -(-shape[longest] // 2)
    return shape
