"""How much of each frame goes into the first, cell by cell.

Around a cell, the covariance of the frames with each other is that of their noise plus that of the changes in
the scene. Along a direction in which it is no larger than noise the frames are averaged; along any other the
first keeps its own value. So frames on both sides of a steady change cancel it, and still help.
"""

import numpy as np

from degrain.core.types import Floats
from degrain.pipeline.neighbours.grids import (
    Matrices,
    blurred,
    doubled,
    haar,
    halved,
    products,
    repeated,
    typical,
)
from degrain.pipeline.neighbours.noise import Noise
from degrain.pipeline.neighbours.sharing import FreshNoise

TOLERANCE = 0.8
"""Over about 50 pixels, a change of this share of the noise's variance is averaged by half."""
EVENT = 5.0
"""Likewise for coarse changes over about 16 pixels, whose measure is far less sure."""
DETAIL = 1.2
"""Detail counts where its variance passes so many times the noise's. The network erases what is fainter."""
OWN = 0.2
"""The first frame's further share in that variance."""
OCTAVE_SAY, BLANK_SAY = (3.0, 1.0, 1.0), (0.005, 0.02, 0.08)
"""From the finest octave: what it counts for where it holds detail, and the share of that elsewhere."""
PHOTON_DETAIL, PHOTON_EVENT = 1.0, 0.2
"""How the two thresholds grow with `Noise.sparsity`, so that a single photon is neither."""


def find_weights(frames: Floats, expected: Noise, fresh: FreshNoise) -> Floats:
    """For KCHW frames: K weights for each cell, which sum to one."""
    count, (directions, shares) = len(frames), fresh
    sums, cells = frames, halved(expected.variance).shape
    wide, counted = np.zeros((count, count, *cells), np.float32), np.zeros(cells, np.float32)
    for octave, most in enumerate(expected.scales[:3]):
        sums, bands = haar(sums)
        side, noise = 8 >> octave, repeated(expected.variance * 4 ** (octave + 1), 4 >> octave)
        if octave == 1:
            local = _local_covariance(sums, noise, expected.scales[2], float(shares.mean()))
        elif octave == 2:
            bands = np.concatenate([bands, (sums - blurred(sums, 4)).swapaxes(0, 1)])
        own, common = np.square(bands[:, 0]), bands.mean(1)
        bands -= common[:, None]
        changes = np.einsum("bkyx,bkyx->byx", bands, bands) / count
        found = halved(changes / noise, 3 - octave) * (count / (count - 1) / float(shares.mean()))
        noise = noise * typical(found, np.resize(most, (len(bands), 1, 1)))
        energy = blurred(((1 - OWN) * (common * common + changes) + OWN * own) / noise, 2)
        least = DETAIL + PHOTON_DETAIL * expected.sparsity / 2**octave
        detail = 1 - least / np.maximum(energy, least)
        say = OCTAVE_SAY[octave] * (detail * np.sqrt(detail) + BLANK_SAY[octave])
        bands *= np.sqrt(say / noise)[:, None]
        wide += products(bands, side)
        counted += halved(say.sum(0), 3 - octave) * side**2

    # In this basis the noise that differs between frames is white, and their mean is left out.
    basis, identity = directions / np.sqrt(shares), np.eye(count - 1)
    excess = (basis.T @ _matrices(blurred(wide, 2) / blurred(counted, 2)) @ basis - identity) / TOLERANCE
    events = basis.T @ _matrices(local / (EVENT * (1 + PHOTON_EVENT * expected.sparsity))) @ basis
    events = events @ events
    distrust = events @ events + _matrices(doubled((excess @ excess).transpose(2, 3, 0, 1)))
    diagonal = np.einsum("...ii->...i", distrust)
    diagonal += 1 + 1e-14 * diagonal.sum(-1, keepdims=True)  # what rounding would otherwise swallow
    averaged = np.linalg.solve(distrust, directions[0] * np.sqrt(shares)) @ basis.T
    return np.ascontiguousarray((np.eye(count)[0] - averaged).transpose(2, 0, 1), np.float32)


def _local_covariance(sums: Floats, noise: Floats, most: Floats, fresh: float) -> Floats:
    """Of the sums of 4x4 squares around each cell, in units of their noise."""
    changes = (sums - sums.mean(0)).swapaxes(0, 1)
    changes -= doubled(blurred(halved(changes, 2), 2), 2)
    changes /= np.sqrt(noise)
    found = halved(np.square(changes).sum(1), 2) / ((len(sums) - 1) * fresh)
    changes /= np.sqrt(typical(found, most))[:, None]
    return blurred(products(changes, 2) / (4 * len(changes)))


def _matrices(products: Floats | Matrices) -> Matrices:
    return np.ascontiguousarray(products.transpose(2, 3, 0, 1), np.float64)
