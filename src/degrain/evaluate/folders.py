"""Scores a denoiser on a folder of clean pictures, or of noisy and clean pairs."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from degrain.core.types import Pixels, Progress
from degrain.errors import FileError, InputError
from degrain.evaluate.protocol import Case, Method, add_noise, peak_of, score_cases
from degrain.evaluate.report import Report
from degrain.pipeline.controls import LUMA_WEIGHTS, check_sigma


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
            told = None if blind or sigma is None else sigma / 255 * peak_of(noisy)
            yield Case(name, noisy, clean, told)
            if progress:
                progress(done / len(files))

    return score_cases(method, cases(), ssim=ssim)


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
