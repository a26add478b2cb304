"""PSNR and SSIM, as the denoising literature computes them."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from degrain.errors import InputError

Doubles = NDArray[np.float64]

SSIM_WINDOW = 11
SSIM_SIGMA = 1.5


def psnr(reference: ArrayLike, image: ArrayLike, peak: float = 255) -> float:
    """In decibels, from one mean squared error over all channels. Equal pictures give infinity."""
    x, y = _as_doubles(reference, image)
    error = float(np.mean(np.square(x - y)))
    return math.inf if error == 0 else 20 * math.log10(peak) - 10 * math.log10(error)


def ssim(reference: ArrayLike, image: ArrayLike, peak: float = 255) -> float:
    """The index of Wang and others (2004) for HxW or HxWxC: Gaussian window, mean over channels."""
    x, y = _as_doubles(reference, image)
    if min(x.shape[:2]) < SSIM_WINDOW:
        raise InputError(f"SSIM needs at least {SSIM_WINDOW}x{SSIM_WINDOW} pixels, not {x.shape}")
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    total, rows = 0.0, len(x) - SSIM_WINDOW + 1
    for top in range(0, rows, 64):  # strips stay in the cache
        a, b = (picture[top : top + 63 + SSIM_WINDOW] for picture in (x, y))
        mean_a, mean_b = _blur(a), _blur(b)
        product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
        covariance, variances = _blur(a * b) - product, _blur(a * a + b * b) - squares
        index = (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))
        total += float(index.mean()) * len(index)
    return total / rows


def _as_doubles(reference: ArrayLike, image: ArrayLike) -> tuple[Doubles, Doubles]:
    x, y = np.asarray(reference, np.float64), np.asarray(image, np.float64)
    if x.shape != y.shape:
        raise InputError(f"cannot compare pictures of shapes {x.shape} and {y.shape}")
    return x, y


def _blur(picture: Doubles) -> Doubles:
    """The Gaussian mean of every window that lies wholly inside the picture."""
    weights = np.exp(-((np.arange(SSIM_WINDOW) - SSIM_WINDOW // 2) ** 2) / (2 * SSIM_SIGMA**2))
    weights /= weights.sum()
    for _ in range(2):  # down, then across: a product is quick only over whole rows
        rows = np.ascontiguousarray(picture).reshape(len(picture), -1)
        means = np.lib.stride_tricks.sliding_window_view(rows, SSIM_WINDOW, 0) @ weights
        picture = means.reshape(-1, *picture.shape[1:]).swapaxes(0, 1)
    return picture
