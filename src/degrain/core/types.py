"""What networks, backends and the denoiser agree on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
"""Integers or floats of any width."""
Floats = NDArray[np.float32]
Colour = Literal["grey", "rgb", "cmyk", "channels"]
SAMPLES = {"grey": 1, "rgb": 3, "cmyk": 4}
NETWORK_COLOURS: dict[int, Colour] = {1: "grey", 3: "rgb"}
"""What a network can take, by the `channels` of its card. Any other picture is split into grey ones."""
NETWORK_CHANNELS = " or ".join(map(str, NETWORK_COLOURS))
"""The same, in words for a message."""
Progress = Callable[[float], None]
"""Receives the finished share of a piece of work, from 0 to 1."""


@dataclass(frozen=True)
class Geometry:
    """How a network's input may be cut into tiles."""

    alignment: int = 1
    """Tile sides and origins are multiples of this."""
    halo: int = 0
    """This many pixels of context make a part exact, if its own edges are aligned."""
    tile: int | None = None
    """The only side that the network takes, if it has one. Such tiles are blended."""


class Backend(Protocol):
    """A network that is ready to run. Batches are NCHW, nominally in 0..1. Calls are thread-safe."""

    def __call__(self, batch: Floats, *guide: Floats) -> Floats:
        """Return the denoised batch, unclipped. The guide, a map or a profile, serves all of its pictures."""

    def measure(self, *inputs: Floats) -> list[Floats]:
        """The outputs of the network's meter, if it has one. Both have a batch axis."""


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
