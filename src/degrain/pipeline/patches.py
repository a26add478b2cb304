"""Picks the patches that a picture's noise is measured on."""

import math
from itertools import product

import numpy as np

from degrain.core.pixels import spread
from degrain.core.types import Floats, Pixels
from degrain.noise import METER_PATCH
from degrain.pipeline.scale import Scale
from degrain.pipeline.tiling import reflect_to

PATCHES = 64
GRID = 16
"""Patches start on multiples of this, so that JPEG's blocks always lie the same way in them."""


def meter_patches(plane: Pixels, scale: Scale, count: int = PATCHES) -> Floats:
    """Up to `count` patches from all over an HWC plane, NCHW on the network's scale.

    Patches with padding, saturation or outliers in them would hide the noise, so they are a last resort.
    """
    parts = _grid(plane, count)
    blank = np.array([_blank_share(part, scale) for part in parts])
    if np.mean(blank < 0.1) < 0.25:  # the picture may lie between the patches
        parts = _grid(plane, 16 * count)
        blank = np.array([_blank_share(part, scale) for part in parts])
    usable = np.flatnonzero(blank < np.sort(blank)[min(3, len(blank) // 4)] + 0.1)
    if (blank[usable] < 1).any():
        usable = usable[blank[usable] < 1]
    chosen = (parts[i] for i in usable[spread(len(usable), count)])
    return np.stack([reflect_to(scale.to_network(part), METER_PATCH, METER_PATCH) for part in chosen])


def _grid(plane: Pixels, count: int) -> list[Pixels]:
    height, width = plane.shape[:2]
    fit_down, fit_across = (max(round(side / METER_PATCH), 1) for side in (height, width))
    down = min(max(round(math.sqrt(count * height / width)), 1), fit_down, count)
    across = min(count // down, fit_across)
    return [
        plane[top : top + METER_PATCH, left : left + METER_PATCH]
        for top, left in product(_origins(height, down), _origins(width, across))
    ]


def _origins(length: int, count: int) -> list[int]:
    last = max(length - METER_PATCH, 0)
    centres = (np.arange(count) + 0.5) * length / count
    return [min(max(int(centre) - METER_PATCH // 2, 0), last) // GRID * GRID for centre in centres]


def _blank_share(part: Pixels, scale: Scale) -> float:
    """About how much of a patch is constant across 16 pixels, or outside the scale's limits."""
    lines = part[::4, : part.shape[1] // 16 * 16 or None, part.shape[2] // 2]
    runs = lines.reshape(-1, min(16, lines.shape[1]))
    blank = (runs == runs[:, :1]).all(axis=1)
    if (hidden := scale.hidden(runs)) is not None:
        blank |= hidden.mean(axis=1) > 0.25
    return np.count_nonzero(blank) / len(blank)
