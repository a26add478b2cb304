"""Storing results as integers. Plain rounding would turn a field of 0.3 photons into zeros."""

import math
import zlib
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np

from degrain.core.pixels import finite_sample, strips, thinned
from degrain.core.types import Floats, Pixels
from degrain.errors import InputError

DARK_LEVELS = 25
"""8-bit results are dithered only so far above their black. Higher up, half a level is under 2% of the light,
and a dither would cost a photo more than it gives."""
_TURN = 2**16
_STEP_DOWN, _STEP_ACROSS = 37345, 49471
"""Those of the R2 sequence, whose thresholds are spread evenly over any small patch and form no grid."""


@dataclass(frozen=True)
class Dither:
    """A threshold for each place in a plane, so that any part rounds as it does in the whole."""

    phase: int
    """From the plane's values, so that no pattern builds up in the sum of a stack."""
    dark: int | None
    """The level from which 8-bit results are plainly rounded. None for an ordinary colour photo: all are."""

    @classmethod
    def of(cls, plane: Pixels) -> "Dither":
        colours = np.atleast_3d(thinned(plane))
        sample = finite_sample(dimmest := colours.min(axis=2))
        black = np.sort(sample)[len(sample) // 100]
        dark = round(float(black)) + DARK_LEVELS
        brightest = colours.max(axis=2)
        is_photo = (brightest > dimmest).any() and np.mean(finite_sample(brightest) < float(dark)) < 0.5
        return cls(zlib.crc32(sample / 2 - black / 2), None if is_photo else dark)

    def subtract(self, values: Pixels, removed: Pixels, out: Pixels, top: int, left: int) -> None:
        """Store CHW values from that place in the plane, minus their noise, which it overwrites.

        For integers, the values must be whole numbers.
        """
        with np.errstate(invalid="ignore", over="ignore"):
            if out.dtype.kind != "f":
                self._round(removed, values, self.dark if out.dtype.itemsize == 1 else math.inf, top, left)
            result = np.subtract(values, removed, out=removed)
        if out.dtype.kind != "f":
            np.clip(result, np.iinfo(out.dtype).min, np.iinfo(out.dtype).max, out=result)
        elif result.dtype.itemsize > out.dtype.itemsize:
            largest = np.finfo(out.dtype).max
            np.clip(result, -largest, largest, out=result, where=np.isfinite(result))
        # One channel at a time is far faster into HWC memory. A grey result fills all three.
        for target, channel in zip(out, cycle(result)):
            target[...] = channel

    def _round(self, removed: Pixels, values: Pixels, dark: float | None, top: int, left: int) -> None:
        """The noise is rounded, not the result: beside a large value, float32 would lose the fraction."""
        if dark is not None:
            offsets = self._offsets(top, left, *values.shape[1:])
            removed += offsets if dark == math.inf else offsets * (values < dark)
        np.rint(removed, out=removed)

    def _offsets(self, top: int, left: int, height: int, width: int) -> Floats:
        rows = (np.arange(top, top + height) * _STEP_DOWN + self.phase % _TURN).astype(np.uint16)
        columns = (np.arange(left, left + width) * _STEP_ACROSS).astype(np.uint16)
        return np.add.outer(rows, columns).view(np.int16) * np.float32(1 / _TURN)


def store(values: Pixels, out: Pixels) -> None:
    """Round an HW or HWC plane of floats into an array of integers. NaN becomes 0."""
    values, out, dither = np.atleast_3d(values), np.atleast_3d(out), Dither.of(values)
    work = np.promote_types(values.dtype, np.longdouble if out.dtype.itemsize == 8 else np.float64)
    for rows in strips(values):
        part = np.nan_to_num(values[rows].transpose(2, 0, 1))
        whole = np.rint(part)
        dither.subtract(
            whole, np.subtract(whole, part, dtype=work), out[rows].transpose(2, 0, 1), rows.start, 0
        )


def holds(dtype: np.dtype[Any], values: Pixels) -> bool:
    """Whether a type has room for the values. Noisy floats may overshoot it a little, and then saturate."""
    if dtype.kind == "f" or np.can_cast(values.dtype, dtype) or not values.size:
        return True
    limits = np.iinfo(dtype)
    margin = (limits.max - limits.min) // 2 if values.dtype.kind == "f" else 0
    return bool(limits.min - margin <= values.min().item() and values.max().item() <= limits.max + margin)


def check_holds(dtype: np.dtype[Any], values: Pixels) -> None:
    if not holds(dtype, values):
        reach = "NaN" if np.isnan(values.min()) else f"values from {values.min():g} to {values.max():g}"
        raise InputError(f"{dtype} cannot hold the picture's {reach}; choose another dtype")
