"""How much of the noise that was found is taken out."""

from dataclasses import dataclass, fields
from numbers import Real

import numpy as np

from degrain.core.types import Floats
from degrain.errors import InputError

LUMA_WEIGHTS = (0.299, 0.587, 0.114)
"""Rec. 601, as in JPEG."""
MOST_STRENGTH = 2


@dataclass(frozen=True)
class Controls:
    """Each runs from 0 (keep that noise) to 1 (remove it). A grey picture has only luma.

    A strength above 1 says that the noise is so many times as strong as it was measured or stated.
    """

    strength: float = 1.0
    luma: float = 1.0
    chroma: float = 1.0

    def __post_init__(self) -> None:
        for control in fields(self):
            value, most = getattr(self, control.name), MOST_STRENGTH if control.name == "strength" else 1
            if not (isinstance(value, Real) and 0 <= float(value) <= most):
                raise InputError(f"{control.name} must be a number from 0 to {most}, not {value!r}")

    @property
    def keep_everything(self) -> bool:
        return self.strength == 0 or self.luma == self.chroma == 0

    def apply(self, noise: Floats) -> None:
        """Reduce CHW noise, in place, to the part that is to be removed."""
        share = min(self.strength, 1)
        luma, chroma = float(share * self.luma), float(share * self.chroma)
        if len(noise) == 3 and luma != chroma:
            grey = np.einsum("c,chw->hw", np.array(LUMA_WEIGHTS, np.float32) * (luma - chroma), noise)
            noise *= chroma
            noise += grey
        elif luma != 1:
            noise *= luma


def check_sigma(sigma: float | None) -> None:
    if sigma is not None and not (isinstance(sigma, Real) and 0 <= float(sigma) < np.inf):
        raise InputError(f"sigma must be a finite number from 0 up, not {sigma!r}")
