"""How noise is added and results are scored.

The protocol is that of KAIR, behind most published figures: noise from a fresh `RandomState(0)` for each
picture, neither clipped nor rounded; the result clipped and rounded to the clean file's depth; one mean
squared error over all channels; the mean of the pictures' PSNRs.
"""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from degrain.core.pixels import nominal_peak
from degrain.core.types import Floats, Pixels
from degrain.errors import InputError
from degrain.evaluate import metrics
from degrain.evaluate.report import Report, Score

Method = Callable[..., Pixels]
"""Called as `method(noisy, sigma=...)`, with sigma in the array's units, or None if it is not to know."""


@dataclass(frozen=True)
class Case:
    name: str
    noisy: Pixels
    clean: Pixels
    sigma: float | None = None
    """What the method is told, in the units of `noisy`."""


def score_cases(method: Method, cases: Iterable[Case], *, ssim: bool = True) -> Report:
    """Score arrays that are already in memory."""
    scores = []
    for case in cases:
        if case.noisy.shape != case.clean.shape:
            raise InputError(f"{case.name}: noisy is {case.noisy.shape} but clean is {case.clean.shape}")
        start = time.perf_counter()
        result = method(case.noisy, sigma=case.sigma)
        seconds = time.perf_counter() - start
        peak = peak_of(case.clean)
        gain = peak / peak_of(case.noisy)
        result, noisy = (_as_stored(picture, gain, case.clean) for picture in (result, case.noisy))
        has_ssim = ssim and min(result.shape[:2]) >= metrics.SSIM_WINDOW
        index = metrics.ssim(case.clean, result, peak) if has_ssim else None
        before, after = (metrics.psnr(case.clean, picture, peak) for picture in (noisy, result))
        if math.isnan(after):
            raise InputError(f"{case.name} cannot be scored: it or its result has values that are not finite")
        scores.append(Score(case.name, after, index, before, seconds))
    return Report(scores)


def add_noise(clean: Pixels, sigma: float, *, clip: bool = False) -> Floats:
    """The protocol's noisy picture: float32 on the 0..1 scale, with sigma on the 0-255 scale."""
    noisy = (clean / peak_of(clean)).astype(np.float32)
    noisy += np.random.RandomState(0).normal(0, sigma / 255, clean.shape)
    return noisy.clip(0, 1) if clip else noisy


def peak_of(picture: Pixels) -> float:
    return nominal_peak(picture.dtype) or float(np.iinfo(picture.dtype).max)


def _as_stored(picture: Pixels, gain: float, clean: Pixels) -> Pixels:
    """A picture on the clean one's scale, as a file of its depth would hold it."""
    scaled = np.multiply(picture, gain, dtype=np.float64)
    if clean.dtype.kind == "f":
        return scaled
    return scaled.round().clip(np.iinfo(clean.dtype).min, np.iinfo(clean.dtype).max)
