"""Finds noise that repeats between frames: a fixed pattern, a running average, a frame stored twice."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from degrain.core.types import Floats
from degrain.pipeline.neighbours.grids import Matrices, haar, halved, median, products, repeated, typical

INDEPENDENT = 0.75
"""Frames that differ by this share of what independent noise would give are taken to share none."""
SAMPLES = 2**14
"""About so many pixels of each frame are looked at."""


class FreshNoise(NamedTuple):
    directions: Matrices
    """K x (K - 1): the orthonormal ways in which K frames can differ."""
    shares: Matrices
    """Of the noise's variance, along each. All are 1 for independent noise."""


@cache
def independent(count: int) -> FreshNoise:
    return FreshNoise(np.linalg.eigh(np.eye(count) - 1 / count)[1][:, 1:], np.ones(count - 1))


def fresh_noise(frames: Floats, variance: Floats, most: float) -> FreshNoise:
    """From the finest detail of KHW frames, where a scene changes least.

    Its noise is at most `most` times the `variance` of its cell.
    """
    count, height, width = frames.shape
    step = math.ceil(height * width / SAMPLES)
    _, bands = haar(frames.reshape(count, -1, 16, width)[:, ::step].reshape(count, 1, -1, width))
    bands /= np.sqrt(repeated(4 * variance.reshape(-1, 2, width // 8)[::step].reshape(-1, width // 8), 4))
    bands /= np.sqrt(typical(halved(np.square(bands).mean(1), 3), most))[:, None]
    together = products(bands - bands[:, :1], 8) / (3 * 64)
    powers = np.einsum("iiyx->iyx", together)
    apart = median(powers + powers[:, None] - 2 * together)[..., 0, 0].astype(np.float64) / 2
    contrasts = independent(count).directions
    shares, axes = np.linalg.eigh(-contrasts.T @ np.minimum(apart, 1) @ contrasts)
    return FreshNoise(contrasts @ axes, np.where(shares < INDEPENDENT, np.maximum(shares, 1e-3), 1))
