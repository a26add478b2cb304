"""Cuts a picture into tiles that a network can take, and joins the results."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from degrain.core.threads import map_in_order
from degrain.core.types import Floats, Geometry, Progress, round_up

DEFAULT_OVERLAP = 16
"""Pixels shared by neighbouring tiles of a network with a fixed tile size."""
TILE_COST = 4000
"""What starting one more tile costs, in pixels of work."""


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def within(self, outer: "Box") -> "Box":
        """The same box, counted from another's corner."""
        return Box(self.top - outer.top, self.left - outer.left, self.height, self.width)

    def overlap(self, other: "Box") -> "Box":
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom = min(self.top + self.height, other.top + other.height)
        right = min(self.left + self.width, other.left + other.width)
        return Box(top, left, max(bottom - top, 0), max(right - left, 0))


class Tile(NamedTuple):
    source: Box
    """What the network sees. It passes the picture's border only to reach the alignment."""
    target: Box
    """The part of its result that is kept."""


def plan_tiles(
    shape: tuple[int, int],
    region: Box,
    geometry: Geometry,
    max_pixels: int,
    workers: int = 1,
    tile_cost: int = TILE_COST,
) -> list[Tile]:
    """The tiles of one size that give a region's exact result soonest on so many workers.

    No tile is over `max_pixels`, unless the halo leaves no room for that.
    """
    halo = round_up(geometry.halo, geometry.alignment)
    max_pixels = max(max_pixels, (3 * halo + geometry.alignment) ** 2)
    rows = _Axis.around(region.top, region.height, shape[0], halo, geometry.alignment)
    columns = _Axis.around(region.left, region.width, shape[1], halo, geometry.alignment)

    options = []
    for down in range(1, rows.count_for(math.isqrt(max_pixels)) * 2 + workers):
        height = rows.side_for(down)
        if max_pixels // height < min(columns.length, 2 * halo + geometry.alignment):
            continue
        fewest = columns.count_for(max_pixels // height)
        for across in range(fewest, fewest + workers):
            width = columns.side_for(across)
            count = rows.count_for(height) * columns.count_for(width)
            time = math.ceil(count / workers) * height * width + count * tile_cost
            options.append((time, height, width))
    _, height, width = min(options)
    tiles = [
        Tile(Box(top, left, height, width), Box(y, x, kept_height, kept_width).overlap(region))
        for (top, y, kept_height), (left, x, kept_width) in product(rows.cut(height), columns.cut(width))
    ]
    return [tile for tile in tiles if tile.target.height and tile.target.width]


@dataclass(frozen=True)
class _Axis:
    """The stretch of one axis that the tiles must cover. All four numbers are on the stride grid."""

    start: int
    length: int
    halo: int
    alignment: int

    @classmethod
    def around(cls, start: int, length: int, limit: int, halo: int, alignment: int) -> "_Axis":
        first = max(start // alignment * alignment - halo, 0)
        return cls(first, round_up(min(start + length + halo, limit), alignment) - first, halo, alignment)

    def side_for(self, count: int) -> int:
        side = round_up(math.ceil((self.length + 2 * self.halo * (count - 1)) / count), self.alignment)
        return min(side, self.length)

    def count_for(self, side: int) -> int:
        side -= side % self.alignment
        return 1 if side >= self.length else math.ceil((self.length - 2 * self.halo) / (side - 2 * self.halo))

    def cut(self, side: int) -> list[tuple[int, int, int]]:
        """For each tile: its origin, and the origin and length of what is kept."""
        origins = [self.start + origin for origin in _origins(self.length, side, side - 2 * self.halo)]
        seams = [self.start, *(origin + self.halo for origin in origins[1:]), self.start + self.length]
        return [(origin, seams[i], seams[i + 1] - seams[i]) for i, origin in enumerate(origins)]


def plan_blend(length: int, side: int, overlap: int) -> list[tuple[int, Floats]]:
    """Origins and tapered weights of fixed-size tiles along one axis. At every pixel the weights sum to 1."""
    length = max(length, side)
    origins = _origins(length, side, side - overlap)
    from_edge = np.minimum(np.arange(side), np.arange(side)[::-1]) + 0.5
    taper = np.sin(np.minimum(from_edge / max(overlap, 0.5), 1) * np.pi / 2) ** 2
    total = np.zeros(length)
    for origin in origins:
        total[origin : origin + side] += taper
    return [(origin, (taper / total[origin : origin + side]).astype(np.float32)) for origin in origins]


@dataclass(frozen=True)
class TiledRun:
    """One pass of a network over a region of a picture. No float copy of the whole picture is made."""

    shape: tuple[int, int]
    region: Box
    read: Callable[[Box], Floats]
    """Gives a part of the picture as the network takes it, CHW."""
    network: Callable[[Floats, list[Box]], Floats]
    """Denoises a batch, given the box of each tile. A box may pass the bottom and right borders."""
    write: Callable[[Box, Floats], None]
    """Takes the noise found in a part, CHW, and may overwrite it. Each pixel comes once, on any thread."""
    workers: int
    progress: Progress

    def exact(self, geometry: Geometry, max_pixels: int, tile_cost: int = TILE_COST) -> None:
        """Run a convolutional network. The result is the same as without tiles."""

        def work(tile: Tile) -> None:
            noisy = self._padded(tile.source)
            kept = (slice(None), *tile.target.within(tile.source).slices)
            clean = self.network(noisy[None], [tile.source])[0]
            self.write(tile.target, np.subtract(noisy[kept], clean[kept], out=noisy[kept]))

        tiles = plan_tiles(self.shape, self.region, geometry, max_pixels, self.workers, tile_cost)
        for done, _ in enumerate(map_in_order(work, tiles, min(self.workers, len(tiles))), 1):
            self.progress(done / len(tiles))

    def blended(self, side: int, overlap: int, batch_size: int) -> None:
        """Run a network that takes one tile size, holding one row of tiles at a time."""
        top, left, height, width = self.region
        rows = [row for row in plan_blend(self.shape[0], side, overlap) if -side < row[0] - top < height]
        columns = [col for col in plan_blend(self.shape[1], side, overlap) if -side < col[0] - left < width]
        count = len(rows) * len(columns)

        def work(first: int) -> Floats:
            places = (divmod(i, len(columns)) for i in range(first, min(first + batch_size, count)))
            boxes = [Box(rows[r][0], columns[c][0], side, side) for r, c in places]
            noisy = np.stack([self._padded(box) for box in boxes])
            return noisy - self.network(noisy, boxes)

        batches = map_in_order(work, range(0, count, batch_size), self.workers)
        band: Floats = np.zeros(0, np.float32)
        for i, noise in enumerate(tile for batch in batches for tile in batch):
            row, column = divmod(i, len(columns))
            (y, down), (x, across) = rows[row], columns[column]
            if i == 0:
                band = np.zeros((len(noise), side, max(self.shape[1], side)), np.float32)
            band[:, :, x : x + side] += noise * np.outer(down, across)
            if column == len(columns) - 1:
                step = rows[row + 1][0] - y if row + 1 < len(rows) else side
                finished = Box(y, 0, step, band.shape[2])
                if (target := finished.overlap(self.region)).height:
                    self.write(target, band[:, *target.within(finished).slices])
                band = np.pad(band[:, step:], ((0, 0), (0, step), (0, 0)))
            if (i + 1) % batch_size == 0 or i + 1 == count:
                self.progress((i + 1) / count)

    def _padded(self, box: Box) -> Floats:
        return reflect_to(self.read(box.overlap(Box(0, 0, *self.shape))), box.height, box.width)


def reflect_to(part: Floats, height: int, width: int) -> Floats:
    """Extend a CHW array at its bottom and right by reflection."""
    if part.shape[1:] == (height, width):
        return part
    return np.pad(part, ((0, 0), (0, height - part.shape[1]), (0, width - part.shape[2])), "reflect")


def _origins(length: int, side: int, stride: int) -> list[int]:
    """Tiles every `stride` pixels, and a last one flush with the end."""
    return [0] if side >= length else [*range(0, length - side, stride), length - side]
