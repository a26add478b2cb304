"""A plane's noise map: measured window by window, or stated, and handed out tile by tile."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from degrain.core.types import Floats, Pixels, round_up
from degrain.noise import CELL, MAP_ALIGNMENT, SPECTRUM_SIZE
from degrain.pipeline.scale import Scale
from degrain.pipeline.tiling import Box, reflect_to

WINDOW = 768
"""The longest side that the mapper reads at once. Its cells poll only those of their own window."""
SILENT_SHARE = 0.1
"""Of the whole picture's RMS."""

Mapper = Callable[[Sequence[Callable[[], Floats]], Floats], Iterable[tuple[Floats, Floats]]]
"""Takes readers of CHW windows, and their limits. Gives the spectrum and the log levels of each."""


@dataclass(frozen=True)
class NoiseMap:
    spectrum: Floats
    log_levels: Floats
    """One for each cell, on the network's scale."""
    limits: Floats

    @property
    def rms(self) -> float:
        """Over the cells that have noise to speak of, so that padding does not dilute it."""
        power = np.exp(2 * self.log_levels, dtype=np.float64)
        return math.sqrt(power.mean(where=power >= power.mean() * SILENT_SHARE**2))

    def guide(self, tile: Box) -> tuple[Floats, ...]:
        """The network's further inputs for a tile on the grid of cells."""
        rows, columns = (np.arange(part.start // CELL - 1, part.stop // CELL + 1) for part in tile.slices)
        levels = self.log_levels.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        return self.spectrum, levels[None], self.limits

    def by_pixel(self, height: int, width: int) -> Floats:
        """The level of each pixel's cell."""
        return np.exp(self.log_levels).repeat(CELL, 1)[:, :width].repeat(CELL, 0)[:height]


def stated_map(sigma: float, shape: tuple[int, ...], scale: Scale) -> NoiseMap:
    """For white noise of this deviation, in the picture's units."""
    level = np.float32(np.log(np.clip(sigma / scale.span, 1e-9, 1e3)))
    levels = np.broadcast_to(level, _cells(shape))
    return NoiseMap(np.zeros(SPECTRUM_SIZE, np.float32), levels, np.array(scale.clipped, np.float32))


def measured_map(content: Pixels, scale: Scale, mapper: Mapper) -> NoiseMap:
    windows = [Box(y, x, h, w) for (y, h), (x, w) in product(*map(_spans, content.shape[:2]))]
    limits, log_levels = np.array(scale.clipped, np.float32), np.empty(_cells(content.shape), np.float32)

    def read(window: Box) -> Floats:
        return reflect_to(scale.to_network(content[window.slices]), window.height, window.width)

    spectra, weights = [], []
    readings = mapper([partial(read, window) for window in windows], limits)
    for window, (spectrum, levels) in zip(windows, readings, strict=True):
        cells = log_levels[window.top // CELL :, window.left // CELL :][: len(levels), : levels.shape[1]]
        cells[...] = levels[: len(cells), : cells.shape[1]]
        spectra.append(spectrum)
        weights.append(np.exp(cells, dtype=np.float64).sum())  # a blank window knows nothing of the noise
    return NoiseMap(np.average(spectra, 0, weights).astype(np.float32), log_levels, limits)


def _cells(shape: tuple[int, ...]) -> tuple[int, int]:
    return math.ceil(shape[0] / CELL), math.ceil(shape[1] / CELL)


def _spans(length: int) -> list[tuple[int, int]]:
    """The start and length of each window along an axis. They are about equal, and aligned."""
    side = round_up(math.ceil(length / math.ceil(length / WINDOW)), MAP_ALIGNMENT)
    return [(start, min(side, round_up(length - start, MAP_ALIGNMENT))) for start in range(0, length, side)]
