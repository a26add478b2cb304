"""The map between a picture's values and the floats that networks take, and which values are not data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from degrain.core.pixels import exact_float, nominal_peak, thinned
from degrain.core.types import Floats, Pixels
from degrain.noise import CLIPPED_SHARE, NO_LIMIT, TAIL_SHARE
from degrain.pipeline.gaps import mirror_into_gaps

SAMPLE_SIDE = 200
REACH = 1e4
"""A value so many spans away from the rest is a marker. Beside it, float32 could not hold their noise."""
DISTINCT_VALUES = 16
"""With fewer, a gap between values may be the step from one count to the next."""


@dataclass(frozen=True)
class Scale:
    """A value v reaches the network as (v - offset) / span."""

    offset: Any
    span: Any
    valid: tuple[Any, Any] | None = None
    """Values outside these, and NaN, are hidden from the network and left as they are."""
    clipped: tuple[float, float] = (-NO_LIMIT, NO_LIMIT)
    """Where the picture is clipped, on the network's scale."""

    def widened(self, factor: float) -> "Scale":
        """The scale that makes contrast and noise `factor` times weaker, about mid-grey."""
        return Scale(self.offset + self.span * (1 - factor) / 2, self.span * factor, self.valid)

    def hidden(self, values: Pixels) -> Pixels | None:
        """A mask of the values that are not valid, or None if there are none."""
        if self.valid is None or (values.min() >= self.valid[0] and values.max() <= self.valid[1]):
            return None
        return ~((values >= self.valid[0]) & (values <= self.valid[1]))

    def to_network(self, part: Pixels) -> Floats:
        """HWC values to a new CHW array on the network's scale."""
        values = part.transpose(2, 0, 1)
        work = self._work_type(part.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = values.astype(work, order="C")
            hidden = self.hidden(scaled)
            if self.offset:
                scaled -= work(self.offset)
            scaled /= work(self.span)
            result = scaled.astype(np.float32, copy=False)
        if hidden is not None:
            result[hidden] = 0
            for channel, gaps in zip(result, hidden, strict=True):
                mirror_into_gaps(channel, ~gaps)
        return result

    def to_units(self, noise: Floats, values: Pixels) -> Pixels:
        """CHW noise on the network's scale to the units of its CHW values."""
        work = self._work_type(values.dtype)
        removed = np.multiply(noise, work(self.span), dtype=work)
        if (hidden := self.hidden(values)) is not None:
            removed[hidden] = 0
        return removed

    def _work_type(self, dtype: np.dtype[Any]) -> Any:
        work = exact_float(dtype)
        return np.float64 if work is np.float32 and not 1e-30 < float(self.span) < 1e30 else work


def find_scale(plane: Pixels) -> Scale:
    """The scale on which the bulk of an HWC plane fills 0..1, whatever its dtype, gain and offset."""
    sample = _sorted_values(thinned(plane, SAMPLE_SIDE))
    if len(sample) < 2 or sample[0] == sample[-1]:  # what there is may lie between the samples
        sample = _sorted_values(plane)
    if not len(sample):
        return Scale(0, 1, (0, 1))
    data = _without_markers(sample)
    tail = int(TAIL_SHARE * len(data))
    low, high = (data[tail], data[-1 - tail]) if data[-1 - tail] > data[tail] else (data[0], data[-1])
    span = high - low or 1
    # Halfway to a marker, so that data between the samples stay valid.
    least = low - REACH * span if data[0] == sample[0] else sample[0] / 2 + data[0] / 2
    most = high + REACH * span if data[-1] == sample[-1] else sample[-1] / 2 + data[-1] / 2
    limits = np.iinfo(plane.dtype) if plane.dtype.kind != "f" else None
    all_valid = limits is not None and least <= limits.min and limits.max <= most

    pile = int(CLIPPED_SHARE * len(data)) + 1
    floor = float((data[0] - low) / span) if data[: pile + 1][-1] == data[0] else -NO_LIMIT
    ceiling = float((data[-1] - low) / span) if data[-1 - pile :][0] == data[-1] else NO_LIMIT
    return Scale(low, span, None if all_valid else (least, most), (floor, ceiling))


def _is_ordinary(scale: Scale, white: float | None) -> bool:
    """Whether a picture follows the convention that 0 is black and `white` is white."""
    return bool(white and 0.25 <= scale.span / white <= 2.5 and -1 < scale.offset / white < 0.75)


def unit_scale(scale: Scale, dtype: np.dtype[Any]) -> Scale:
    """For a network that knows only pictures in 0..1: an ordinary picture keeps its dtype's own range."""
    if _is_ordinary(scale, white := nominal_peak(dtype)):
        scale = Scale(0, white, scale.valid)
        if dtype.kind == "u":
            return scale
    least, most = scale.valid or (-np.inf, np.inf)
    # Such a network would smear what lies far outside that range.
    room = np.float64(1.5) * scale.span
    return replace(
        scale, valid=(max(least, scale.offset - room), min(most, scale.offset + scale.span + room))
    )


def _sorted_values(plane: Pixels) -> Pixels:
    values = plane[np.isfinite(plane)] if plane.dtype.kind == "f" else plane.ravel()
    ordered = np.sort(values.astype(exact_float(plane.dtype)))
    return ordered.astype(np.promote_types(ordered.dtype, np.float64))


def _without_markers(ordered: Pixels) -> Pixels:
    """Without a common value at either end that lies further from the rest than they do from each other.

    That is how files mark where they have no data, as with -9999.
    """
    starts = np.flatnonzero(np.diff(ordered)) + 1
    if len(starts) <= DISTINCT_VALUES:
        return ordered
    first, last = starts[0], starts[-1]
    rest, common = ordered[last - 1] - ordered[first], CLIPPED_SHARE * len(ordered)
    below = first > common and ordered[first] - ordered[0] > rest
    above = len(ordered) - last > common and ordered[-1] - ordered[last - 1] > rest
    return ordered[first if below else 0 : last if above else None]
