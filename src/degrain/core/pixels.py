"""Checks on the arrays that users pass, and cheap views of them."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from degrain.core.types import NETWORK_COLOURS, Pixels
from degrain.errors import InputError

STRIP_PIXELS = 1 << 16
"""Whole planes are worked through in strips of about this size, which stay in the cache."""
CODED_MODES = ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV", "La", "RGBa")
"""Pillow's modes whose arrays look like grey or RGB, with or without alpha, but hold something else."""


def as_pixels(image: ArrayLike) -> Pixels:
    """A checked array, which is a masked one if the image has a mask."""
    items = image if isinstance(image, list | tuple) else [image]
    for item in items:
        if (mode := getattr(item, "mode", None)) in CODED_MODES:
            raise InputError(f"a Pillow image in mode {mode} is not grey or RGB: pass image.convert('RGBA')")
    try:
        array = np.ma.asarray(image) if any(map(_has_mask, items)) else np.asarray(image)
    except ValueError as error:
        raise InputError("the image is not a rectangular array") from error
    check_pixels(array.dtype, array.shape)
    return array


def _has_mask(item: object) -> bool:
    # Asking for the attribute first spares most programs the import of numpy.ma.
    return hasattr(item, "hardmask") and isinstance(item, np.ma.MaskedArray)


def split_mask(array: Pixels) -> tuple[Pixels, Pixels | None]:
    """A view of an array's values, and its mask if it has one."""
    return np.asarray(array), np.ma.getmaskarray(array) if _has_mask(array) else None


def with_nans(values: Pixels, mask: Pixels) -> Pixels:
    """A copy in floats, with NaN under the mask."""
    result = values.astype(exact_float(values.dtype))
    result[mask] = np.nan
    return result


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The checked type of a result."""
    with suppress(TypeError, ValueError):
        if (checked := np.dtype(dtype)).kind in "uif":
            return checked
    raise InputError(f"dtype must be a type of integers or floats, such as float32, not {dtype!r}")


def check_pixels(dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    if dtype.kind in "US":
        raise InputError("the image must be an array, not text: for files, use denoise_files")
    if dtype.kind not in "uif":
        raise InputError(f"the image must be an array of integers or floats, not of {dtype}")
    if 0 in shape:
        raise InputError(f"the image is empty: its shape is {shape}")


def as_hwc(plane: ArrayLike) -> Pixels:
    """A checked grey or RGB plane, as a view with three axes. A masked one is copied, with NaN in gaps."""
    array, mask = split_mask(as_pixels(plane))
    if array.ndim not in (2, 3) or np.atleast_3d(array).shape[2] not in NETWORK_COLOURS:
        raise InputError(f"a plane must be HxW or HxWx3, not {array.shape}")
    return np.atleast_3d(array if mask is None else with_nans(array, mask))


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


def is_value_of(dtype: np.dtype[Any], value: float) -> bool:
    """Whether a type holds a finite number: exactly, or for floats to within rounding."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return bool(np.isfinite(dtype.type(value)))
    return np.iinfo(dtype).min <= value <= np.iinfo(dtype).max and value == int(value)


def spread(length: int, count: int) -> NDArray[np.intp]:
    """Up to `count` indices, evenly from the first to the last."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(np.intp)


def thinned(plane: Pixels, side: int = 64) -> Pixels:
    """A view of about side x side pixels from all over a plane."""
    return plane[:: plane.shape[0] // side | 1, :: plane.shape[1] // side | 1]


def finite_sample(plane: Pixels) -> NDArray[np.float64]:
    """The finite values of a thinned plane, in a row. It is never empty."""
    with np.errstate(invalid="ignore", over="ignore"):
        sample = thinned(plane).astype(np.float64).ravel()
    return sample[finite] if (finite := np.isfinite(sample)).any() else np.zeros(1)


def strips(plane: Pixels) -> list[slice]:
    rows = max(STRIP_PIXELS // plane.shape[1], 1)
    return [slice(top, top + rows) for top in range(0, len(plane), rows)]
