"""One plane of an image file, with everything that goes with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from degrain.core.stack import Index, Plane, Stack
from degrain.core.types import SAMPLES, Colour
from degrain.errors import FileError
from degrain.io.formats import Format

if TYPE_CHECKING:
    from degrain.io.scenes import Place, Scene

PIXEL_LIMIT = 500_000_000
"""The most pixels in one plane. A stack may have any number of planes."""
PLANE_BYTE_LIMIT = 16 * PIXEL_LIMIT
"""Stops a plane of few pixels and very many samples. It allows float RGBA at the pixel limit."""


@dataclass(frozen=True)
class Frame:
    """A picture's part in an animation."""

    seconds: Fraction | None
    """None for a still that is shown only by viewers that cannot animate."""
    plays: int
    """How often the whole animation runs. 0 is for ever."""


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
    frame: Frame | None = None
    place: "Place | None" = None
    """For a plane of a microscope's or telescope's file."""
    label_scenes: "Sequence[Scene]" = ()
    """The labels and masks that go with the pictures of such a file. They are copied as they are."""
    native: Any = None
    """The rest, as the format stores it. Only a file of the same format can take it."""
    native_only: tuple[str, ...] = ()
    """The names of the things that are in `native` alone."""
    dropped: tuple[str, ...] = ()
    """The names of the pictures and data that no output will hold. Such a file is never replaced."""
    notes: tuple[str, ...] = ()
    """What else reading had to change, in words for the user."""


NO_METADATA = Metadata()


@dataclass(frozen=True)
class Picture(Plane):
    """The pixels as stored, not rotated. `metadata.orientation` and `metadata.icc` say how to show them."""

    metadata: Metadata = NO_METADATA
    _: KW_ONLY
    masks: NDArray[Any] | None = None
    """HxWxN: a TIFF's further extra samples, such as saved selections."""
    inverted: bool = False
    """Zero is white."""

    @classmethod
    def from_samples(
        cls, samples: NDArray[Any], colour: Colour, metadata: Metadata = NO_METADATA, **rest: Any
    ) -> Self:
        """Split HxWxN samples into colour and, if one is left over, alpha."""
        count = SAMPLES[colour]
        alpha = samples[..., count] if samples.shape[2] > count else None
        return cls(
            samples[..., 0] if count == 1 else samples[..., :count], colour, metadata, alpha=alpha, **rest
        )

    @property
    def samples(self) -> NDArray[Any]:
        """Colour, alpha and masks as one contiguous HxWxN array."""
        parts = [np.atleast_3d(part) for part in (self.pixels, self.alpha, self.masks) if part is not None]
        return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts, axis=2)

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
    close: Callable[[], None] = lambda: None
    """Lets go of the file before `open_image`'s block ends."""

    @property
    def plane_count(self) -> int:
        return sum(len(series.planes) for series in self.series)

    @cached_property
    def places(self) -> list[tuple[Stack[Picture], Index]]:
        """For each plane of the file, in order: its series as a stack, and where it lies in that."""
        found: dict[int, tuple[Stack[Picture], Index]] = {}
        for series in self.series:
            read = partial(_read_at, self.read, np.reshape(series.planes, series.shape))
            stack = Stack(
                series.axes, series.shape, read, self.plane_bytes, series.pixel_size, series.channel_names
            )
            found |= {
                plane: (stack, index) for plane, index in zip(series.planes, stack.indices(), strict=True)
            }
        return [found[plane] for plane in range(len(found))]


def _read_at(read: Callable[[int], Picture], planes: NDArray[np.intp], index: Index) -> Picture:
    return read(int(planes[index]))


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


def damaged() -> FileError:
    return FileError("the file is damaged: part of the picture is missing")


def trailing_data(length: int) -> tuple[str, ...]:
    """Names the bytes after a file's end, such as a video, unless they are few enough to be padding."""
    return ("the data after the picture",) if length > 512 else ()
