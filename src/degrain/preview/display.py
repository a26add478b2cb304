"""From stored values to what a browser shows: range, size, orientation and colours."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pyvips

from degrain.core.pixels import exact_float, strips, thinned
from degrain.core.types import Pixels
from degrain.io import Metadata, Picture, vips
from degrain.io.convert import fitted
from degrain.io.formats import WEBP
from degrain.pipeline.tiling import Box

CLIPPED_SHARE = 0.001
"""The share of values that a stretch gives up at each end, so that hot pixels do not darken the rest."""
DIM_SHARE = 1 / 4
"""Data that spans no more of its type's range, as 14 bits in 16 do, is stretched."""
OVERSHOOT = 0.25
"""Noise carries floats so far past 0 and 1."""

Range = tuple[float, float]


@dataclass(frozen=True)
class Levels:
    """The values that are shown as black and white."""

    nominal: Range
    stretched: Range
    needs_stretch: bool
    """The data does not follow its dtype's convention, as with 12 bits stored in 16."""


def find_levels(samples: list[Picture], is_channel: bool) -> Levels:
    first = samples[0]
    values = np.concatenate([thinned(sample.pixels, 200).ravel() for sample in samples]).astype(np.float64)
    values = values[np.isfinite(values)]
    nominal = stretched = (0.0, float(first.white))
    for share in (0, CLIPPED_SHARE) if values.size else ():
        low, high = np.quantile(values, [share, 1 - share])
        if high > low:
            stretched = _rounded(float(low), float(high))
    # A dark photo stays dark, as in any viewer.
    is_photo = not is_channel and first.pixels.dtype.kind == "u" and (first.depth < 16 or first.metadata.icc)
    start, end = (value / first.white for value in stretched)
    follows_its_type = end - start > DIM_SHARE and start > -OVERSHOOT and end < 1 + OVERSHOOT
    return Levels(nominal, stretched, not (is_photo or follows_its_type))


def _rounded(low: float, high: float) -> Range:
    """To three digits of their difference, so that people can read them and still tell them apart."""
    digits = 2 - math.floor(math.log10(high / 2 - low / 2) + math.log10(2))
    return round(low, max(digits, 0)), round(high, max(digits, 0))


def stored_box(picture: Picture, upright: Box) -> Box:
    """Where a box of the upright picture lies among the stored pixels."""
    shape = picture.pixels.shape[:2]
    rows, columns = (
        picture.turned(np.broadcast_to(index, shape))[upright.slices].flat[[0, -1]]
        for index in (np.arange(shape[0])[:, None], np.arange(shape[1]))
    )
    return Box(*map(int, (rows.min(), columns.min(), np.ptp(rows) + 1, np.ptp(columns) + 1)))


def shrunk(values: Pixels, step: int) -> Pixels:
    """The mean of each square of step x step pixels, as floats. Those at the ends may be smaller."""
    if step == 1:
        return values
    with np.errstate(invalid="ignore"):
        for _ in range(2):
            total = np.multiply(values[::step], 1 / step, dtype=exact_float(values.dtype))
            for start in range(1, min(step, len(values))):
                part = values[start::step]
                total[: len(part)] += np.multiply(part, 1 / step, dtype=total.dtype)
            total[-1] *= step / (len(values) % step or step)
            values = total.swapaxes(0, 1)
    return values


def as_png(picture: Picture, values: Pixels, shown: Range, alpha: Pixels | None) -> bytes:
    """Upright values and alpha from a part of a picture, in its colours, with `shown` as the range."""
    # Deep data may be linear, and would band in the shadows if it were cut to 8 bits before its profile.
    converts = picture.depth > 8 and bool(picture.metadata.icc)
    pixels = _quantised(values, shown, np.uint16 if converts else np.uint8)
    part = replace(
        picture, pixels=pixels[..., 0] if picture.colour == "grey" else pixels, masks=None, bits=None
    )
    if converts:
        pixels = _quantised(vips.to_srgb(part), (0, 65535), np.uint8)
        part = replace(part, pixels=pixels, colour="rgb", metadata=Metadata())
    part = replace(
        part,
        alpha=None if alpha is None else _quantised(alpha, (0, picture.white), np.uint8),
        metadata=replace(part.metadata, orientation=1),
    )
    part = fitted(part, WEBP, [])  # What WebP can hold, a browser can show: 8-bit RGBA with a profile.
    image = vips.to_image(part)
    if part.metadata.icc:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", part.metadata.icc)
    return bytes(image.pngsave_buffer(compression=0, keep="icc"))


def _quantised(values: Pixels, shown: Range, dtype: type[np.uint8 | np.uint16]) -> Pixels:
    white = np.iinfo(dtype).max
    if values.dtype == dtype and shown == (0, white):
        return values
    low, high = shown
    result = np.empty(values.shape, dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        for rows in strips(values):
            strip = np.subtract(values[rows], low, dtype=exact_float(values.dtype))
            strip *= white / (high - low)
            result[rows] = np.rint(np.fmin(np.fmax(strip, 0), white))  # fmax makes NaN black.
    return result
