"""Scores a denoiser on clean pictures with added noise, or on noisy and clean pairs.

The protocol is that of KAIR, behind most published figures: noise from a fresh `RandomState(0)` for each
picture, neither clipped nor rounded; the result clipped and rounded to the clean file's depth; one mean
squared error over all channels; the mean of the pictures' PSNRs.
"""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from degrain.core.pixels import nominal_peak
from degrain.core.types import Floats, Pixels, Progress
from degrain.errors import FileError, InputError
from degrain.evaluate import metrics
from degrain.pipeline.controls import LUMA_WEIGHTS, check_sigma

Method = Callable[..., Pixels]
"""Called as `method(noisy, sigma=...)`, with sigma in the array's units, or None if it is not to know."""


@dataclass(frozen=True)
class Case:
    name: str
    noisy: Pixels
    clean: Pixels
    sigma: float | None = None
    """What the method is told, in the units of `noisy`."""


@dataclass(frozen=True)
class Score:
    name: str
    psnr: float
    ssim: float | None
    noisy_psnr: float
    seconds: float


@dataclass(frozen=True)
class Report:
    scores: list[Score]

    @property
    def psnr(self) -> float:
        """The mean. Pictures that came out exact are left out, as one infinity would hide all the rest."""
        return _finite_mean(score.psnr for score in self.scores)

    @property
    def noisy_psnr(self) -> float:
        return _finite_mean(score.noisy_psnr for score in self.scores)

    @property
    def ssim(self) -> float | None:
        values = [score.ssim for score in self.scores if score.ssim is not None]
        return fmean(values) if values else None

    @property
    def mean(self) -> Score:
        return Score("mean", self.psnr, self.ssim, self.noisy_psnr, fmean(s.seconds for s in self.scores))

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON, which has no infinity: an exact picture's PSNR is None."""

        def row(score: Score) -> dict[str, Any]:
            return {key: None if value == math.inf else value for key, value in asdict(score).items()}

        return {"images": [row(score) for score in self.scores], "mean": row(self.mean)}


def evaluate(
    method: Method,
    folder: str | os.PathLike[str],
    *,
    sigma: float | None = None,
    blind: bool = False,
    clip: bool = False,
    grey: bool = False,
    ssim: bool = True,
    limit: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Score a Denoiser, or any callable like it, on a folder of clean pictures or of noisy/ and clean/ pairs.

    `sigma` (0-255 scale) is the noise added to clean pictures; the method is told it unless `blind`. Pairs
    get no more noise. `limit` keeps the first so many pictures.
    """
    check_sigma(sigma)
    if limit is not None and limit < 1:
        raise InputError(f"limit must be 1 or more, not {limit}")
    files = _find_files(Path(folder))[:limit]
    if sigma is None and files[0][1] is None:
        raise InputError(f"{folder} has no noisy/ and clean/ folders, so give the sigma of the noise to add")

    def cases() -> Iterator[Case]:
        for done, (name, noisy_path, clean_path) in enumerate(files, 1):
            clean = _read(clean_path, grey)
            if noisy_path is not None:
                noisy = _read(noisy_path, grey)
            else:
                noisy = add_noise(clean, sigma, clip=clip) if sigma else clean
            told = None if blind or sigma is None else sigma / 255 * _peak(noisy)
            yield Case(name, noisy, clean, told)
            if progress:
                progress(done / len(files))

    return score_cases(method, cases(), ssim=ssim)


def score_cases(method: Method, cases: Iterable[Case], *, ssim: bool = True) -> Report:
    """Score arrays that are already in memory."""
    scores = []
    for case in cases:
        if case.noisy.shape != case.clean.shape:
            raise InputError(f"{case.name}: noisy is {case.noisy.shape} but clean is {case.clean.shape}")
        start = time.perf_counter()
        result = method(case.noisy, sigma=case.sigma)
        seconds = time.perf_counter() - start
        peak = _peak(case.clean)
        gain = peak / _peak(case.noisy)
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
    noisy = (clean / _peak(clean)).astype(np.float32)
    noisy += np.random.RandomState(0).normal(0, sigma / 255, clean.shape)
    return noisy.clip(0, 1) if clip else noisy


def _peak(picture: Pixels) -> float:
    return nominal_peak(picture.dtype) or float(np.iinfo(picture.dtype).max)


def _as_stored(picture: Pixels, gain: float, clean: Pixels) -> Pixels:
    """A picture on the clean one's scale, as a file of its depth would hold it."""
    scaled = np.multiply(picture, gain, dtype=np.float64)
    if clean.dtype.kind == "f":
        return scaled
    return scaled.round().clip(np.iinfo(clean.dtype).min, np.iinfo(clean.dtype).max)


def _finite_mean(values: Iterable[float]) -> float:
    finite = [value for value in values if value != math.inf]
    return fmean(finite) if finite else math.inf


def _read(path: Path, grey: bool) -> Pixels:
    from degrain.io import read_image

    picture = read_image(path)
    if picture.shape[2:] not in ((), (3,)):
        raise FileError(f"{path} cannot be scored: it is neither grey nor RGB")
    if picture.dtype.kind == "f" and not np.nanmedian(np.abs(picture)) <= 1.5:
        raise FileError(f"{path} cannot be scored: PSNR needs a peak, so floats must be on the 0..1 scale")
    if grey and picture.ndim == 3:
        luma = picture @ np.array(LUMA_WEIGHTS)
        return (luma if picture.dtype.kind == "f" else luma.round()).astype(picture.dtype)
    return picture


def _find_files(folder: Path) -> list[tuple[str, Path | None, Path]]:
    """The name, noisy file (if it has one) and clean file of each picture."""
    from degrain.io.find import Partners, find_images

    def listing(parent: Path) -> dict[str, Path]:
        found = {path.relative_to(parent).as_posix(): path for path in find_images(parent)}
        if not found:
            raise FileError(f"{parent} holds no images")
        return found

    if not folder.is_dir():
        raise FileError(f"{folder} is not a folder")
    if not (folder / "noisy").is_dir():
        return [(name, None, path) for name, path in listing(folder).items()]
    if not (folder / "clean").is_dir():
        raise FileError(f"{folder} has a noisy/ folder but no clean/ one")
    partners = Partners(listing(folder / "clean").values())
    files: list[tuple[str, Path | None, Path]] = []
    for name, path in listing(folder / "noisy").items():
        if not (partner := partners.find(folder / "clean" / name)):
            raise FileError(f"{path} has no picture of the same name in {folder / 'clean'}")
        files.append((name, path, partner))
    return files
