"""Values that are not data: those under an array's mask, and those equal to a file's no-data value."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from degrain.core.pixels import exact_float, with_nans
from degrain.core.stack import Plane
from degrain.core.types import Pixels
from degrain.pipeline import rounding


def missing(plane: Plane) -> Pixels | None:
    """Where the pixels are not data, or None if all are."""
    gaps = plane.mask if plane.no_data is None else plane.pixels == plane.no_data
    return gaps if gaps is not None and gaps.any() else None


def data_of(plane: Plane) -> Pixels:
    """The values that are data, in no particular shape."""
    return plane.pixels if (gaps := missing(plane)) is None else plane.pixels[~gaps]


def with_gaps(plane: Plane) -> Plane:
    """The plane with NaN for what is not data, which is then neither measured nor mixed with the rest."""
    return plane if (gaps := missing(plane)) is None else replace(plane, pixels=with_nans(plane.pixels, gaps))


@contextmanager
def filling(result: Pixels, plane: Plane) -> Iterator[Pixels]:
    """An array to denoise `with_gaps(plane)` into, whose values then reach the result, of whatever type."""
    if result.dtype != plane.pixels.dtype:
        rounding.check_holds(result.dtype, data_of(plane))
    is_whole = missing(plane) is None
    if result.dtype.kind == "f" or (is_whole and result.dtype == plane.pixels.dtype):
        yield result
    else:
        yield (floats := np.empty(result.shape, exact_float(plane.pixels.dtype)))
        rounding.store(floats, result)
    restore(result, plane)


def restore(clean: Pixels, noisy: Plane) -> None:
    """Put back what is not data, and move any result that has become the no-data value one step off it."""
    if (gaps := missing(noisy)) is not None:
        with np.errstate(invalid="ignore", over="ignore"):  # A masked value need not fit another type.
            np.copyto(clean, noisy.pixels, casting="unsafe", where=gaps)
    if noisy.no_data is not None:
        marker = clean.dtype.type(noisy.no_data)
        lost = (clean == marker) & (noisy.pixels != noisy.no_data)
        was_above = noisy.pixels[lost] > noisy.no_data
        if clean.dtype.kind == "f":
            clean[lost] = np.nextafter(marker, np.where(was_above, np.inf, -np.inf).astype(clean.dtype))
        else:
            limits = np.iinfo(clean.dtype)
            goes_up = (was_above | (marker == limits.min)) & (marker != limits.max)
            clean[lost] = clean[lost] + goes_up - ~goes_up


def masked_like(result: Pixels, image: Any) -> Pixels:
    """The result with the image's mask, if that is a masked array."""
    if not isinstance(image, np.ma.MaskedArray):
        return result
    fill_value = image.fill_value if image.dtype == result.dtype else None
    return np.ma.array(result, mask=image.mask.copy(), fill_value=fill_value, hard_mask=image.hardmask)
