"""How the survey scores a result. A gain is the fall in mean squared error, in dB."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from degrain.evaluate.metrics import psnr

CLEAN_FLOOR = 42.0
"""The PSNR, against its own range, that a noise-free picture must keep."""

BLURS = (0.3, 0.4, 0.5, 0.65, 0.85, 1.1, 1.5, 2, 2.7, 3.7, 5, 7)
FEW_COUNTS = 2.0


def gain(noisy: NDArray, result: NDArray, reference: NDArray, expected: NDArray | None = None) -> float:
    """Any value between `reference` and `expected` counts as right.

    Clipped noise lifts the mean of black. To keep that mean is as sound as to restore the black.
    """
    if not np.isfinite(result).all():
        return -math.inf
    if expected is None:
        return psnr(reference, result) - psnr(reference, noisy)
    low, high = np.minimum(reference, expected), np.maximum(reference, expected)
    return psnr(np.clip(result, low, high), result) - psnr(np.clip(noisy, low, high), noisy)


def clean_gain(clean: NDArray, result: NDArray) -> float:
    """0 at or above the floor, and the shortfall as a loss under it: any change lowers an infinite PSNR."""
    if not np.isfinite(result).all():
        return -math.inf
    return min(0.0, psnr(clean, result, peak=np.ptp(clean.astype(np.float64))) - CLEAN_FLOOR)


def best_blur_gain(noisy: NDArray, reference: NDArray, expected: NDArray | None = None) -> float:
    """The gain of the Gaussian blur whose width suits this picture best, in the picture's own dtype."""
    values = noisy.astype(np.float64)
    blurs = (gaussian_filter(values, sigma, axes=(0, 1)) for sigma in BLURS)
    if noisy.dtype.kind != "f":
        blurs = map(_rounded_keeping_means if np.std(values - reference) < FEW_COUNTS else np.rint, blurs)
    return max(gain(values, blur, reference, expected) for blur in blurs)


def _rounded_keeping_means(picture: NDArray) -> NDArray:
    """Plain rounding would win at a few counts by erasing them: 0.3 photons a pixel would all become 0."""
    return np.diff(np.rint(np.cumsum(picture, axis=1)), axis=1, prepend=0)
