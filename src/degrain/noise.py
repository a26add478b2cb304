"""The noise profile: a few numbers that describe the noise of a whole picture.

Entry 0 is the log of the noise's RMS on the 0..1 scale. The next entries say how it departs from even white
noise, so they are zero for that. The last is 1 if the profile was measured and 0 if the user stated it.
"""

import numpy as np

from degrain.core.types import Floats

PROFILE_SIZE = 10
LEVEL_FLOOR = 0.25 / 255
"""Added to the level in quadrature, so that a clean picture has a finite profile."""
METER_PATCH = 64
"""The side of the patches that the noise is measured on."""


def white_profile(sigma: float) -> Floats:
    """The profile of white Gaussian noise of a known deviation, on the 0..1 scale."""
    profile = np.zeros(PROFILE_SIZE, np.float32)
    profile[0] = np.log(np.hypot(sigma, LEVEL_FLOOR))
    return profile


def profile_level(profile: Floats) -> float:
    """The RMS of the noise that a profile describes, on the 0..1 scale."""
    return float(np.sqrt(max(np.exp(2 * float(profile[0])) - LEVEL_FLOOR**2, 0.0)))
