"""The type of a file's output: the one that was asked for, or floats where integers would undo the gain."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from degrain.core.pixels import finite_sample, is_value_of, nominal_peak
from degrain.core.stack import AnyPlane, Plane
from degrain.core.types import Pixels
from degrain.errors import InputError
from degrain.io.picture import Picture
from degrain.pipeline import rounding

FLOAT = np.dtype(np.float32)
FEW_COUNTS = 16
"""The error that denoising leaves has a variance of about 0.045 x noise x deviation, and rounding adds 1/6.
With that product under this, rounding costs about a decibel or more."""
MOST_CONTRAST = 5
"""A picture whose deviation is so many times its noise has little to gain in the first place."""
EXACT_IN_FLOAT = 2**18
"""Up to here, float32 resolves a thirtieth of a count."""


@dataclass(frozen=True)
class Depth:
    dtype: np.dtype[Any] | None = None
    """None keeps each plane's own."""
    only_from: np.dtype[Any] | None = None
    """If it is given, planes of any other type keep theirs."""
    keeps_white: bool = False
    """White stays white, as a photo's must. Otherwise the values stay, as a measurement's must."""

    def target(self, plane: Plane) -> np.dtype[Any]:
        own = plane.pixels.dtype
        return (
            own
            if self.dtype is None or (self.only_from is not None and own != self.only_from)
            else self.dtype
        )

    def factor(self, plane: Plane) -> float:
        """What the plane's values are multiplied by."""
        has_white = nominal_peak(plane.pixels.dtype) and plane.no_data is None
        return _white(self.target(plane)) / plane.white if self.keeps_white and has_white else 1

    def working_type(self, plane: Plane) -> np.dtype[Any]:
        """The type that a plane is denoised into."""
        if plane.no_data is not None and not is_value_of(self.target(plane), plane.no_data):
            raise InputError(f"{self.dtype} cannot hold its no-data value, {plane.no_data:g}")
        return self.target(plane) if self.factor(plane) == 1 else FLOAT

    def finished(self, noisy: Plane, clean: AnyPlane) -> AnyPlane:
        """The result, with its alpha and masks, in the target type. It may overwrite the pixels."""
        dtype, factor, pixels = self.target(noisy), self.factor(noisy), clean.pixels
        if self.dtype is None or (dtype == noisy.pixels.dtype and not noisy.bits):
            return clean
        if factor != 1:
            pixels *= np.float32(factor)
            rounding.check_holds(dtype, pixels)
            rounding.store(clean.pixels, pixels := np.empty(pixels.shape, dtype))
        alpha = None if clean.alpha is None else _scaled(clean.alpha, _white(dtype) / noisy.white, dtype)
        clean = replace(clean, pixels=pixels, alpha=alpha, bits=None)
        if isinstance(clean, Picture) and clean.masks is not None:
            return replace(clean, masks=_scaled(clean.masks, factor, dtype))
        return clean

    def note(self, plane: Plane) -> str | None:
        if self.target(plane) == plane.pixels.dtype and (self.dtype is None or not plane.bits):
            return None
        if self.only_from is not None:
            return f"written as float32, in the same units: {self.only_from} would lose much of the gain"
        factor = self.factor(plane)
        how = "in the same units" if factor == 1 else f"with its values multiplied by {factor:.6g}"
        return f"written as {self.dtype}, {how}"


def requested(dtype: np.dtype[Any], plane: Plane, extremes: Pixels, is_measurement: bool) -> Depth:
    """`extremes` has the lowest and the highest values of the planes that stand for the file."""
    if dtype.kind == "f":
        return Depth(dtype)
    if plane.pixels.dtype.kind == "f":
        return Depth(dtype, keeps_white=bool(extremes.min() > -0.5 and extremes.max() < 1.5))
    return Depth(dtype, keeps_white=not (is_measurement and extremes.max() <= _white(dtype)))


def needs_floats(
    plane: Plane, channels: Iterable[Sequence[Pixels]], measure: Callable[[Sequence[Pixels]], float]
) -> bool:
    """Whether some channel has so few counts that whole numbers cannot show its result.

    `measure` gives the noise of a channel's samples.
    """

    def has_few_counts(samples: Sequence[Pixels]) -> bool:
        deviation = float(np.concatenate([finite_sample(sample) for sample in samples]).std())
        if deviation**2 >= FEW_COUNTS * MOST_CONTRAST:  # No noise could meet both limits.
            return False
        noise = measure(samples)
        return 0 < noise * deviation < FEW_COUNTS and deviation < MOST_CONTRAST * noise

    return (
        plane.pixels.dtype.kind != "f"
        and any(map(has_few_counts, channels))
        and max(-int(plane.pixels.min()), int(plane.pixels.max())) < EXACT_IN_FLOAT
    )


def _white(dtype: np.dtype[Any]) -> int:
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)


def _scaled(values: Pixels, factor: float, dtype: np.dtype[Any]) -> Pixels:
    scaled = values * np.float32(factor)
    if dtype.kind == "f":
        return scaled.astype(dtype)
    rounding.check_holds(dtype, values if factor == 1 else scaled)
    return np.rint(scaled).clip(0, _white(dtype)).astype(dtype)
