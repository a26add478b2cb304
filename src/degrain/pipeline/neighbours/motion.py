"""Follows motion between planes: one shift for the whole, then Lucas and Kanade's method on a pyramid.

Pixels only ever move by whole steps, since interpolation would leave their noise no longer white. The slopes
of the picture make up for the rest of a step. A flow is 2 x (K - 1) x H x W: a step down and one across, for
each frame but the first and for each cell or square.
"""

import numpy as np

from degrain.core.types import Floats, Pixels
from degrain.noise import CELL
from degrain.pipeline.neighbours.grids import blurred, doubled, halved, median, repeated

STEPS = (8, 4), (4, 2), (2, 2)
"""For each step of the search: how many times smaller the frames are, and how often its sums are blurred."""
STIFFNESS = 0.0005
"""The squared slope, in levels of noise a pixel, below which a place rather moves as its surroundings do."""
MISMATCH = 2.0
"""A place that still differs by so many variances of the noise has half a vote."""
LEAST_GAIN, LEAST_SHARE = 0.02, 0.35
"""Motion must explain this much of the noise's variance and of the difference, or it may just fit noise."""
BLOCK = 4
"""The side of the squares that move as one."""
SLOPE_GAIN = 1.25
"""Central differences understate the slopes of fine detail."""


def align(frames: Floats, variance: Floats) -> bool:
    """Move the others of KCHW frames onto the first, in place, and say whether any moved.

    `variance` is the noise's in each cell.
    """
    half = blurred(halved(frames[:, 0]))
    quarter = halved(half)
    flicker = median(halved(quarter - quarter[0]))
    half -= flicker
    quarter -= flicker
    smooth, variance = blurred(quarter), blurred(variance, 2)

    def mismatch(differences: Floats) -> Floats:
        return blurred(halved(halved(np.square(differences).mean(0)) / variance), 4)

    unmoved = mismatch(smooth[1:] - smooth[0])
    if unmoved.max() < LEAST_GAIN / LEAST_SHARE:
        return False
    flow = np.tile(4 * _overall_shifts(quarter - smooth)[..., None, None], variance.shape)
    pyramid = {2: half, 4: quarter, 8: halved(smooth)}
    for factor, window in STEPS:
        flow = factor * _refined(flow / factor, pyramid[factor], variance, factor, window)

    # All frames move or none: the two sides of a steady change, as in a z-stack, cancel only together.
    moved, shifts = _moved(quarter[1:], flow / 4, 2)
    _make_up(moved, flow / 4 - shifts, quarter[0], 2)
    explains = mismatch(blurred(moved) - smooth[0]) < (1 - LEAST_SHARE) * unmoved - LEAST_GAIN
    if not explains.any():
        return False
    flow = doubled(flow) * repeated(explains, 4)
    for channel in frames.swapaxes(0, 1):
        channel[1:], shifts = _moved(channel[1:], flow, BLOCK)
        _make_up(channel[1:], flow - shifts, channel.mean(0), BLOCK)
    return True


def _overall_shifts(details: Floats) -> Floats:
    """2 x (K - 1): where each of KHW frames but the first matches that best."""
    size, spectra = np.array(details.shape[1:])[:, None], np.fft.rfft2(details)
    matches = np.fft.irfft2(spectra[1:] * spectra[0].conj())
    best = np.unravel_index(matches.reshape(len(matches), -1).argmax(1), details.shape[1:])
    return ((best + size // 2) % size - size // 2).astype(np.float32)


def _refined(flow: Pixels, frames: Floats, variance: Floats, factor: int, window: int) -> Floats:
    """One step of the search, on KHW frames that are so many times smaller. It counts in their pixels."""
    side, stiffness = CELL // factor, STIFFNESS * factor**2
    halvings = side.bit_length() - 1
    miss, shifts = _moved(frames[1:], flow, side)
    np.subtract(frames[0], miss, out=miss)
    down, across = np.gradient(frames[0])
    a, b, c = halved(np.stack([down * down, down * across, across * across]), halvings)
    u = halved(miss * down, halvings) + a * shifts[0] + b * shifts[1]
    v = halved(miss * across, halvings) + b * shifts[0] + c * shifts[1]
    is_inside = abs(flow - shifts).max(0) < 1
    sums = np.stack(np.broadcast_arrays(a, b, c, u, v))
    sums *= is_inside / (variance + halved(miss * miss, halvings) / MISMATCH)
    sums[3:] += stiffness * flow
    a, b, c, u, v = blurred(sums, window).astype(np.float64)
    ridge = stiffness + 1e-5 * (a + c)  # or along a strong edge, rounding would decide
    a, c = a + ridge, c + ridge
    return (np.stack([c * u - b * v, a * v - b * u]) / (a * c - b * b)).astype(np.float32)


def _moved(frames: Floats, flow: Pixels, side: int) -> tuple[Floats, Floats]:
    """KHW frames with each square fetched from about where the flow points, and the steps that were taken."""
    _, height, width = frames.shape
    rows, columns = (
        np.arange(0, height, side, dtype=np.float32)[:, None],
        np.arange(0, width, side, dtype=np.float32),
    )
    top = np.clip(np.rint(flow[0]) + rows, 0, height - side)
    left = np.clip(np.rint(flow[1]) + columns, 0, width - side)
    corners = (top * width + left).astype(np.intp)
    within, moved = np.arange(width) % side, np.empty_like(frames)
    for frame, places, result in zip(frames, corners, moved, strict=True):
        source, first_rows = frame.ravel(), places.repeat(side, 1) + within
        for row in range(side):
            result[row::side] = source[row * width :].take(first_rows)
    return moved, np.stack([top - rows, left - columns])


def _make_up(frames: Floats, rest: Pixels, picture: Floats, side: int) -> None:
    """Move the squares of KHW frames on by fractions of a pixel, along the slopes of an HW picture."""
    slopes = np.reshape(np.gradient(picture), (2, -1, side, picture.shape[1]))
    for frame, steps in zip(frames, (SLOPE_GAIN * rest.clip(-0.5, 0.5)).swapaxes(0, 1), strict=True):
        frame += np.einsum("dyx,dyix->yix", steps.repeat(side, 2), slopes).reshape(picture.shape)
