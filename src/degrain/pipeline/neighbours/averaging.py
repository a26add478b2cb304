"""Averages frames into the first, and says how much of its noise that leaves."""

from typing import NamedTuple

import numpy as np

from degrain.core.types import Floats
from degrain.pipeline.neighbours.grids import BLURRED_NOISE, blurred, doubled, halved, repeated
from degrain.pipeline.neighbours.likeness import related
from degrain.pipeline.neighbours.motion import align
from degrain.pipeline.neighbours.noise import Noise
from degrain.pipeline.neighbours.sharing import fresh_noise, independent
from degrain.pipeline.neighbours.weights import find_weights

ALIGNMENT = 32
"""The sides of the frames are multiples of this."""
LEAST_HELP = 0.1
"""Where the others would take less than this share of the noise's variance away, the first stays alone."""
OBJECTION = 8.0
"""Where the average departs from the first frame by so many variances of noise, half of it is undone."""
PHOTON_OBJECTION = 3.0
"""How that grows with `Noise.sparsity`."""
LEAST_FRESH = 0.5
"""With less of the noise new in each frame, motion is not followed: it would smear the rest into blotches."""
DRIFT = 2.0
"""A broad departure is undone from so many variances up."""
TRACE = 1e-4
"""A share of the noise's variance that keeps ratios finite where nothing is averaged."""


class Average(NamedTuple):
    change: Floats
    """CHW, to be added to the first frame."""
    left: Floats
    """For each cell, the share of the noise's variance that is left, if no two frames share any."""
    fresh: Floats
    """For each cell, the variance in `change` against what such frames would give. Shared noise lowers it."""


def average(frames: Floats, expected: Noise) -> Average:
    """It overwrites the KCHW frames."""
    variance, scales = expected.variance, expected.scales
    finest = float(scales[0, 0, 0, 0])
    sharing = fresh_noise(frames[:, 0], variance, finest)
    has_moved = sharing.shares.mean() > LEAST_FRESH and align(frames, variance)
    is_related = related(frames[:, 0], variance * (scales[3, 0] / 64))
    if not is_related.any():
        return Average(np.zeros_like(frames[0]), np.ones_like(variance), np.ones_like(variance))
    if not is_related.all():
        frames = frames[np.r_[True, is_related]]
    if sharing.shares.min() == 1:
        sharing = independent(len(frames))
    elif has_moved or not is_related.all():
        sharing = fresh_noise(frames[:, 0], variance, finest)

    weights = doubled(find_weights(frames, expected, sharing))  # from here on, by 4x4 squares
    count, channels, height, width = frames.shape
    frames[1:] -= frames[0]
    rows = frames[1:].reshape(count - 1, channels, -1, 4, width)
    change = np.einsum("kcyix,kyx->cyix", rows, weights[1:].repeat(4, 2)).reshape(channels, height, width)

    lent, borrowed, noise = 1 - weights[0], np.square(weights[1:]).sum(0), repeated(variance, 2)
    share = lent * lent + borrowed + TRACE
    change -= doubled(_drift(halved(change, 2), share * noise * (scales[2] / 16)), 2)
    found = halved(np.square(change).mean(0), 2) / noise + TRACE

    def left(kept: Floats | int) -> Floats:
        return np.square(1 - kept * lent) + kept * kept * borrowed

    kept = _unopposed(halved(change), repeated(share * noise * (scales[1] / 4), 2), expected.sparsity)
    found, share = (blurred(halved(halved(kept) * part, 2), 2) + TRACE for part in (found, share))
    fresh = doubled(found / share)
    kept *= repeated(np.clip((1 - left(1)) * doubled(np.minimum(fresh, 1)) / LEAST_HELP - 1, 0, 1), 2)
    change *= repeated(kept, 2)
    return Average(change, halved(left(halved(kept))), fresh)


def _drift(change: Floats, noise: Floats) -> Floats:
    """The part of a change that is too broad for the weights to have seen, and too strong to be noise."""
    broad = blurred(halved(change), 2)
    energy = blurred(np.square(broad), 4) * (4 / BLURRED_NOISE[1]) / blurred(halved(noise), 2)
    return doubled(broad * np.maximum(1 - DRIFT / (energy + TRACE), 0))


def _unopposed(change: Floats, noise: Floats, sparsity: float) -> Floats:
    """Near 1 where a change may be noise, and near 0 where it would wipe out or bring in something real."""
    energy = blurred((np.square(blurred(change)) / noise).mean(0)) / BLURRED_NOISE[0]
    return 1 / (
        1 + np.square(np.square(np.minimum(energy / (OBJECTION * (1 + PHOTON_OBJECTION * sparsity)), 100)))
    )
