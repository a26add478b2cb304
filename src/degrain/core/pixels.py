"""Checks on the arrays that users pass, and cheap views of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from degrain.core.types import NETWORK_COLOURS, Pixels
from degrain.errors import InputError

STRIP_PIXELS = 1 << 16
"""Whole planes are worked through in strips of about this size, which stay in the cache."""
CODED_MODES = ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV", "La", "RGBa")
"""Pillow's modes whose arrays look like grey or RGB, with or without alpha, but hold something else."""


def as_pixels(image: ArrayLike) -> Pixels:
    for item in image if isinstance(image, list | tuple) else [image]:
        if (mode := getattr(item, "mode", None)) in CODED_MODES:
            raise InputError(f"a Pillow image in mode {mode} is not grey or RGB: pass image.convert('RGBA')")
    try:
        array = np.asarray(image)
    except ValueError as error:
        raise InputError("the image is not a rectangular array") from error
    check_pixels(array.dtype, array.shape)
    return array


def check_pixels(dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    if dtype.kind in "US":
        raise InputError("the image must be an array, not text: for files, use denoise_files")
    if dtype.kind not in "uif":
        raise InputError(f"the image must be an array of integers or floats, not of {dtype}")
    if 0 in shape:
        raise InputError(f"the image is empty: its shape is {shape}")


def as_hwc(plane: ArrayLike) -> Pixels:
    """A checked grey or RGB plane, as a view with three axes."""
    array = as_pixels(plane)
    if array.ndim not in (2, 3) or np.atleast_3d(array).shape[2] not in NETWORK_COLOURS:
        raise InputError(f"a plane must be HxW or HxWx3, not {array.shape}")
    return np.atleast_3d(array)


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


def spread(length: int, count: int) -> NDArray[np.intp]:
    """Up to `count` indices, evenly from the first to the last."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(np.intp)


def thinned(plane: Pixels, side: int = 64) -> Pixels:
    """A view of about side x side pixels from all over a plane."""
    return plane[:: plane.shape[0] // side | 1, :: plane.shape[1] // side | 1]


def strips(plane: Pixels) -> list[slice]:
    rows = max(STRIP_PIXELS // plane.shape[1], 1)
    return [slice(top, top + rows) for top in range(0, len(plane), rows)]
