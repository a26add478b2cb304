"""Filters and sums over the last two axes of an array."""

import numpy as np
from numpy.typing import NDArray

from degrain.core.types import Pixels

Matrices = NDArray[np.float64]

BLURRED_NOISE = (3 / 8) ** 2, (35 / 128) ** 2
"""The variance of unit white noise after one pass and after two of `blurred`."""


def halved(values: Pixels, times: int = 1) -> Pixels:
    """The means of 2x2 squares."""
    for _ in range(times):
        rows = values[..., ::2, :] + values[..., 1::2, :]
        values = rows[..., ::2] + rows[..., 1::2]
        values *= 0.25
    return values


def repeated(values: Pixels, factor: int) -> Pixels:
    return values.repeat(factor, -1).repeat(factor, -2)


def doubled(values: Pixels, times: int = 1) -> Pixels:
    """Enlarged by linear interpolation."""
    for _ in range(2 * times):
        values = values.swapaxes(-1, -2)
        steps = values[..., 1:, :] - values[..., :-1, :]
        steps *= 0.25
        wider = np.empty_like(values, shape=(*values.shape[:-2], 2 * values.shape[-2], values.shape[-1]))
        np.add(values[..., :-1, :], steps, out=wider[..., 1:-1:2, :])
        np.subtract(values[..., 1:, :], steps, out=wider[..., 2::2, :])
        wider[..., 0, :], wider[..., -1, :] = values[..., 0, :], values[..., -1, :]
        values = wider
    return values


def blurred(values: Pixels, times: int = 1) -> Pixels:
    """Filtered by [1, 2, 1] / 4 each way. An axis needs two values."""
    result = np.multiply(values, 16.0**-times, order="C")
    flat, pairs = result.ravel(), np.empty_like(result)
    # All lines are filtered as one long one, which is far quicker, and then their ends are put right.
    for step, lines, sums in [
        (1, result, pairs),
        (result.shape[-1], result.swapaxes(-1, -2), pairs.swapaxes(-1, -2)),
    ] * times:
        np.add(flat[:-step], flat[step:], out=pairs.ravel()[:-step])
        first = 2 * lines[..., 0] + sums[..., 0]
        np.multiply(lines[..., -1], 2, out=sums[..., -1])
        np.add(pairs.ravel()[:-step], pairs.ravel()[step:], out=flat[step:])
        lines[..., 0] = first
    return result


def median(values: Pixels) -> Pixels:
    """The upper one, with both axes kept. Sorting is several times quicker than `np.median`."""
    ordered = np.sort(values.reshape(*values.shape[:-2], -1))
    return ordered[..., ordered.shape[-1] // 2, None, None]


def haar(frames: Pixels) -> tuple[Pixels, Pixels]:
    """One step of Haar's transform by plain sums: KCHW sums, and (3 C)KHW differences."""
    sums, steps = frames[..., ::2, :] + frames[..., 1::2, :], frames[..., ::2, :] - frames[..., 1::2, :]
    count, channels, height, width = sums.shape
    bands = np.empty((3, channels, count, height, width // 2), np.float32)
    across, down, diagonal = bands.swapaxes(1, 2)
    np.subtract(sums[..., ::2], sums[..., 1::2], out=across)
    np.add(steps[..., ::2], steps[..., 1::2], out=down)
    np.subtract(steps[..., ::2], steps[..., 1::2], out=diagonal)
    return sums[..., ::2] + sums[..., 1::2], bands.reshape(-1, *bands.shape[2:])


def typical(variances: Pixels, most: Pixels | float) -> Pixels:
    """By band: no noise is stronger than what most of the picture shows."""
    return np.clip(median(variances), 1e-3, most)


def products(bands: Pixels, side: int) -> Pixels:
    """KKHW: the products of BKHW frames with each other, summed over the bands and over squares."""
    _, count, height, width = bands.shape
    squares = bands.reshape(-1, count, height // side, side, width // side, side)
    samples = squares.transpose(2, 4, 1, 0, 3, 5).reshape(height // side, width // side, count, -1)
    return (samples @ samples.swapaxes(2, 3)).transpose(2, 3, 0, 1)
