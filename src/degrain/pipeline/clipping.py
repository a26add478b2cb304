"""Clipped noise shifts the mean. A network undoes that for the level it is told, which an average lowers."""

import math
from dataclasses import dataclass

import numpy as np

from degrain.core.types import Floats
from degrain.noise import CELL, NO_LIMIT
from degrain.pipeline.noise_map import NoiseMap
from degrain.pipeline.tiling import Box

EVEN = 0.1
"""Log levels that deviate by more belong to counts, which pile up at zero with no shift to undo."""
REACH = 3

_ROOMS = np.linspace(0, 2 * REACH, 121)
_SHIFTS = np.array(
    [math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2 for z in _ROOMS]
)
"""How far clipping moves the mean of unit Gaussian noise, at each of these distances from the limit."""


@dataclass(frozen=True)
class Clipping:
    limits: list[tuple[float, int]]
    """Each with the sign of the way into the range."""
    level: float
    """Of the noise when it was clipped."""
    shares: Floats
    """Of that level, what is left in each cell."""

    @classmethod
    def between(cls, before: NoiseMap, after: NoiseMap, is_stated: bool) -> "Clipping":
        is_gaussian = is_stated or before.log_levels.std() < EVEN
        ends = zip(before.limits.tolist(), (1, -1), strict=True)
        limits = [(limit, sign) for limit, sign in ends if is_gaussian and abs(limit) < NO_LIMIT]
        return cls(limits, before.rms, np.exp(after.log_levels - before.log_levels))

    def undo(self, clean: Floats, tile: Box) -> None:
        """Take the rest of the shift out of the network's NCHW result, in place."""
        for limit, sign in self.limits:
            rooms = (clean - limit) * (sign / self.level)
            near = np.nonzero(rooms < REACH)
            rows = np.minimum((near[2] + tile.top) // CELL, len(self.shares) - 1)
            columns = np.minimum((near[3] + tile.left) // CELL, self.shares.shape[1] - 1)
            room, share = np.maximum(rooms[near], 0), self.shares[rows, columns]
            shifted = room + share * np.interp(room / share, _ROOMS, _SHIFTS)
            clean[near] += (np.interp(shifted, _ROOMS + _SHIFTS, _ROOMS) - room) * (sign * self.level)
