"""Takes one file from its source to its target."""

import gc
import sys
import threading
import time
from dataclasses import replace
from functools import cached_property

from degrain.batch.jobs import ChannelNoise, Job, Result, Settings
from degrain.batch.ownership import InTheWayError, is_done, is_in_place
from degrain.batch.planes import Cleaner
from degrain.batch.record import Record, file_digest, model_digests, provenance, settings_digest
from degrain.batch.semaphore import WeightedSemaphore
from degrain.batch.watch import Watch
from degrain.core.memory import address_space_limit, has_room, is_out_of_memory
from degrain.core.types import Progress
from degrain.errors import FileError, InputError, MissingExtraError
from degrain.io import open_image, write_pictures
from degrain.io.atomic import NameTakenError
from degrain.io.formats import WRITABLE, format_named, suffix_of
from degrain.io.picture import ImageFile
from degrain.noise import combined_level
from degrain.pipeline.denoiser import Denoiser, load_model
from degrain.pipeline.neighbours.reading import NEIGHBOURS
from degrain.pipeline.stacks import DECODED_MEMORY

SPARE_ROOM = 2**26
"""What must be left under a limit beside a plane and its result. With none, native libraries abort."""


class Worker:
    """One model and one memory bound, shared by any number of threads."""

    def __init__(self, settings: Settings, cores: int, files: int) -> None:
        self._settings, self._cores, self._files = settings, cores, files
        self._memory = WeightedSemaphore(min(DECODED_MEMORY, address_space_limit() // 8))
        self._turns = WeightedSemaphore(sys.maxsize)
        self._denoiser: Denoiser | None = None
        self._loading = threading.Lock()

    def load(self) -> Denoiser:
        with self._loading:
            if self._denoiser is None:
                self._denoiser = load_model(
                    self._settings.model, device=self._settings.device, threads=self._cores
                )
            return self._denoiser

    @cached_property
    def _settings_digest(self) -> str:
        return settings_digest(self._settings, model_digests(self._settings.model))

    def run(self, job: Job, progress: Progress) -> Result:
        """What is wrong with this file goes in the result. What would be wrong with every file is raised."""
        start = time.perf_counter()
        result = (
            self._attempt(job, progress, alone=False)
            or self._attempt(job, progress, alone=True)  # Other files may have held the memory.
            or Result(job.source, None, "failed", f"{job.source}: there is not enough memory for it")
        )
        progress(1.0)
        return replace(result, seconds=round(time.perf_counter() - start, 3))

    def _attempt(self, job: Job, progress: Progress, alone: bool) -> Result | None:
        """None if memory ran out."""
        try:
            with self._turns.share(self._turns.capacity if alone else 1):
                if alone:
                    gc.collect()  # The tracebacks of failed attempts hold their pixels.
                return self._make_output(job, progress)
        except Exception as error:
            if is_out_of_memory(error):
                return None
            if not isinstance(error, FileError | InputError | MissingExtraError):
                raise
            cause = str(error) if isinstance(error, FileError) else f"{job.source}: {error}"
            in_the_way = job.target if isinstance(error, InTheWayError) else None
            return Result(job.source, None, "failed", cause, in_the_way=in_the_way)

    def _make_output(self, job: Job, progress: Progress) -> Result:
        watch = Watch(job)
        record = Record(file_digest(job.source), self._settings_digest, is_in_place(job))
        if not is_done(job, record, self._settings.overwrite):
            try:
                with open_image(job.source) as file:
                    return self._denoise(job, file, record, watch, progress)
            except NameTakenError:  # Another run, or another program, has been at the output meanwhile.
                if not is_done(job, record, overwrite=False):
                    raise
        return Result(job.source, job.target, "skipped")

    def _denoise(self, job: Job, file: ImageFile, record: Record, watch: Watch, progress: Progress) -> Result:
        count = file.plane_count
        form = format_named(job.target) if job.format_is_named else file.format.output
        # `map_in_order` holds two planes for each worker, and one more.
        workers = max(min(self._cores + 1, count, (DECODED_MEMORY // file.plane_bytes - 1) // 2), 1)
        crowded = max(self._files, count if workers > 1 else 1) >= 2 * self._cores
        held = 2 * workers + 1 + NEIGHBOURS * self._settings.neighbours
        with self._memory.share(file.plane_bytes * min(count, held)):
            progress(0.0)
            if address_space_limit() < sys.maxsize and not has_room(2 * file.plane_bytes + SPARE_ROOM):
                raise MemoryError
            cleaner = Cleaner(self.load, self._settings, file, form)
            pictures = cleaner.pictures(workers, crowded, lambda share: progress(0.98 * share))
            notes = write_pictures(
                job.target,
                watch.over(pictures),
                source=job.source,
                form=form,
                close_source=file.close,
                size=file.plane_bytes * count * cleaner.growth,
                overwrite=watch.target_existed,
                record=str(record),
                quality=self._settings.quality,
                provenance=provenance(self._settings),
            )
        if WRITABLE.get(suffix_of(job.target)) is not form:
            notes.append(f"it is a {form.name} file, despite its name, and so is the output")
        return written(job, [*notes, *cleaner.notes], cleaner.channels)


def written(job: Job, notes: list[str], channels: tuple[ChannelNoise, ...]) -> Result:
    return Result(
        job.source,
        job.target,
        "written",
        notes=tuple(notes),
        noise=combined_level([channel.noise for channel in channels]),
        noise_percent=combined_level([channel.noise_percent for channel in channels]),
        channels=channels,
    )
