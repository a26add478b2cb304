"""How a network is told of a picture's noise: by a map, or by a profile.

A map has three parts: a spectrum for the whole picture, the log of the noise's RMS in each cell, and the two
values at which the picture is clipped.

A profile is ten numbers for a whole picture. Entry 0 is the log of the noise's RMS on the 0..1 scale. The
next say how it departs from even white noise, so they are zero for that. The last is 1 if the profile was
measured and 0 if the user stated it.
"""

import math
from collections.abc import Sequence

import numpy as np

from degrain.core.types import Floats

PROFILE_SIZE = 10
LEVEL_FLOOR = 0.25 / 255
"""Added to the level in quadrature, so that a clean picture has a finite profile."""
METER_PATCH = 64
"""The side of the patches that the noise is measured on."""


def combined_level(levels: Sequence[float]) -> float:
    """The RMS of the levels of several planes or channels, and 0 for none."""
    return math.hypot(*levels) / math.sqrt(len(levels) or 1)


def white_profile(sigma: float) -> Floats:
    """The profile of white Gaussian noise of a known deviation, on the 0..1 scale."""
    profile = np.zeros(PROFILE_SIZE, np.float32)
    profile[0] = np.log(np.hypot(sigma, LEVEL_FLOOR))
    return profile


def profile_level(profile: Floats) -> float:
    """The RMS of the noise that a profile describes, on the 0..1 scale."""
    return float(np.sqrt(max(np.exp(2 * float(profile[0])) - LEVEL_FLOOR**2, 0.0)))


CELL = 8
"""A noise map has one level for each square of this side."""
MAP_ALIGNMENT = 8 * CELL
"""The sides of what the mapper reads are multiples of this."""
SPECTRUM_SIZE = 12
"""How noise departs from white and Gaussian, once divided by its level. All zero for a stated sigma.

In order: brightness noise at three coarser scales, colour noise at four, the weight of its tails, its smear
along rows against columns, offsets of whole rows and of whole columns, and 1 for having been measured.
"""
NO_LIMIT = 1e9
"""Stands for the limit at an end of the range where nothing is clipped."""
CLIPPED_SHARE = 1e-3
"""An end of the range is a limit if this share of the samples lies exactly on it."""
TAIL_SHARE = 1e-3
"""The meter sees a picture with all but this share at each end mapped to 0..1."""


def guide_names(takes_map: bool, takes_profile: bool) -> tuple[str, ...]:
    """A network's inputs after the image."""
    return ("spectrum", "levels", "limits") if takes_map else ("profile",) if takes_profile else ()


def white_guide(names: tuple[str, ...], sigma: float, height: int, width: int) -> list[Floats]:
    """Those inputs for unclipped white Gaussian noise in an image of this size, without a batch axis."""
    parts = {
        "spectrum": np.zeros(SPECTRUM_SIZE, np.float32),
        "levels": np.full((1, height // CELL + 2, width // CELL + 2), np.log(sigma), np.float32),
        "limits": np.array([-NO_LIMIT, NO_LIMIT], np.float32),
        "profile": white_profile(sigma),
    }
    return [parts[name] for name in names]
