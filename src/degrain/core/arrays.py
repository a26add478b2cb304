"""An array as a stack. One that is not in memory, such as Dask's or Zarr's, is read plane by plane."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from degrain.core.pixels import as_pixels, check_pixels, split_mask
from degrain.core.stack import Index, Plane, Stack
from degrain.core.types import NETWORK_COLOURS
from degrain.errors import InputError

Axes = str | Sequence[str] | None
"""A letter for each axis of an array, as "ZYX" or ("z", "y", "x")."""


def as_array(image: Any) -> Any:
    """The image itself if it can be sliced without being loaded, else a NumPy array. Either is checked."""
    is_lazy = (
        not isinstance(image, np.ndarray)
        and isinstance(getattr(image, "dtype", None), np.dtype)
        and hasattr(image, "__getitem__")
        and np.isfinite(getattr(image, "shape", np.nan)).all()  # Dask may not know it
    )
    if not is_lazy:
        return as_pixels(image)
    check_pixels(image.dtype, image.shape)
    return image


def array_stack(array: Any, axes: Axes) -> Stack[Plane]:
    """The planes of what `as_array` gave. Those of a NumPy array are views."""
    letters = checked_axes(array.shape, axes)
    inner = [letter for letter in letters if letter in "YXS"]
    outer = [i for i, letter in enumerate(letters) if letter not in inner]
    order = [inner.index(letter) for letter in "YXS" if letter in inner]

    def read(index: Index) -> Plane:
        steps = dict(zip(outer, index, strict=True))
        stored = as_pixels(array[tuple(steps.get(i, slice(None)) for i in range(len(letters)))])
        samples, alpha = np.atleast_3d(stored.transpose(order)), None
        if samples.shape[2] not in NETWORK_COLOURS:
            samples, alpha = samples[..., :-1], samples[..., -1]
        colour = NETWORK_COLOURS[samples.shape[2]]
        pixels, mask = split_mask(samples[..., 0] if colour == "grey" else samples)
        return Plane(pixels, colour, alpha=None if alpha is None else np.asarray(alpha), mask=mask)

    return Stack("".join(letters[i] for i in outer), tuple(array.shape[i] for i in outer), read)


def checked_axes(shape: tuple[int, ...], axes: Axes) -> str:
    if len(shape) < 2:
        raise InputError(f"an image has at least two axes, but this array's shape is {shape}")
    if axes is None:
        if len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4):
            return "YXS"[: len(shape)]
        example = {3: "'ZYX', 'SYX' or 'YXC'", 4: "'ZCYX' or 'TYXS'"}.get(len(shape), "'TZCYX'")
        raise InputError(f"an array of shape {shape} is ambiguous: name its axes, such as axes={example}")
    if not (isinstance(axes, Sequence) and len(axes) == len(shape) and all(map(_is_letter, axes))):
        raise InputError(f"axes must be one letter for each axis of shape {shape}, not {axes!r}")
    axes = axis_letters(axes)
    if "S" in axes and (samples := shape[axes.index("S")]) > 4:
        raise InputError(f"axis S holds 1 to 4 colour samples, not {samples}: name separate channels C")
    return axes


def axis_letters(axes: str | Sequence[str]) -> str:
    """Checked, and in capitals."""
    if not (isinstance(axes, Sequence) and all(map(_is_letter, axes))):
        raise InputError(f"axes must be letters, such as ZYX, not {axes!r}")
    axes = "".join(axes).upper()
    if axes.count("Y") != 1 or axes.count("X") != 1 or axes.count("C") > 1 or axes.count("S") > 1:
        raise InputError(f"axes must have Y and X once, and C and S at most once, not {axes!r}")
    return axes


def _is_letter(name: object) -> bool:
    return isinstance(name, str) and len(name) == 1 and name.isascii() and name.isalpha()
