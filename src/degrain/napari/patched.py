"""The preview's data. It has the source's shape, so napari places, slices and zooms both alike."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from degrain.core.types import Pixels

Patch = tuple[Sequence[range], Pixels]
"""What it covers along each axis, and its values."""


class Patched:
    """Reads as the source does, except where a patch lies. It takes whole numbers and slices."""

    def __init__(
        self, source: Any, dtype: np.dtype[Any], reading: Callable[[], AbstractContextManager[Any]]
    ) -> None:
        self._source, self._reading = source, reading
        self.patches: Sequence[Patch] = ()
        """Replace it whole: napari may be reading on another thread."""
        self.shape, self.dtype = tuple(source.shape), dtype
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self._last: tuple[object, Pixels] = None, np.empty(0)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Pixels:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Pixels:
        steps = list(key) if isinstance(key, tuple) else [key]
        at = steps.index(...) if ... in steps else len(steps)
        steps[at : at + 1] = [slice(None)] * (self.ndim - len(steps) + (at < len(steps)))
        wanted = [
            np.atleast_1d(np.arange(length)[step]) for length, step in zip(self.shape, steps, strict=True)
        ]

        values = self._read(tuple(steps))
        result = values.astype(self.dtype).reshape([len(places) for places in wanted])
        for spans, patch in self.patches:
            offsets = [places - span.start for places, span in zip(wanted, spans, strict=True)]
            inside = [(along >= 0) & (along < len(span)) for along, span in zip(offsets, spans, strict=True)]
            if all(along.any() for along in inside):
                to = tuple(_as_slice(np.flatnonzero(chosen)) for chosen in inside)
                taken = (along[chosen] for along, chosen in zip(offsets, inside, strict=True))
                result[to] = patch[tuple(map(_as_slice, taken))]
        return result.reshape(values.shape)

    def _read(self, key: tuple[Any, ...]) -> Pixels:
        # napari reads on the window's thread, and a new patch is no reason to wait for a slow disk again.
        last_key, values = self._last
        if key != last_key:
            with self._reading():
                values = np.asarray(self._source[key])
            self._last = key, values
        return values


def _as_slice(places: Pixels) -> slice:
    """Of evenly spaced places. It copies far faster than they would."""
    step = places[1] - places[0] if len(places) > 1 else 1
    return slice(places[0], stop if (stop := places[-1] + step) >= 0 else None, step)
