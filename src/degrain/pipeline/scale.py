"""The map between a picture's values and the 0..1 that networks expect."""

from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from degrain.core.types import Floats
from degrain.pipeline.pixels import Pixels, spread, thinned

MIN_CONTRAST = 1 / 3
"""A picture that spans less of its dtype's nominal range than this is stretched."""
MIN_CONTRAST_OF_BYTES = 1 / 8
"""The same for 8-bit pictures, in whatever dtype. A dim one is usually a photo of something dark."""
NOMINAL_SLACK = 0.15
"""How far the local brightness of a 0..1 picture may stray outside that range."""
MARGIN = 0.5
"""Values this far outside the picture's range, beyond what its noise explains, are outliers."""
HIGHLIGHT_ROOM = 3
"""Rare highlights may widen the range by this factor at most, so that they do not flatten the rest."""
MIN_SPAN_IN_SIGMAS = 6
"""A stretch never makes the noise stronger than the inverse of this."""
BLOCK = 8
BLOCKS_A_SIDE = 32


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


def exact_float(dtype: np.dtype[Any]) -> Any:
    """The smallest float type that holds every value of a dtype."""
    if dtype.kind in "ui" and dtype.itemsize == 8:
        return np.longdouble
    return np.result_type(dtype, np.float32).type


def nominal_peak(dtype: np.dtype[Any]) -> int | None:
    """The value of white, for the dtypes that have a convention."""
    if dtype.kind == "f":
        return 1
    return int(np.iinfo(dtype).max) if dtype.kind == "u" and dtype.itemsize <= 2 else None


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


def find_scale(planes: list[Pixels]) -> Scale:
    """One scale for HWC planes: the dtype's own for ordinary pictures, else a stretch of the range in use."""
    dtype = planes[0].dtype
    peak = nominal_peak(dtype)
    if peak == 255:
        samples = np.sort(np.concatenate([thinned(plane).ravel() for plane in planes]), kind="stable")
        tail = len(samples) // 200
        if samples[-1 - tail] - samples[tail] >= MIN_CONTRAST_OF_BYTES * peak:
            return Scale(0, peak)

    blocks = _live_blocks(planes)
    if not blocks.size:
        return Scale(0, peak or 1, (np.float64(0), np.float64(peak or 1)))
    a, b, c, d = (blocks[:, y::2, x::2] for y in (0, 1) for x in (0, 1))
    # The middle two of each 2x2 cell: a hot or dead pixel is neither.
    middles = np.minimum(np.maximum(a, b), np.maximum(c, d)) / 2
    middles += np.maximum(np.minimum(a, b), np.minimum(c, d)) / 2
    least, low, high, most = _quantiles(middles, 0, 0.005, 0.995, 1)
    noise = _quantiles(np.abs((a - b) - (c - d)), 0.5)[0] / (2 * 0.6745)
    if high == low:
        low, high = (least, most) if most > least else (blocks.min(), blocks.max())
    top = min(most, low + HIGHLIGHT_ROOM * (high - low))

    if peak is not None and top - low >= _least_contrast(a, peak) * peak:
        darkest, brightest = _quantiles(middles.mean(axis=(1, 2)), 0.02, 0.98)
        if dtype.kind == "u":
            return Scale(0, peak, None, float(noise))
        if darkest >= -NOMINAL_SLACK and brightest <= 1 + NOMINAL_SLACK:
            room = MARGIN + 5 * noise
            return Scale(0, 1, (min(low, 0) - room, max(top, 1) + room), float(noise))

    if 0 <= low <= (top - low) / 4:
        low -= low  # black stays black, and clipping there stays recognisable
    span = max(top - low, MIN_SPAN_IN_SIGMAS * noise) or abs(low) or 1
    room = MARGIN * span + 5 * noise
    return Scale(low, span, (low - room, low + span + room), float(noise), stretched=True)


def _least_contrast(samples: Pixels, peak: int) -> float:
    levels = samples[:, 0, 0].clip(-peak, 2 * peak) * (255 / peak)
    return MIN_CONTRAST_OF_BYTES if np.abs(levels - levels.round()).max() < 1e-3 else MIN_CONTRAST


def _live_blocks(planes: list[Pixels]) -> Pixels:
    """Small grey blocks from all over the planes, without non-finite ones and, if possible, padding."""
    work = np.promote_types(exact_float(planes[0].dtype), np.float64)
    found = []
    for plane in planes:
        if min(plane.shape[:2]) < BLOCK:
            plane = np.pad(plane, [(0, max(BLOCK - side, 0)) for side in plane.shape[:2]] + [(0, 0)], "wrap")
        windows = sliding_window_view(plane, (BLOCK, BLOCK), axis=(0, 1))
        ys, xs = (spread(side, min(BLOCKS_A_SIDE, side // BLOCK + 2)) for side in windows.shape[:2])
        found.append(windows[ys[:, None], xs].reshape(-1, BLOCK, BLOCK))
    blocks = np.concatenate(found)
    finite = np.isfinite(blocks)
    if not (whole := finite.all(axis=(1, 2))).any():
        return np.resize(blocks[finite], (finite.any() * len(blocks), BLOCK, BLOCK)).astype(work)
    # Padding that fills half a block fills one of its sides.
    sides = np.stack([blocks[:, 0], blocks[:, -1], blocks[:, :, 0], blocks[:, :, -1]])
    live = whole & (sides != sides[..., :1]).any(axis=2).all(axis=0)
    return blocks[live if live.sum() * 20 >= whole.sum() else whole].astype(work)


def _quantiles(values: Pixels, *shares: float) -> Pixels:
    ordered = np.sort(values, axis=None)
    return ordered[[round(share * (len(ordered) - 1)) for share in shares]]


def _fill(picture: Floats, hidden: Pixels) -> None:
    """Replace hidden values by the mean of their sound neighbours, or by mid-grey where they have none."""
    picture[hidden] = 0
    counts = _neighbour_sums((~hidden).astype(np.uint8))[hidden]
    picture[hidden] = np.where(counts, _neighbour_sums(picture)[hidden] / np.maximum(counts, 1), 0.5)


def _neighbour_sums(values: Pixels) -> Pixels:
    padded = np.pad(values, ((0, 0), (1, 1), (1, 1)))
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return rows[:, :, :-2] + rows[:, :, 1:-1] + rows[:, :, 2:]
