"""The scores of a set of pictures."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any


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


def _finite_mean(values: Iterable[float]) -> float:
    finite = [value for value in values if value != math.inf]
    return fmean(finite) if finite else math.inf
