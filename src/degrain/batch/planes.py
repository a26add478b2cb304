"""Denoising the planes of one file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from degrain.batch.jobs import Settings, WeightedProgress
from degrain.core.types import Pixels, Progress
from degrain.io.convert import check_fits
from degrain.io.formats import Format
from degrain.io.picture import ImageFile, Picture
from degrain.pipeline.denoiser import Denoiser
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.stacks import StackLoop, overall_noise

SMALL_PLANE = 2**20
"""Among many planes, one of up to so many pixels is not worth splitting between cores."""


class Cleaner:
    """Denoises the pictures of one file. `crowded` says that other planes keep the cores busy."""

    def __init__(self, load: Callable[[], Denoiser], settings: Settings, crowded: bool) -> None:
        self._load, self._settings, self._crowded = load, settings, crowded
        self._channels: list[Prepared] = []

    @property
    def noise(self) -> float:
        """The RMS of the noise over the channels met so far."""
        return overall_noise(self._channels)

    def pictures(self, file: ImageFile, form: Format, workers: int, progress: Progress) -> Iterator[Picture]:
        """The denoised planes, in the file's order."""

        def read(index: int) -> Picture:
            picture = file.read(index)
            check_fits(picture, file.plane_count, form)
            return picture

        total = WeightedProgress([1] * file.plane_count, progress)
        unsplit = SMALL_PLANE if self._crowded else 0
        loop = StackLoop(self._prepare, self._settings.controls, workers, unsplit, total.update)
        return loop.run(replace(file, read=read).places)

    def _prepare(self, samples: Sequence[Pixels]) -> Prepared:
        self._channels.append(self._load().prepare(samples, sigma=self._settings.sigma))
        return self._channels[-1]
