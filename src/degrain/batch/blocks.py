"""Sharing one Zarr store out between a cluster's workers, in blocks of planes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from degrain.batch.channels import Levels, pooled
from degrain.batch.jobs import ChannelNoise, Job, Result, Settings
from degrain.batch.planes import Cleaner
from degrain.batch.record import Record, provenance
from degrain.batch.watch import Watch
from degrain.batch.worker import Worker, written
from degrain.core.types import Progress
from degrain.io import ImageFile, open_image
from degrain.io.formats import ZARR, format_named
from degrain.io.output import FolderOutput
from degrain.io.writing import blaming_output, folder_output

Outcome = TypeVar("Outcome")
BLOCKS_A_THREAD = 4
FEWEST_PLANES, MOST_PLANES = 8, 256
"""A block costs a few planes more than it holds, and is done again whole if its worker dies."""


class BlockResult(NamedTuple):
    first: int
    planes: int
    channels: tuple[ChannelNoise, ...]
    notes: list[str]


class BlockWorker(Worker):
    def run_block(self, output: FolderOutput, numbers: Sequence[int]) -> BlockResult:
        """It opens the whole source, so its type and neighbouring planes are the whole's."""
        from degrain.io.formats.zarr import writer

        with open_image(output.source) as file, self._memory.share(file.plane_bytes * 3):
            cleaner = Cleaner(self.load, self._settings, file, ZARR)
            writer.write_planes(output, cleaner.pictures(1, True, lambda share: None, numbers))
        return BlockResult(numbers[0], len(numbers), cleaner.channels, cleaner.notes)


class Spreader(Worker):
    """Takes a store through a worker's checks, and has others do the denoising.

    `spread` runs tasks anywhere and yields what they return. `local_worker` gives the worker of the process
    that calls it, and is pickled.
    """

    def __init__(
        self,
        settings: Settings,
        threads: int,
        spread: Callable[[Sequence[Callable[[], Any]]], Iterator[Any]],
        local_worker: Callable[[], BlockWorker],
    ) -> None:
        super().__init__(settings, cores=1, files=1)
        self._threads, self._spread, self._local_worker = threads, spread, local_worker

    def _denoise(self, job: Job, file: ImageFile, record: Record, watch: Watch, progress: Progress) -> Result:
        from degrain.io.formats.zarr import writer

        if self._settings.axes or (job.format_is_named and format_named(job.target) is not ZARR):
            return super()._denoise(job, file, record, watch, progress)
        share = file.plane_count // (BLOCKS_A_THREAD * self._threads)
        blocks = writer.blocks(job.source, min(max(share, FEWEST_PLANES), MOST_PLANES))
        planes, results = 0, []
        with (
            blaming_output(job.target),
            folder_output(job.target, job.source, watch.target_existed, str(record)) as folder,
        ):
            output = FolderOutput(folder, job.source, provenance(self._settings))
            writer.start(output)
            tasks = [partial(_run_block, self._local_worker, output, block) for block in blocks]
            for done in watch.over(self._spread(tasks)):
                planes += done.planes
                results.append(done)
                progress(0.9 * planes / file.plane_count)
            writer.finish(output, lambda tasks: list(self._spread(tasks)))
        # A note that only some blocks have, such as that nothing was removed, is not true of the whole.
        notes = [note for note in results[0].notes if all(note in done.notes for done in results)]
        return written(job, notes, _channels(results))


def _channels(results: Sequence[BlockResult]) -> tuple[ChannelNoise, ...]:
    """Each block counts for as many planes as it has of a channel."""
    groups: dict[str, list[Levels]] = defaultdict(list)
    for done in sorted(results, key=lambda done: done.first):
        for channel in done.channels:
            span = 100 * channel.noise / channel.noise_percent if channel.noise_percent else 1
            groups[channel.name] += [Levels(channel.noise, span)] * (done.planes // len(done.channels))
    return tuple(pooled(name, groups[name]) for name in groups)


def _run_block(worker: Callable[[], BlockWorker], output: FolderOutput, numbers: list[int]) -> BlockResult:
    return worker().run_block(output, numbers)
