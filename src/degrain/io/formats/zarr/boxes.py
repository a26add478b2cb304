"""Parts of an array that are read or written in one go. They follow its chunks, as far as memory allows."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

Box = tuple[range, ...]
BOX_BYTES = 2**26


def slices(box: Box) -> tuple[slice, ...]:
    return tuple(slice(steps.start, steps.stop) for steps in box)


def file_shape(array: Any) -> tuple[int, ...]:
    """What one file holds. Two writers must never share one."""
    return tuple(map(min, array.shards or array.chunks, array.shape))


def tiled(whole: Box, shape: Sequence[int]) -> Iterator[Box]:
    parts = (
        [steps[at : at + size] for at in range(0, len(steps), size)]
        for steps, size in zip(whole, shape, strict=True)
    )
    return product(*parts)


def slab_at(index: Sequence[int], array: Any, unit: Sequence[int]) -> Box:
    """The run of planes round one, within a `unit` along the slowest axis that such units span."""
    shape, plane_bytes = array.shape[:-2], math.prod(array.shape[-2:]) * array.dtype.itemsize
    for axis, at in enumerate(index):
        fitting = min(BOX_BYTES // (math.prod(shape[axis + 1 :]) * plane_bytes), unit[axis])
        if fitting > 1:
            steps = range(shape[axis])[at - at % unit[axis] :][: unit[axis]]
            run = steps[(at - steps.start) // fitting * fitting :][:fitting]
            return (*(range(step, step + 1) for step in index[:axis]), run, *map(range, shape[axis + 1 :]))
    return tuple(range(step, step + 1) for step in index)
