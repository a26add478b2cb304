"""One set of weights, ready to run on grey or colour tiles within bounds of memory and time."""

import math
import threading
from dataclasses import dataclass

import numpy as np

from degrain.core.types import Backend, Floats
from degrain.models.card import Card
from degrain.pipeline.tiling import TILE_COST, TiledRun

TILE_PIXELS = 1_800_000
TILE_MEMORY = 700e6
"""Bytes for the tiles of all workers together."""
HUGE_PIXELS, HUGE_TILE_MEMORY = 50e6, 480e6
"""Less beside a picture of this size, which needs the room itself."""
TILE_MACS = 3.3e11
"""A few seconds of one core, so that progress moves and Ctrl-C is answered."""
HOST_BYTES = 100
"""What a pixel of a tile takes besides the network's own memory."""
GPU_WORKERS = 8
"""Threads that convert tiles for one GPU. More would only make the tiles smaller."""
GPU_TILE_COST = 100_000
BATCH, GPU_BATCH = 2, 256
"""Tiles in one call, for networks of one tile size."""


@dataclass(frozen=True)
class Engine:
    backend: Backend
    card: Card
    overlap: int
    slots: threading.Semaphore
    """Shared by every caller, so that calls from many threads use no more cores than one does."""
    on_gpu: bool

    def measure(self, patches: Floats) -> Floats:
        return self.backend.measure(self._fitted(patches)).reshape(-1)

    def run(self, tiled: TiledRun) -> None:
        geometry = self.card.geometry
        if geometry.tile is None:
            tile_cost = GPU_TILE_COST if self.on_gpu else TILE_COST
            tiled.exact(geometry, self.tile_pixels(tiled.shape, tiled.workers), tile_cost)
        else:
            tiled.blended(geometry.tile, self.overlap, GPU_BATCH if self.on_gpu else BATCH)

    def tile_pixels(self, shape: tuple[int, ...], workers: int) -> int:
        macs = 1 if self.on_gpu else max(self.card.macs_per_pixel, 1)
        bytes_per_pixel = max(0.75 * math.sqrt(macs), HOST_BYTES)  # width goes with the root of the work
        memory = TILE_MEMORY if shape[0] * shape[1] < HUGE_PIXELS else HUGE_TILE_MEMORY
        return int(min(TILE_PIXELS, memory / workers / bytes_per_pixel, TILE_MACS / macs))

    def denoise(self, batch: Floats, profile: Floats | None) -> Floats:
        """Run the network on a grey or colour batch, whichever its weights are for."""
        with self.slots:
            if batch.shape[1] > self.card.channels:
                return np.concatenate([self.backend(batch[:, [c]], profile) for c in range(3)], axis=1)
            clean = self.backend(self._fitted(batch), profile)
        return clean if clean.shape == batch.shape else clean.mean(axis=1, keepdims=True)

    def _fitted(self, batch: Floats) -> Floats:
        if batch.shape[1] < self.card.channels:
            return batch.repeat(3, axis=1)
        return batch.reshape(-1, self.card.channels, *batch.shape[2:])
