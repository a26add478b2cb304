"""Tells frames of one scene from unrelated ones, whose faint details no small area could tell from noise."""

import numpy as np
from numpy.typing import NDArray

from degrain.core.types import Floats
from degrain.pipeline.neighbours.grids import blurred, halved, median

AKIN, UNRELATED = 0.6, 0.9
"""Shares of the difference between unrelated frames. One frame must be under the first; each, the second."""
CHANCE = 2.0
"""The standard errors by which a frame must pass those."""
LOUDEST = 4.0
"""No place counts for more than so many variances of noise: one bright thing may come or go."""
DETAIL_NOISE = 0.89
"""What is left of white noise's variance without four passes of `blurred`."""


def related(frames: Floats, variance: Floats) -> NDArray[np.bool_]:
    """For each of KHW frames but the first, whether it shares its coarse structure with that.

    `variance` is the most that noise may give the mean of each cell.
    """
    cells = halved(frames, 3)
    shapes = (cells - blurred(cells, 4)) / np.sqrt(variance * DETAIL_NOISE)
    apart = blurred(np.square(shapes[1:] - shapes[0]), 2) / 2
    energy = blurred(np.square(shapes[1:]) + np.square(shapes[0]), 2) / 2
    noise, votes = min(median(apart.reshape(1, -1)).item(), 1), 1 / np.maximum(LOUDEST, energy)
    change = (votes * (apart - noise)).sum((1, 2)) - CHANCE * noise * np.sqrt(np.square(votes).sum((1, 2)))
    structure = np.maximum((votes * (energy - 1)).sum((1, 2)), 0)
    return (change <= UNRELATED * structure) & (change <= AKIN * structure).any()
