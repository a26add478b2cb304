"""Takes one file from its source to its target."""

import threading
import time
from dataclasses import replace

from degrain.batch.jobs import Job, Result, Settings
from degrain.batch.planes import Cleaner
from degrain.batch.quota import Quota
from degrain.core.types import Progress
from degrain.errors import FileError, InputError, MissingExtraError
from degrain.io import open_image, write_pictures
from degrain.io.atomic import NameTakenError
from degrain.io.formats import WRITABLE, format_named
from degrain.io.picture import ImageFile
from degrain.pipeline.denoiser import Denoiser, load_model
from degrain.pipeline.stacks import DECODED_MEMORY


class Worker:
    """One model and one memory bound, shared by any number of threads."""

    def __init__(self, settings: Settings, cores: int, files: int) -> None:
        self._settings, self._cores, self._files = settings, cores, files
        self._memory = Quota(DECODED_MEMORY)
        self._denoiser: Denoiser | None = None
        self._loading = threading.Lock()

    def load(self) -> Denoiser:
        with self._loading:
            if self._denoiser is None:
                self._denoiser = load_model(
                    self._settings.model, device=self._settings.device, threads=self._cores
                )
            return self._denoiser

    def run(self, job: Job, progress: Progress) -> Result:
        """What is wrong with this file goes in the result. What would be wrong with every file is raised."""
        start = time.perf_counter()
        try:
            with open_image(job.source) as file:
                result = self._denoise(job, file, progress)
        except NameTakenError:
            result = Result(job.source, job.target, "skipped")
        except FileError as error:
            result = Result(job.source, None, "failed", str(error))
        except (InputError, MissingExtraError) as error:
            result = Result(job.source, None, "failed", f"{job.source}: {error}")
        except MemoryError:
            result = Result(job.source, None, "failed", f"{job.source}: there is not enough memory for it")
        progress(1.0)
        return replace(result, seconds=round(time.perf_counter() - start, 3))

    def _denoise(self, job: Job, file: ImageFile, progress: Progress) -> Result:
        count = file.plane_count
        form = format_named(job.target) if job.named else file.format.output
        # `map_in_order` holds two planes for each worker, and one more.
        workers = max(min(self._cores + 1, count, (DECODED_MEMORY // file.plane_bytes - 1) // 2), 1)
        crowded = max(self._files, count if workers > 1 else 1) >= 2 * self._cores
        cleaner = Cleaner(self.load, self._settings, crowded)
        with self._memory.share(file.plane_bytes * min(count, 2 * workers + 1)):
            progress(0.0)
            pictures = cleaner.pictures(file, form, workers, lambda share: progress(0.98 * share))
            notes = write_pictures(
                job.target,
                pictures,
                source=job.source,
                form=form,
                size=file.plane_bytes * count,
                overwrite=self._settings.overwrite,
            )
        if WRITABLE.get(job.target.suffix.lower()) is not form:
            notes.append(f"it is a {form.name} file, despite its name, and so is the output")
        return Result(job.source, job.target, "written", notes=tuple(notes), noise=cleaner.noise)
