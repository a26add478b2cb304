"""Turns a plane's calibration into one for the plane averaged with its neighbours."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from degrain.core.types import Floats, Pixels, Progress, round_up
from degrain.noise import CELL
from degrain.pipeline.calibration import Calibration
from degrain.pipeline.clipping import Clipping
from degrain.pipeline.drawn import is_drawn
from degrain.pipeline.impulses import find_impulses
from degrain.pipeline.neighbours.averaging import ALIGNMENT, average
from degrain.pipeline.neighbours.noise import OPPONENTS, Noise
from degrain.pipeline.noise_map import Mapper, NoiseMap, measured_map
from degrain.pipeline.running import Runner
from degrain.pipeline.scale import REACH, Scale
from degrain.pipeline.tiling import Box, reflect_to

TILE, MARGIN = 448, 32
"""Tiles are averaged apart. They follow from the plane's size alone, and so does the result."""
LEAST_SIDE = 16
"""A narrower plane has too few samples to be compared with another."""
SHARED_NOISE = 0.03
"""With a stated sigma, the average is measured only if the planes may share this much of the variance."""


def with_neighbours(
    plane: Pixels,
    calibration: Calibration,
    neighbours: Sequence[Pixels],
    runner: Runner,
    threads: int | None,
    progress: Progress,
) -> Calibration:
    """All planes are HWC, of one shape. The calibration comes back as it is if no neighbour helps."""
    content = calibration.content(plane)
    if not (neighbours and calibration.maps) or min(content.shape[:2]) < LEAST_SIDE:
        return calibration
    frames = _distinct(content, map(calibration.content, neighbours))
    if len(frames) == 1:
        return calibration

    channels, count = calibration.model.card.channels, len(calibration.maps)
    merged = np.empty((content.shape[2], *content.shape[:2]), np.float32)
    averages = []
    for part, (noise, pixels) in enumerate(zip(calibration.maps, np.split(merged, count), strict=True)):
        parts = [np.dsplit(frame, count)[part] for frame in frames]
        left, fresh = (np.empty(noise.log_levels.shape, np.float32) for _ in range(2))
        tiles = _tiles(content.shape)
        averager = _Averager(parts, calibration.scale, Noise.of(noise, len(pixels), channels))
        for done, (tile, found) in enumerate(
            zip(tiles, runner.side_by_side(averager.tile, tiles, threads), strict=True), 1
        ):
            pixels[:, *tile.slices], left[_cells(tile)], fresh[_cells(tile)] = found
            progress((part + done / len(tiles)) / count)
        averages.append((pixels.transpose(1, 2, 0), left, fresh))
    if all(left.min() > 0.999 for _, left, _ in averages):
        return calibration

    mapper, is_stated = runner.mapper(calibration.model, channels), not calibration.impulses
    maps = tuple(
        _remaining(noise, *found, mapper, is_stated)
        for noise, found in zip(calibration.maps, averages, strict=True)
    )
    impulses = (
        find_impulses(found[0], Scale(0, 1), noise) for found, noise in zip(averages, maps, strict=True)
    )
    return replace(
        calibration,
        merged=merged,
        maps=maps,
        impulses=() if is_stated else tuple(impulses),
        clipping=tuple(
            Clipping.between(before, after, is_stated)
            for before, after in zip(calibration.maps, maps, strict=True)
            if not calibration.few_counts
        ),
    )


class _Averager:
    def __init__(self, frames: list[Pixels], scale: Scale, noise: Noise) -> None:
        self._frames, self._scale, self._noise = frames, scale, noise

    def tile(self, tile: Box) -> tuple[Floats, Floats, Floats]:
        """The CHW average on the network's scale, and `left` and `fresh` as in `Average`."""
        wider = Box(tile.top - MARGIN, tile.left - MARGIN, tile.height + 2 * MARGIN, tile.width + 2 * MARGIN)
        source = wider.overlap(Box(0, 0, *self._frames[0].shape[:2]))
        height, width = (max(round_up(side, ALIGNMENT), 2 * ALIGNMENT) for side in source[2:])
        parts = [frame[source.slices] for frame in self._frames]
        own = self._scale.to_network(parts[0])
        frames = np.empty((len(parts), len(own), height, width), np.float32)
        for frame, part in zip(frames, parts, strict=True):
            values = self._scale.to_network(part)
            gaps, hidden = ~(abs(values) <= 2 * REACH), self._scale.hidden(part)
            np.copyto(values, own, where=gaps if hidden is None else gaps | hidden.transpose(2, 0, 1))
            frame[...] = reflect_to(values, height, width)
        variance = reflect_to(self._noise.variance[None, *_cells(source)], height // CELL, width // CELL)
        noise = self._noise._replace(variance=variance[0])
        if len(own) == 1:
            found = average(frames, noise)
        else:
            found = average(np.einsum("oc,kcyx->koyx", OPPONENTS, frames), noise)
            found = found._replace(change=np.einsum("oc,oyx->cyx", OPPONENTS, found.change))
        kept = tile.within(source)
        pixels = own[:, *kept.slices] + found.change[:, *kept.slices]
        return pixels, found.left[_cells(kept)], found.fresh[_cells(kept)]


def _remaining(
    noise: NoiseMap, pixels: Pixels, left: Floats, fresh: Floats, mapper: Mapper, is_stated: bool
) -> NoiseMap:
    """The noise of the HWC average.

    Planes that differ by less than their noise either share some, which no average removes, or have less than
    was thought. Measuring the average tells which.
    """
    fresh = np.minimum(fresh, 1)
    most = left + (1 - left) * (1 - fresh)
    if is_stated and (most - left).mean() < SHARED_NOISE:
        return replace(noise, log_levels=noise.log_levels + np.log(np.sqrt(most)))
    measured = measured_map(pixels, Scale(0, 1, clipped=tuple(noise.limits)), mapper)
    least = left if is_stated else left * (left + (1 - left) * np.maximum(fresh, 0.25))
    change = np.clip(measured.log_levels - noise.log_levels, np.log(least) / 2, np.log(most) / 2)
    averaged = 0 if is_stated else np.clip(1 - left.mean(), 0, 1)
    spectrum = noise.spectrum + averaged * (measured.spectrum - noise.spectrum)
    return replace(noise, spectrum=spectrum, log_levels=noise.log_levels + change)


def _distinct(content: Pixels, others: Iterable[Pixels]) -> list[Pixels]:
    """The content, and those of the others that bring noise of their own: no copy, blank or mask does."""
    frames, middle = [content], len(content) // 2
    for other in others:
        alike = (frame for frame in frames if frame[middle].tobytes() == other[middle].tobytes())
        is_copy = any(np.array_equal(frame, other, equal_nan=True) for frame in alike)
        if not (is_copy or all(map(is_drawn, other.transpose(2, 0, 1)))):
            frames.append(other)
    return frames


def _tiles(shape: tuple[int, ...]) -> list[Box]:
    spans = []
    for length in shape[:2]:
        side = round_up(math.ceil(length / max(math.ceil((length - 2 * MARGIN) / TILE), 1)), ALIGNMENT)
        spans.append([(start, min(side, length - start)) for start in range(0, length, side)])
    return [Box(top, left, height, width) for (top, height), (left, width) in product(*spans)]


def _cells(box: Box) -> tuple[slice, ...]:
    return tuple(slice(part.start // CELL, math.ceil(part.stop / CELL)) for part in box.slices)
