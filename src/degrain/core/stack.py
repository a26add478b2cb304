"""Planes along named axes, read one at a time. Arrays and files of every shape become these."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import product
from typing import Generic, TypeVar

import numpy as np

from degrain.core.pixels import spread
from degrain.core.types import NETWORK_COLOURS, Colour, Pixels

Index = tuple[int, ...]
"""Where a plane lies: a number for each axis of its stack."""


@dataclass(frozen=True)
class Plane:
    pixels: Pixels
    """HxW for "grey", HxWx3 for "rgb", HxWx4 for "cmyk" and HxWxN for independent "channels"."""
    colour: Colour
    _: KW_ONLY
    alpha: Pixels | None = None
    """HxW, of the pixels' dtype."""
    premultiplied: bool = False
    bits: int | None = None
    """The depth, where it is less than the dtype's: with 10, values run from 0 to 1023."""
    mask: Pixels | None = None
    """True where the pixels are not data, as in a masked array."""
    no_data: float | None = None
    """The value that marks such pixels in a file."""

    @property
    def parts(self) -> list[Pixels]:
        """HWC views of what is denoised apart: the whole of grey or RGB, else each channel."""
        pixels = np.atleast_3d(self.pixels)
        return [pixels] if self.colour in NETWORK_COLOURS.values() else np.dsplit(pixels, pixels.shape[2])

    @property
    def depth(self) -> int:
        """Bits a sample."""
        return self.bits or 8 * self.pixels.dtype.itemsize

    @property
    def white(self) -> float:
        """The value of full brightness and of opaque alpha: 1 for floats."""
        kind = self.pixels.dtype.kind
        return 1 if kind == "f" else 2 ** (self.depth - (kind == "i")) - 1


AnyPlane = TypeVar("AnyPlane", bound=Plane)


@dataclass(frozen=True, eq=False)
class Stack(Generic[AnyPlane]):
    """A photo is a stack with no axes."""

    axes: str
    """A letter for each axis but the planes' own. C is independent channels; Z is depth and T is time."""
    shape: tuple[int, ...]
    read: Callable[[Index], AnyPlane]
    """Call it on one thread at a time."""
    plane_bytes: int = 0
    """The size of a plane that is decoded from a file. An array's planes count as nothing."""
    pixel_size: Mapping[str, float] = field(default_factory=dict)
    """Micrometres a step along X, Y and Z, where they are known."""
    channel_names: Sequence[str] = ()

    def length(self, axis: str) -> int:
        """An axis that the stack lacks has length 1."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def channel_of(self, index: Index) -> int:
        return index[self.axes.index("C")] if "C" in self.axes else 0

    def indices(self, channel: int | None = None) -> Iterator[Index]:
        """Of every plane, or of those of one channel. The last axis changes fastest."""
        return product(
            *(
                [channel] if axis == "C" and channel is not None else range(length)
                for axis, length in zip(self.axes, self.shape, strict=True)
            )
        )

    def samples(self, channel: int, count: int) -> list[Index]:
        """Up to `count` planes of a channel, evenly from the first to the last."""
        indices = list(self.indices(channel))
        return [indices[i] for i in spread(len(indices), count)]

    def nearest(self, index: Index, axes: str, count: int) -> list[Index]:
        """Up to `count` other planes that lie straight along any of these axes, nearest first."""
        found = [
            (*index[:at], step, *index[at + 1 :])
            for distance in range(1, count + 1)
            for at in reversed(range(len(self.axes)))
            for step in (index[at] - distance, index[at] + distance)
            if self.axes[at] in axes and 0 <= step < self.shape[at]
        ]
        return found[:count]
