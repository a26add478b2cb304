"""One plane of an image file, with everything that goes with it."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from degrain.errors import FileError
from degrain.io.formats import Format

PIXEL_LIMIT = 500_000_000
"""The most pixels in one plane. A stack may have any number of planes."""
PLANE_BYTE_LIMIT = 16 * PIXEL_LIMIT
"""Stops a plane of few pixels and very many samples. It allows float RGBA at the pixel limit."""

Colour = Literal["grey", "rgb", "cmyk", "channels"]
SAMPLES = {"grey": 1, "rgb": 3, "cmyk": 4}


@dataclass(frozen=True)
class Metadata:
    """What a file says about its pixels, in the forms that formats have in common."""

    format: Format | None = None
    """The format that it was read from."""
    orientation: int = 1
    """The EXIF orientation (1-8) that a viewer must still apply to the pixels."""
    icc: bytes | None = None
    exif: bytes | None = None
    """Starts at its TIFF header."""
    xmp: bytes | None = None
    iptc: bytes | None = None
    dpi: tuple[float, float] | None = None
    cicp: tuple[int, int] | None = None
    """Colour primaries and transfer function, as the codes of ITU-T H.273."""
    lossless: bool = True
    native: Any = None
    """The rest, as the format stores it. Only a file of the same format can take it."""
    native_only: tuple[str, ...] = ()
    """The names of the things that are in `native` alone."""
    notes: tuple[str, ...] = ()
    """What reading had to drop or change, in words for the user."""


NO_METADATA = Metadata()


@dataclass(frozen=True)
class Picture:
    """The pixels as stored, not rotated. `metadata.orientation` and `metadata.icc` say how to show them."""

    pixels: NDArray[Any]
    """HxW for "grey", HxWx3 for "rgb", HxWx4 for "cmyk" and HxWxN for independent "channels"."""
    colour: Colour
    metadata: Metadata = NO_METADATA
    alpha: NDArray[Any] | None = None
    """HxW, of the pixels' dtype."""
    premultiplied: bool = False
    masks: NDArray[Any] | None = None
    """HxWxN: a TIFF's further extra samples, such as saved selections."""
    bits: int | None = None
    """The depth, where it is less than the dtype's: with 10, values run from 0 to 1023."""
    inverted: bool = False
    """Zero is white."""

    @classmethod
    def from_samples(
        cls, samples: NDArray[Any], colour: Colour, metadata: Metadata = NO_METADATA, **rest: Any
    ) -> Self:
        """Split HxWxN samples into colour and, if one is left over, alpha."""
        count = SAMPLES[colour]
        alpha = samples[..., count] if samples.shape[2] > count else None
        return cls(samples[..., 0] if count == 1 else samples[..., :count], colour, metadata, alpha, **rest)

    @property
    def samples(self) -> NDArray[Any]:
        """Colour, alpha and masks as one contiguous HxWxN array."""
        parts = [np.atleast_3d(part) for part in (self.pixels, self.alpha, self.masks) if part is not None]
        return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts, axis=2)

    @property
    def planes(self) -> list[NDArray[Any]]:
        """The parts that are denoised apart: the whole of grey or RGB, else each channel."""
        if self.colour in ("grey", "rgb"):
            return [self.pixels]
        return list(np.moveaxis(self.pixels, 2, 0))

    @property
    def depth(self) -> int:
        """Bits a sample."""
        return self.bits or 8 * self.pixels.dtype.itemsize

    @property
    def white(self) -> float:
        """The value of full brightness and of opaque alpha: 1 for floats."""
        kind = self.pixels.dtype.kind
        return 1 if kind == "f" else 2 ** (self.depth - (kind == "i")) - 1

    def turned(self, array: NDArray[Any]) -> NDArray[Any]:
        """A view of the pixels, or of an array like them, the way up that a viewer shows them."""
        orientation = self.metadata.orientation
        if orientation > 4:
            array = array.swapaxes(0, 1)
        return array[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


@dataclass(frozen=True)
class Series:
    """One stack of a file: planes of one size and kind, on a full grid. A lone picture has no axes."""

    planes: list[int] = field(default_factory=lambda: [0])
    """The index in the file of each plane, with the last axis running fastest."""
    axes: str = ""
    """A distinct letter for each axis that runs across planes: T, Z, C, or another if it is unknown."""
    shape: tuple[int, ...] = ()
    """Their lengths, each over 1."""
    pixel_size: Mapping[str, float] = field(default_factory=dict)
    """Micrometres a step along X, Y and Z, for those that the file gives."""
    channel_names: tuple[str, ...] = ()
    """One for each channel, if the file names them."""


@dataclass(frozen=True)
class ImageFile:
    """An open file of which only the header has been read."""

    format: Format
    read: Callable[[int], Picture]
    """Decodes the plane with that index. Not thread-safe."""
    plane_bytes: int
    """The decoded size of the largest plane."""
    series: Sequence[Series] = (Series(),)
    """Every plane is in exactly one of them. A writer takes the planes in the order of their indices."""

    @property
    def plane_count(self) -> int:
        return sum(len(series.planes) for series in self.series)

    @cached_property
    def channels(self) -> Sequence[Hashable]:
        """A key for each plane. Planes with equal keys are one channel of one stack."""
        keys: dict[int, Hashable] = {}
        for number, series in enumerate(self.series):
            at = series.axes.find("C")
            step, count = (math.prod(series.shape[at + 1 :]), series.shape[at]) if at >= 0 else (1, 1)
            keys |= {index: (number, place // step % count) for place, index in enumerate(series.planes)}
        return [keys[index] for index in range(len(keys))]


def checked_size(height: int, width: int, pixel_bytes: int) -> int:
    """The decoded size of a plane, if it is within the limits."""
    if height * width == 0:
        raise FileError("it has no pixels")
    if height * width > PIXEL_LIMIT:
        raise FileError(f"{width} x {height} pixels is past the limit of {PIXEL_LIMIT // 10**6} megapixels")
    if (size := height * width * pixel_bytes) > PLANE_BYTE_LIMIT:
        raise FileError(f"a plane of {size / 1e9:.0f} GB is past the limit of {PLANE_BYTE_LIMIT // 10**9} GB")
    return size


def cut_short() -> FileError:
    return FileError("the file is cut short")
