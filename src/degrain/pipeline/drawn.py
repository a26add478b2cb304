"""Tells masks, labels and other drawn pictures from measured ones, however few photons those hold."""

from typing import Any

import numpy as np

from degrain.core.pixels import finite_sample, strips, thinned
from degrain.core.types import Pixels

LONE_SHARE = 0.02
"""For each step between neighbours, noise has more pixels than this that equal none of theirs."""
MOST_STEPS = 0.4
"""A picture in which a greater share of neighbours differ is not made of flat areas."""
FEWEST_MEETINGS = 10
"""Dots that touch less often than this might be marks as well as photons."""
LAGS = (0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (0, 3), (3, 0), (0, 4), (4, 0)
LAG_AGREEMENT = 0.85
"""Photons differ about as often at every short distance. Shapes, lettering and dithers do not."""


def is_drawn(channel: Pixels) -> bool:
    """Whether an HW array holds flat areas, a pattern or a few marks, whose values must stay exact."""
    middle = len(channel) // 2
    glance = channel[max(middle - 8, 0) : middle + 8]
    if not _has_two_levels(glance) and _steps(glance, 0, 1) > MOST_STEPS * glance.size:
        return False  # most pictures are settled here, at no cost
    if _has_two_levels(channel):
        return not _is_scattered(channel) or _is_marked(channel)
    return _is_flat_areas(channel) or _is_marked(channel)


def _has_two_levels(channel: Pixels) -> bool:
    levels: set[Any] = set()
    for part in (thinned(channel, 8), thinned(channel), *(channel[rows] for rows in strips(channel))):
        levels.update(np.unique(part[np.isfinite(part)])[:3])
        if len(levels) > 2:
            return False
    return True


def _differ(first: Pixels, second: Pixels) -> Pixels:
    return (first < second) | (first > second)  # a gap, which is NaN, differs from nothing


def _steps(channel: Pixels, down: int, across: int) -> int:
    later = channel[down:, across:]
    return int(np.count_nonzero(_differ(later, channel[: later.shape[0], : later.shape[1]])))


def _is_scattered(channel: Pixels) -> bool:
    if min(channel.shape) < 16:
        return False
    shares = [_steps(channel, *lag) / channel[lag[0] :, lag[1] :].size for lag in LAGS]
    return min(shares) > LAG_AGREEMENT * max(shares)


def _is_flat_areas(channel: Pixels) -> bool:
    steps = min(_steps(channel, 0, 1), _steps(channel, 1, 0))
    if min(channel.shape) < 3 or steps > MOST_STEPS * channel.size:
        return False
    centres = channel[1:-1, 1:-1]
    lone = np.ones(centres.shape, bool)
    for down, across in np.ndindex(3, 3):
        if (down, across) != (1, 1):
            lone &= _differ(centres, channel[down:, across:][: centres.shape[0], : centres.shape[1]])
    return bool(np.count_nonzero(lone) <= LONE_SHARE * steps)


def _is_marked(channel: Pixels) -> bool:
    """Whether all is one value but for a few dots, which stand apart."""
    sample = np.sort(finite_sample(channel))
    dots = _differ(channel, sample[len(sample) // 2])
    meetings = np.count_nonzero(dots[1:] & dots[:-1]) + np.count_nonzero(dots[:, 1:] & dots[:, :-1])
    return bool(meetings < FEWEST_MEETINGS and np.count_nonzero(dots) < LONE_SHARE * dots.size)
