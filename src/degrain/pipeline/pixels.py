"""Splits an array into planes by its axes, and finds the part of a plane that is worth denoising.

A plane is HxW or HxWx3. A channel is the list of planes that share one value scale.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from degrain.errors import InputError
from degrain.pipeline.tiling import Box

Pixels = NDArray[Any]

FRAME_LENGTH = 16
"""A shorter line can be constant by chance."""
STRIP_PIXELS = 1 << 16
"""Whole planes are worked through in strips of about this size, which stay in the cache."""


def as_pixels(image: ArrayLike) -> Pixels:
    try:
        array = np.asarray(image)
    except ValueError as error:
        raise InputError("the image is not a rectangular array") from error
    if array.dtype.kind in "US":
        raise InputError("the image must be an array, not text: for files, use denoise_files")
    if array.dtype.kind not in "uif":
        raise InputError(f"the image must be an array of integers or floats, not of {array.dtype}")
    if array.size == 0:
        raise InputError(f"the image is empty: its shape is {array.shape}")
    return array


def as_plane(plane: ArrayLike) -> Pixels:
    """A checked plane, as an HxWx1 or HxWx3 view."""
    array = as_pixels(plane)
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,)):
        raise InputError(f"a plane must be HxW or HxWx3, not {array.shape}")
    return np.atleast_3d(array)


def split_channels(image: Pixels, axes: str | None) -> list[list[Pixels]]:
    """Views of every plane, by channel: HxWxS, with any alpha last."""
    axes = _check_axes(image.shape, axes)
    for letter in "CS":
        if letter not in axes:
            image, axes = image[..., None], axes + letter
    image = np.moveaxis(image, [axes.index(letter) for letter in "CYXS"], [0, -3, -2, -1])
    return [[channel[index] for index in np.ndindex(channel.shape[:-3])] for channel in image]


def split_alpha(plane: Pixels) -> tuple[Pixels, Pixels | None]:
    return (plane, None) if plane.shape[2] in (1, 3) else (plane[..., :-1], plane[..., -1])


def _check_axes(shape: tuple[int, ...], axes: str | None) -> str:
    if len(shape) < 2:
        raise InputError(f"an image has at least two axes, but this array's shape is {shape}")
    if axes is None:
        if len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4):
            return "YXS"[: len(shape)]
        example = {3: "'ZYX', 'SYX' or 'YXC'", 4: "'ZCYX' or 'TYXS'"}.get(len(shape), "'TZCYX'")
        raise InputError(f"an array of shape {shape} is ambiguous: name its axes, such as axes={example}")
    if not (isinstance(axes, str) and axes.isascii() and axes.isalpha() and len(axes) == len(shape)):
        raise InputError(f"axes must be one letter for each axis of shape {shape}, not {axes!r}")
    axes = axes.upper()
    if axes.count("Y") != 1 or axes.count("X") != 1 or axes.count("C") > 1 or axes.count("S") > 1:
        raise InputError(f"axes must have Y and X once, and C and S at most once, not {axes!r}")
    if "S" in axes and (samples := shape[axes.index("S")]) > 4:
        raise InputError(f"axis S holds 1 to 4 colour samples, not {samples}: name separate channels C")
    return axes


def spread(length: int, count: int) -> NDArray[np.intp]:
    """Up to `count` indices, evenly from the first to the last."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(np.intp)


def thinned(plane: Pixels, side: int = 64) -> Pixels:
    """A view of about side x side pixels from all over a plane."""
    return plane[:: plane.shape[0] // side | 1, :: plane.shape[1] // side | 1]


def strips(plane: Pixels) -> list[slice]:
    rows = max(STRIP_PIXELS // plane.shape[1], 1)
    return [slice(top, top + rows) for top in range(0, len(plane), rows)]


def find_content(plane: Pixels) -> tuple[Box, Pixels] | None:
    """Where the noise can be, and a view of it: inside any plain frame, with one channel if all are equal.

    None for a plane that cannot be noisy, because no channel has more than two values.
    """
    box = _inside_frame(plane)
    content = plane[box.slices]
    if content.size == 0 or _is_two_level(content):
        return None
    return box, content[..., :1] if content.shape[2] == 3 and _is_grey(content) else content


def _inside_frame(plane: Pixels) -> Box:
    top, bottom = _unframed(plane)
    left, right = _unframed(plane[top:bottom].swapaxes(0, 1))
    return Box(top, left, bottom - top, right - left)


def _unframed(lines: Pixels) -> tuple[int, int]:
    if lines.shape[1] < FRAME_LENGTH:
        return 0, len(lines)

    def plain(lines: Pixels) -> int:
        return next((i for i, line in enumerate(lines) if (line != lines[0, 0]).any()), len(lines))

    first = plain(lines)
    return first, len(lines) - plain(lines[first:][::-1])


def _is_two_level(plane: Pixels) -> bool:
    for channel in np.moveaxis(plane, 2, 0):
        levels: set[Any] = set()
        for part in (thinned(channel, 8), thinned(channel), *(channel[rows] for rows in strips(channel))):
            levels.update(np.unique(part[np.isfinite(part)])[:3])
            if len(levels) > 2:
                return False
    return True


def _is_grey(plane: Pixels) -> bool:
    parts = (thinned(plane, 8), *(plane[rows] for rows in strips(plane)))
    return all(np.array_equal(part[..., 0], part[..., c], equal_nan=True) for part in parts for c in (1, 2))
