"""Denoising a layer's arrays: all of them, or a part of one plane. Nothing here touches napari."""

import math
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import psutil

from degrain.batch.planes import SMALL_PLANE
from degrain.core.arrays import array_stack
from degrain.core.stack import Index, Plane, Stack
from degrain.core.types import Pixels, Progress
from degrain.errors import InputError
from degrain.io.picture import PIXEL_LIMIT
from degrain.pipeline.controls import Controls
from degrain.pipeline.denoiser import load_model
from degrain.pipeline.neighbours.reading import NEIGHBOURS
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.stacks import StackLoop
from degrain.pipeline.tiling import Box

MEMORY_SHARE = 0.5
"""A result that needs more of the free memory goes to a temporary file."""

_denoiser = cache(load_model)


@dataclass(frozen=True)
class Settings:
    axes: str
    """Checked, and with a last S for an RGB layer."""
    strength: float
    neighbours: bool
    dtype: str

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


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float32, or float64 for integers that it cannot hold. Floats stay as they are."""
    return np.dtype(dtype) if np.dtype(dtype).kind == "f" else np.result_type(dtype, np.float32)


def denoise_levels(levels: Sequence[Any], settings: Settings, progress: Progress) -> list[Pixels]:
    """Each level is denoised from its own pixels, so that it keeps its shape and equals its preview."""
    _, _, height, width = settings.plane_of(levels[0])
    if height * width > PIXEL_LIMIT:
        raise InputError(f"a plane may have up to {PIXEL_LIMIT // 10**6} megapixels: crop the layer first")
    sizes = [math.prod(level.shape) for level in levels]
    results = _reserve([level.shape for level in levels], np.dtype(settings.dtype))

    def report(number: int, share: float) -> None:
        progress((sum(sizes[:number]) + share * sizes[number]) / sum(sizes))

    for number, (level, result) in enumerate(zip(levels, results, strict=True)):
        stack, targets = array_stack(level, settings.axes), array_stack(result, settings.axes)
        _denoise(stack, list(stack.indices()), targets.read, settings, partial(report, number))
    return results


class PartDenoiser:
    """It keeps the whole planes that it read last: the next plane, or setting, needs most of them again."""

    def __init__(self, levels: Sequence[Any]) -> None:
        self._levels = levels
        self._read = lru_cache(NEIGHBOURS + 2)(
            lambda level, axes, index: array_stack(levels[level], axes).read(index)
        )

    def __call__(self, part: Part, settings: Settings, progress: Progress) -> Pixels:
        """With all the axes of its level. Only the box is read, so the noise is measured there too."""
        level, axes = self._levels[part.level], settings.axes
        stack = array_stack(_Cropped(level, axes, part.box), axes)
        if part.box == settings.plane_of(level):
            stack = replace(stack, read=partial(self._read, part.level, axes))
        result = np.empty([len(span) for span in part.ranges(axes, level.shape)], settings.dtype)
        target = array_stack(result, axes).read((0,) * len(part.index))
        _denoise(stack, [part.index], lambda index: target, settings, progress)
        return result


def _denoise(
    stack: Stack[Plane],
    indices: Sequence[Index],
    target: Callable[[Index], Plane],
    settings: Settings,
    progress: Progress,
) -> None:
    def read(index: Index) -> Plane:
        progress(0)  # So that a cancelled job does not first read all of a plane's neighbours.
        return stack.read(index)

    runner, source = _denoiser().runner, replace(stack, read=read)
    loop = StackLoop(
        Prepared(runner, [], None),
        Controls(settings.strength),
        settings.neighbours,
        progress=lambda number, share: progress((number + share) / len(indices)),
        target=lambda index: target(index).pixels,
    )
    if len(indices) >= 2 * runner.threads and target(indices[0]).pixels.size <= SMALL_PLANE:
        loop = replace(loop, workers=runner.threads, unsplit_pixels=SMALL_PLANE)
    for index, plane in zip(indices, loop.run((source, index) for index in indices), strict=True):
        if (alpha := target(index).alpha) is not None:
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
