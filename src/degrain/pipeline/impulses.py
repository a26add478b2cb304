"""Hot and dead pixels: lone samples far outside their noisy neighbours. Networks only remove mild ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from degrain.core.types import Floats, Pixels
from degrain.noise import CELL
from degrain.pipeline.noise_map import NoiseMap
from degrain.pipeline.scale import Scale
from degrain.pipeline.tiling import Box

EXCESS = 3.5
"""An impulse passes all eight of its neighbours by this many levels, as Gaussian noise hardly ever does."""
SPREADS = 0.3, 12
"""Its neighbours span this many levels. Among quieter ones it is a photon or a drawn dot; else, detail."""
GLOW = 0.1
"""A lens spreads more than this share of a star's height onto the four nearest pixels."""
STRIP_SAMPLES = 1 << 18

_DOWN, _ACROSS = np.mgrid[-2:3, -2:3].reshape(2, -1)
_RING = np.maximum(abs(_DOWN), abs(_ACROSS))
_NEAREST = abs(_DOWN) + abs(_ACROSS) == 1


@dataclass(frozen=True)
class Impulses:
    places: NDArray[np.intp]
    """Their channels, rows and columns."""
    values: Floats
    """What the network sees instead."""

    def mended(self, tile: Floats, box: Box) -> Floats:
        """A batch of one tile without them. It is a copy if it had any."""
        channels, rows, columns = self.places - [[0], [box.top], [box.left]]
        inside = (rows >= 0) & (rows < box.height) & (columns >= 0) & (columns < box.width)
        if inside.any():
            tile = tile.copy()
            tile[0, channels[inside], rows[inside], columns[inside]] = self.values[inside]
        return tile


def find_impulses(content: Pixels, scale: Scale, noise: NoiseMap) -> Impulses:
    found = [Impulses(np.zeros((3, 0), np.intp), np.zeros(0, np.float32))]
    if min(content.shape[:2]) > 2:
        step = max(STRIP_SAMPLES // content[0].size // CELL, 1) * CELL
        strips = (slice(top, top + step) for top in range(0, len(content), step))
        found += [
            _confirmed(content, scale, noise, _suspects(content, scale, noise, rows)) for rows in strips
        ]
    return Impulses(np.hstack([part.places for part in found]), np.hstack([part.values for part in found]))


def _suspects(content: Pixels, scale: Scale, noise: NoiseMap, rows: slice) -> NDArray[np.intp]:
    """The places in a strip that pass all their neighbours by enough. Unsigned integers stay as they are."""
    height, width, channels = content.shape
    around = np.abs(np.arange(rows.start - 1, min(rows.stop, height) + 1))
    strip = content[np.minimum(around, 2 * height - 2 - around)]
    least = np.exp(noise.log_levels[rows.start // CELL : rows.stop // CELL]) * EXCESS
    if strip.dtype.kind == "u" and strip.dtype.itemsize <= 2 and scale.hidden(strip) is None:
        least = np.minimum(least * float(scale.span), np.iinfo(strip.dtype).max).astype(strip.dtype)
    else:
        strip = scale.to_network(strip).transpose(1, 2, 0)
    lines = np.concatenate([strip[:, 1:2], strip, strip[:, -2:-1]], 1).reshape(len(strip), -1)
    left, middle, right = lines[:, : -2 * channels], lines[:, channels:-channels], lines[:, 2 * channels :]
    ends = []
    for extreme in (np.minimum, np.maximum):
        sides = extreme(left, right)
        across = extreme(sides, middle)
        ends.append(extreme(extreme(across[:-2], across[2:]), sides[1:-1]))
    (lowest, highest), centre = ends, middle[1:-1]
    excess = np.maximum(centre, lowest) - np.minimum(centre, highest)  # at most one of the two is not centre
    least = least.repeat(CELL * channels, 1)[:, : width * channels].repeat(CELL, 0)[: len(centre)]
    row, column, channel = np.unravel_index(np.flatnonzero(excess > least), (len(centre), width, channels))
    return np.stack([channel, row + rows.start, column])


def _confirmed(content: Pixels, scale: Scale, noise: NoiseMap, places: NDArray[np.intp]) -> Impulses:
    if not places.size:
        return Impulses(places, np.zeros(0, np.float32))
    channels, rows, columns = places[..., None]
    down, across = (
        abs(side - 1 - abs(side - 1 - abs(at)))  # mirrored at the borders
        for side, at in zip(content.shape, (rows + _DOWN, columns + _ACROSS), strict=False)
    )
    patches = scale.to_network(content[down, across, channels][..., None])[0]
    level = np.exp(noise.log_levels[places[1] // CELL, places[2] // CELL])
    centre, ring, ground = patches[:, 12], patches[:, _RING == 1], np.median(patches[:, _RING == 2], 1)
    spread, height = np.ptp(ring, 1), centre - ground
    glow = (patches[:, _NEAREST].mean(1) - ground) * np.sign(height)
    is_impulse = (SPREADS[0] * level < spread) & (spread < SPREADS[1] * level) & (abs(height) > 1.25 * spread)
    is_impulse &= glow < GLOW * abs(height) + level
    return Impulses(places[:, is_impulse], ring[is_impulse].mean(1))
