"""A plane's noise map, in the terms in which it is compared with its neighbours."""

import math
from typing import NamedTuple

import numpy as np

from degrain.core.types import Floats
from degrain.pipeline.noise_map import NoiseMap

LEAST_LEVEL = 1e-6
OPPONENTS = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype(np.float32)
"""Brightness, in which a change shows best, and two colour differences. White noise stays white."""


class Noise(NamedTuple):
    variance: Floats
    """In each cell."""
    scales: Floats
    """4 x C x 1 x 1: at full size and after each halving, each opponent's variance against white noise."""
    sparsity: float
    """0 for Gaussian noise, and about 1 at a tenth of a photon a pixel."""

    @classmethod
    def of(cls, noise: NoiseMap, channels: int, taken: int) -> "Noise":
        """For a picture of so many channels, whose map is from weights that take `taken`."""
        power = np.exp(2 * noise.spectrum)
        colour = power[3:7]
        grey = np.r_[max(taken - (taken - 1) * colour[0], 0.1), power[:3]]
        # Weights for colour were shown three copies of a grey picture.
        scales = [(grey + (taken - 1) * colour) / taken] if channels == 1 else [grey, colour, colour]
        return cls(
            np.exp(2 * noise.log_levels) + np.float32(LEAST_LEVEL**2),
            np.stack(scales, 1, dtype=np.float32)[..., None, None],
            max(math.expm1(2 * noise.spectrum[7]), 0),
        )
