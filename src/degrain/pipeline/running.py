"""Runs a calibrated plane through its network, within bounds of cores, memory and time."""

import math
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from degrain.backends import open_backend
from degrain.core.forking import postponing_forks
from degrain.core.pixels import strips
from degrain.core.threads import check_threads, map_in_order, usable_cores
from degrain.core.types import Backend, Floats, Pixels, Progress
from degrain.errors import InputError, ModelError
from degrain.models.card import Card
from degrain.models.catalog import Model, choose_model, find_models
from degrain.pipeline.calibration import Calibration
from degrain.pipeline.controls import Controls
from degrain.pipeline.noise_map import Mapper
from degrain.pipeline.tiling import DEFAULT_OVERLAP, TILE_COST, Box, TiledRun

TILE_PIXELS = 1_800_000
TILE_MEMORY = 700e6
"""Bytes for the tiles of all workers together."""
HUGE_PIXELS, HUGE_TILE_MEMORY = 50e6, 480e6
"""Less beside a picture of this size, which needs the room itself."""
TILE_MACS = 3.3e11
"""A few seconds of one core, so that progress moves and Ctrl-C is answered."""
HOST_BYTES = 100
"""What a pixel of a tile takes besides the network's own memory."""
MAP_BYTES = 150
"""For dividing by the noise map in float, and for the mapper's memory, which stays taken."""
GPU_WORKERS = 8
"""Threads that convert tiles for one GPU. More would only make the tiles smaller."""
GPU_TILE_COST = 100_000
BATCH, GPU_BATCH = 2, 256
"""Tiles in one call, for networks of one tile size."""

Result = TypeVar("Result")
Store = Callable[[Box, Pixels, Pixels], None]
"""Takes a strip's place in its plane, its values and its removed noise, both CHW. Any thread may call it."""


class Runner:
    """A model's sets of weights, each opened on first use, and the cores that all their callers share."""

    def __init__(
        self,
        models: list[Model],
        open_model: Callable[[Path, Card], Backend],
        device: str = "cpu",
        threads: int | None = None,
        overlap: int = DEFAULT_OVERLAP,
    ) -> None:
        check_threads(threads)
        side = min(model.card.geometry.tile or math.inf for model in models)
        if not (isinstance(overlap, int | np.integer) and 0 <= overlap < side):
            raise InputError(f"overlap must be a whole number of pixels, less than a tile, not {overlap!r}")
        self._arguments = models, open_model, device, threads, overlap
        self.models, self._open_model, self.device, self._overlap = models, open_model, device, overlap
        self._on_gpu = device.startswith("cuda")
        self.threads = threads or usable_cores()
        if self._on_gpu:
            self.threads = min(self.threads, GPU_WORKERS)
        self._backends: dict[Path, Backend] = {}
        self._opening = threading.Lock()
        self._slots = threading.Semaphore(self.threads)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process opens the weights, and counts its cores, for itself.
        return Runner, self._arguments

    def backend(self, model: Model) -> Backend:
        with postponing_forks(), self._opening:
            if model.folder not in self._backends:
                self._backends[model.folder] = self._open_model(model.folder, model.card)
            return self._backends[model.folder]

    def profile(self, model: Model, patches: Floats) -> Floats:
        return self._measure(model, _as_taken(patches, model.card))[0][0]

    def mapper(self, model: Model, channels: int) -> Mapper:
        if not model.card.takes_map:
            return _fast().mapper(choose_model(_fast().models, channels, None), channels)

        def read(limits: Floats, window: Callable[[], Floats]) -> tuple[Floats, Floats]:
            spectrum, log_levels = self._measure(model, _as_taken(window()[None], model.card), limits[None])
            return spectrum[0], log_levels[0, 0]

        return lambda windows, limits: map_in_order(
            partial(read, limits), windows, min(self.threads, len(windows))
        )

    def _measure(self, model: Model, *inputs: Floats) -> list[Floats]:
        backend = self.backend(model)
        with postponing_forks(), self._slots:
            return backend.measure(*inputs)

    def side_by_side(
        self, work: Callable[[Box], Result], tiles: list[Box], threads: int | None
    ) -> Iterator[Result]:
        """Work other than the network's, on the same cores."""

        def in_turn(tile: Box) -> Result:
            with postponing_forks(), self._slots:
                return work(tile)

        return map_in_order(in_turn, tiles, min(threads or self.threads, len(tiles)))

    def tile_pixels(self, card: Card, shape: tuple[int, ...], workers: int) -> int:
        """The size of the largest tile, for a picture of this shape."""
        macs = 1 if self._on_gpu else max(card.macs_per_pixel, 1)
        bytes_per_pixel = max(0.75 * math.sqrt(macs), HOST_BYTES)  # width goes with the root of the work
        bytes_per_pixel += MAP_BYTES * card.takes_map
        memory = TILE_MEMORY if shape[0] * shape[1] < HUGE_PIXELS else HUGE_TILE_MEMORY
        return int(min(TILE_PIXELS, memory / workers / bytes_per_pixel, TILE_MACS / macs))

    def run(
        self,
        plane: Pixels,
        calibration: Calibration,
        region: Box,
        controls: Controls,
        store: Store,
        progress: Progress | None = None,
        threads: int | None = None,
    ) -> None:
        """Hand `store` each strip of an HWC plane that is in the region and in the calibration's frame."""
        frame, scale, content = calibration.frame, calibration.scale, calibration.content(plane)
        region = region.overlap(frame).within(frame)
        if not (region.height and region.width):
            return
        if controls.strength > 1:
            calibration = calibration.stronger(controls.strength)

        def write(box: Box, noise: Floats) -> None:
            if not math.isfinite(noise.sum()):
                raise ModelError("the model gave values that are not finite: its weights are damaged")
            part = content[box.slices]
            for rows in strips(part):
                values = part[rows].transpose(2, 0, 1)
                controls.apply(noise[:, rows])
                place = Box(frame.top + box.top + rows.start, frame.left + box.left, *values.shape[1:])
                store(place, values, scale.to_units(noise[:, rows], values))

        # The mean is known only once the whole frame has been through the network.
        keeps_mean = calibration.keeps_mean and region[2:] == frame[2:]
        held = np.empty((1, *content.shape[:2]) if keeps_mean else 0, np.float32)

        def hold(box: Box, noise: Floats) -> None:
            held[:, *box.slices] = noise

        tiled = TiledRun(
            shape=(frame.height, frame.width),
            region=region,
            read=lambda box: scale.to_network(content[box.slices]),
            network=partial(self._denoise_tiles, self.backend(calibration.model), calibration),
            write=hold if keeps_mean else write,
            workers=threads or self.threads,
            progress=progress or (lambda share: None),
        )
        card = calibration.model.card
        if card.geometry.tile is None:
            tile_cost = GPU_TILE_COST if self._on_gpu else TILE_COST
            tiled.exact(card.geometry, self.tile_pixels(card, tiled.shape, tiled.workers), tile_cost)
        else:
            tiled.blended(card.geometry.tile, self._overlap, GPU_BATCH if self._on_gpu else BATCH)
        if keeps_mean:
            held -= calibration.mean_of(held[0], content)
            write(region, held)

    def _denoise_tiles(
        self, backend: Backend, calibration: Calibration, batch: Floats, tiles: list[Box]
    ) -> Floats:
        """Run the network on a grey or colour batch, whichever its weights are for."""
        card, results = calibration.model.card, []
        # Only a network that is told nothing of the place gets more than one tile at a time.
        for part, noisy in enumerate(np.split(batch, max(batch.shape[1] // card.channels, 1), axis=1)):
            taken = _as_taken(calibration.mended(part, noisy, tiles[0]), card)
            guide = calibration.guide(part, tiles[0])
            with postponing_forks(), self._slots:
                if curve := calibration.curve:
                    results.append(curve.undo(backend(curve.apply(taken), *curve.guide(tiles[0], *guide))))
                else:
                    results.append(backend(taken, *guide))
            if calibration.clipping:
                calibration.clipping[part].undo(results[-1], tiles[0])
        clean = results[0] if len(results) == 1 else np.concatenate(results, axis=1)
        return clean if clean.shape == batch.shape else clean.mean(axis=1, keepdims=True)


def _as_taken(batch: Floats, card: Card) -> Floats:
    """Grey repeated for colour weights, or each colour as a picture of its own for grey ones."""
    if batch.shape[1] < card.channels:
        return batch.repeat(card.channels, axis=1)
    return batch.reshape(-1, card.channels, *batch.shape[2:])


@cache
def _fast() -> Runner:
    return Runner(find_models("fast"), partial(open_backend, device="cpu"))
