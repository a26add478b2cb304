"""The map between a picture's values and the 0..1 that networks expect."""

from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np

from degrain.core.pixels import exact_float
from degrain.core.types import Floats, Pixels


@dataclass(frozen=True)
class Scale:
    """A value v reaches the network as (v - offset) / span."""

    offset: Any
    span: Any
    limits: tuple[Any, Any] | None = None
    """Values outside these, and NaN, are hidden from the network and left as they are."""
    rough_noise: float = 0.0
    """The white part of the noise, in the picture's units, where it was looked at."""
    stretched: bool = False
    """Whether the range came from the values and not from the dtype."""

    def widened(self, factor: float) -> "Scale":
        """The scale that makes contrast and noise `factor` times weaker, about mid-grey."""
        return replace(self, offset=self.offset + self.span * (1 - factor) / 2, span=self.span * factor)

    def outliers(self, values: Pixels) -> Pixels | None:
        """A mask of the values outside the limits, or None if there are none."""
        if self.limits is None or (values.min() >= self.limits[0] and values.max() <= self.limits[1]):
            return None
        return ~((values >= self.limits[0]) & (values <= self.limits[1]))

    def to_network(self, part: Pixels) -> Floats:
        """HWC values to a new CHW array on the network's scale."""
        values = part.transpose(2, 0, 1)
        work = self._work_type(part.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = values.astype(work, order="C")
            hidden = self.outliers(scaled)
            if self.offset:
                scaled -= work(self.offset)
            scaled /= work(self.span)
            result = scaled.astype(np.float32, copy=False)
        if hidden is not None:
            _fill(result, hidden)
        return result

    def to_units(self, noise: Floats, values: Pixels) -> Pixels:
        """CHW noise on the network's scale to the units of its CHW values."""
        work = self._work_type(values.dtype)
        removed = np.multiply(noise, work(self.span), dtype=work)
        if (hidden := self.outliers(values)) is not None:
            removed[hidden] = 0
        return removed

    def _work_type(self, dtype: np.dtype[Any]) -> Any:
        work = exact_float(dtype)
        return np.float64 if work is np.float32 and not 1e-30 < float(self.span) < 1e30 else work


def subtract(values: Pixels, removed: Pixels, out: Pixels) -> None:
    """Store values minus removed noise, rounded and saturated for integers. It overwrites `removed`."""
    with np.errstate(invalid="ignore", over="ignore"):
        result = np.subtract(values, removed, out=removed)
    if out.dtype.kind != "f":
        limits = np.iinfo(out.dtype)
        np.clip(np.rint(result, out=result), limits.min, limits.max, out=result)
    elif result.dtype.itemsize > out.dtype.itemsize:
        largest = np.finfo(out.dtype).max
        np.clip(result, -largest, largest, out=result, where=np.isfinite(result))
    # One channel at a time is far faster into HWC memory. A grey result fills all three.
    for target, channel in zip(out, cycle(result)):
        target[...] = channel


def _fill(picture: Floats, hidden: Pixels) -> None:
    """Replace hidden values by the mean of their valid neighbours, or by mid-grey where they have none."""
    picture[hidden] = 0
    counts = _neighbour_sums((~hidden).astype(np.uint8))[hidden]
    picture[hidden] = np.where(counts, _neighbour_sums(picture)[hidden] / np.maximum(counts, 1), 0.5)


def _neighbour_sums(values: Pixels) -> Pixels:
    padded = np.pad(values, ((0, 0), (1, 1), (1, 1)))
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return rows[:, :, :-2] + rows[:, :, 1:-1] + rows[:, :, 2:]
