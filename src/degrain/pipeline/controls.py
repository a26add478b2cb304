"""How much of the noise that was found is taken out."""

from dataclasses import dataclass, fields
from numbers import Real

import numpy as np

from degrain.core.types import Floats
from degrain.errors import InputError

LUMA_WEIGHTS = (0.299, 0.587, 0.114)
"""Rec. 601, as in JPEG."""


@dataclass(frozen=True)
class Controls:
    """Each runs from 0 (keep that noise) to 1 (remove it). A grey picture has only luma."""

    strength: float = 1.0
    luma: float = 1.0
    chroma: float = 1.0

    def __post_init__(self) -> None:
        for control in fields(self):
            value = getattr(self, control.name)
            if not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(f"{control.name} must be a number from 0 to 1, not {value!r}")

    @property
    def keep_everything(self) -> bool:
        return self.strength == 0 or self.luma == self.chroma == 0

    def apply(self, noise: Floats) -> None:
        """Reduce CHW noise, in place, to the part that is to be removed."""
        luma, chroma = float(self.strength * self.luma), float(self.strength * self.chroma)
        if len(noise) == 3 and luma != chroma:
            grey = np.einsum("c,chw->hw", np.array(LUMA_WEIGHTS, np.float32) * (luma - chroma), noise)
            noise *= chroma
            noise += grey
        elif luma != 1:
            noise *= luma


def check_sigma(sigma: float | None) -> None:
    if sigma is not None and not (isinstance(sigma, Real) and 0 <= float(sigma) < np.inf):
        raise InputError(f"sigma must be a finite number from 0 up, not {sigma!r}")
