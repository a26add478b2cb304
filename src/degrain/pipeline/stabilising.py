"""Evens out the shot noise of bright grey planes, as a map of cells cannot follow it across a steep edge."""

from dataclasses import dataclass, replace

import numpy as np

from degrain.core.pixels import thinned
from degrain.core.types import Floats, Pixels
from degrain.noise import CELL, NO_LIMIT
from degrain.pipeline.noise_map import NoiseMap
from degrain.pipeline.scale import Scale
from degrain.pipeline.tiling import Box

TOE_PHOTONS = 100
"""The curve is straight below this, where a root would shift the mean by over 2.5% of the noise."""
LEAST_RATIO = 2.5
"""Noise that grows by less than this factor from dark to bright needs no curve."""
MISFIT = 1.4
"""The factor by which a level may differ from that of shot noise."""
SHADES, FEWEST_CELLS = 8, 3


@dataclass(frozen=True)
class RootCurve:
    """A square root above the toe, with a slope of 1 there and below."""

    zero: np.float32
    """The value at which the noise would vanish."""
    toe: np.float32
    """Counted from that."""
    shifts: NoiseMap | None = None
    """What the curve adds to the log of each cell's level."""

    def apply(self, values: Floats) -> Floats:
        light = np.maximum(values - self.zero, self.toe)
        return np.minimum(values, self.zero + self.toe) + 2 * (np.sqrt(light * self.toe) - self.toe)

    def undo(self, values: Floats) -> Floats:
        above = np.maximum(values - (self.zero + self.toe), 0)
        return values + above * above / (4 * self.toe)

    def guide(self, tile: Box, spectrum: Floats, log_levels: Floats, limits: Floats) -> tuple[Floats, ...]:
        assert self.shifts is not None
        limits = np.where(np.abs(limits) < NO_LIMIT, self.apply(limits), limits)
        return spectrum, log_levels + self.shifts.guide(tile)[1], limits


def find_curve(content: Pixels, scale: Scale, noise: NoiseMap) -> RootCurve | None:
    """The curve for an HW1 plane whose variance grows in step with its brightness, and by enough."""
    levels = np.exp(noise.log_levels)
    if levels.max() < LEAST_RATIO * levels.min():
        return None
    rows, columns = (
        np.arange(CELL // 2, side + CELL // 2, CELL).clip(0, side - 1) for side in content.shape[:2]
    )
    centres = scale.to_network(content[rows][:, columns])[0]
    values, variances = _by_shade(thinned(centres, 128).ravel(), thinned(levels, 128).ravel() ** 2)
    if len(values) < 2 or variances[-1] < LEAST_RATIO**2 * variances[0]:
        return None
    gain = (variances[-1] - variances[0]) / (values[-1] - values[0])
    zero, toe = values[0] - variances[0] / gain, max(TOE_PHOTONS * gain, variances[0] / gain)
    misfits = gain * (values - zero) / variances
    if (
        not 1 / MISFIT**2 < misfits.min() <= misfits.max() < MISFIT**2
        or values[-1] - zero < LEAST_RATIO**2 * toe
    ):
        return None
    slopes = np.sqrt(toe / np.maximum(centres - zero, toe))
    # A dark cell beside a bright one is given some of its level, which the curve has taken away.
    shifts = np.log(np.minimum(slopes, MISFIT * np.sqrt(gain * toe) / levels)).astype(np.float32)
    return RootCurve(np.float32(zero), np.float32(toe), replace(noise, log_levels=shifts))


def _by_shade(values: Floats, variances: Floats) -> Floats:
    """The median value and variance of each shade that enough cells have, from dark to bright."""
    shades = (np.sqrt(values.clip(0, 1)) * SHADES).astype(int).clip(0, SHADES - 1)
    common = np.flatnonzero(np.bincount(shades) >= FEWEST_CELLS)
    return np.array([[np.median(part[shades == shade]) for shade in common] for part in (values, variances)])
