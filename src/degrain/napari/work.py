"""Denoising a layer's arrays: all of them, or a part of one plane. Nothing here touches napari."""

import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import psutil

from degrain.core.arrays import array_stack
from degrain.core.stack import Index, Plane, Stack
from degrain.core.types import Pixels, Progress
from degrain.errors import InputError
from degrain.io.picture import PIXEL_LIMIT
from degrain.pipeline.controls import Controls
from degrain.pipeline.denoiser import load_model
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.stacks import StackLoop
from degrain.pipeline.tiling import Box

MEMORY_SHARE = 0.5
"""A result that needs more of the free memory goes to a temporary file."""
SMALL_PLANE = 2**20

_denoiser = cache(load_model)


@dataclass(frozen=True)
class Settings:
    axes: str
    """Checked, and with a last S for an RGB layer."""
    strength: float

    def plane_of(self, array: Any) -> Box:
        return Box(0, 0, *(array.shape[self.axes.index(letter)] for letter in "YX"))


@dataclass(frozen=True)
class Part:
    """A box of one plane of one level."""

    level: int
    index: Index
    box: Box

    def ranges(self, axes: str, shape: Sequence[int]) -> list[range]:
        """What it covers along each axis of its level."""
        steps, inner = iter(self.index), dict(zip("YXS", (*self.box.slices, slice(None)), strict=True))
        return [
            range(length)[inner[letter]] if letter in inner else range(step := next(steps), step + 1)
            for letter, length in zip(axes, shape, strict=True)
        ]


def denoise_levels(levels: Sequence[Any], settings: Settings, progress: Progress) -> list[Pixels]:
    """Each level is denoised from its own pixels, so that it keeps its shape and equals its preview."""
    _, _, height, width = settings.plane_of(levels[0])
    if height * width > PIXEL_LIMIT:
        raise InputError(f"a plane may have up to {PIXEL_LIMIT // 10**6} megapixels: crop the layer first")
    sizes = [math.prod(level.shape) for level in levels]
    results = _reserve([level.shape for level in levels], levels[0].dtype)

    def report(number: int, share: float) -> None:
        progress((sum(sizes[:number]) + share * sizes[number]) / sum(sizes))

    for number, (level, result) in enumerate(zip(levels, results, strict=True)):
        stack, targets = array_stack(level, settings.axes), array_stack(result, settings.axes)
        _denoise(
            stack, {index: index for index in stack.indices()}, targets, settings, partial(report, number)
        )
    return results


def denoise_part(levels: Sequence[Any], part: Part, settings: Settings, progress: Progress) -> Pixels:
    """With all the axes of its level. Only the box is read, so the noise is measured there too."""
    level = levels[part.level]
    result = np.empty([len(span) for span in part.ranges(settings.axes, level.shape)], level.dtype)
    stack = array_stack(_Cropped(level, settings.axes, part.box), settings.axes)
    _denoise(
        stack, {part.index: (0,) * len(part.index)}, array_stack(result, settings.axes), settings, progress
    )
    return result


def _denoise(
    stack: Stack[Plane],
    places: dict[Index, Index],
    targets: Stack[Plane],
    settings: Settings,
    progress: Progress,
) -> None:
    runner = _denoiser().runner
    is_crowded = (
        len(places) >= 2 * runner.threads
        and targets.read(places[next(iter(places))]).pixels.size <= SMALL_PLANE
    )
    loop = StackLoop(
        Prepared(runner, [], None),
        Controls(settings.strength),
        workers=runner.threads if is_crowded else 1,
        unsplit_pixels=SMALL_PLANE if is_crowded else 0,
        progress=lambda number, share: progress((number + share) / len(places)),
        target=lambda index: targets.read(places[index]).pixels,
    )
    for place, plane in zip(places.values(), loop.run((stack, index) for index in places), strict=True):
        if (alpha := targets.read(place).alpha) is not None:
            alpha[...] = plane.alpha


def _reserve(shapes: Sequence[tuple[int, ...]], dtype: np.dtype[Any]) -> list[Pixels]:
    needed = sum(map(math.prod, shapes)) * dtype.itemsize
    if needed <= MEMORY_SHARE * psutil.virtual_memory().available:
        return [np.empty(shape, dtype) for shape in shapes]
    # A mapped file that finds the disk full ends the process.
    if needed > shutil.disk_usage(folder := tempfile.gettempdir()).free:
        raise InputError(
            f"the result's {needed / 1e9:.1f} GB fit neither in memory nor in {folder}:"
            " start napari with TMPDIR set to a larger disk"
        )
    return [_mapped(shape, dtype) for shape in shapes]


def _mapped(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Pixels:
    with tempfile.TemporaryFile() as file:  # The map keeps it, and it goes when the map does.
        return np.memmap(file, dtype, "w+", shape=shape)


class _Cropped:
    """The same box of every plane, for `array_stack`. Slicing a Zarr array for it would load them all."""

    def __init__(self, array: Any, axes: str, box: Box) -> None:
        self._array = array
        self._cuts = [dict(zip("YX", box.slices, strict=True)).get(letter, slice(None)) for letter in axes]
        self.shape = tuple(
            len(range(length)[cut]) for length, cut in zip(array.shape, self._cuts, strict=True)
        )

    def __getitem__(self, key: tuple[int | slice, ...]) -> Any:
        steps = zip(key, self._cuts, strict=True)
        return self._array[tuple(cut if isinstance(step, slice) else step for step, cut in steps)]
