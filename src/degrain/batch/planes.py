"""Denoising the planes of one file, each channel on one scale."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from degrain.batch.jobs import Settings, Tally
from degrain.core.types import Progress
from degrain.io.convert import check_fits
from degrain.io.formats import Format
from degrain.io.picture import ImageFile, Picture
from degrain.pipeline import alpha
from degrain.pipeline.denoiser import STACK_SAMPLES, Denoiser, Prepared
from degrain.pipeline.pixels import spread

SMALL_PLANE = 2**20
"""Among many planes, one of up to so many pixels is not worth splitting between cores."""


def planes_by_channel(file: ImageFile) -> dict[Hashable, list[int]]:
    members: dict[Hashable, list[int]] = defaultdict(list)
    for index, channel in enumerate(file.channels):
        members[channel].append(index)
    return members


def sample_places(file: ImageFile, members: list[int], memory: int) -> list[int]:
    """The places, among one channel's planes, of those that fix its value scale."""
    # The samples of all the channels that alternate with this one are held together.
    alternating = len(set(file.channels[members[0] : members[-1] + 1]))
    count = min(max(memory // (alternating * file.plane_bytes), 3), STACK_SAMPLES)
    return spread(len(members), count).tolist()


class Cleaner:
    """Denoises the pictures of one file. `crowded` says that other planes keep the cores busy."""

    def __init__(self, load: Callable[[], Denoiser], settings: Settings, crowded: bool) -> None:
        self._load, self._settings, self._crowded = load, settings, crowded
        self._levels: list[float] = []

    @property
    def noise(self) -> float:
        """The RMS of the noise over the channels met so far."""
        return math.hypot(*self._levels) / math.sqrt(len(self._levels) or 1)

    def tasks(
        self, file: ImageFile, form: Format, memory: int, progress: Progress
    ) -> Iterator[Callable[[], Picture]]:
        """Read the planes in order, and give for each a task that any thread may run."""
        members = planes_by_channel(file)
        tally = Tally([1] * len(file.channels), progress)
        prepared: dict[Hashable, list[Prepared]] = {}

        def task(index: int) -> Callable[[], Picture]:
            """It alone holds the input, whose memory is then free by the time that the encoder needs some."""
            picture, channel = file.read(index), file.channels[index]
            check_fits(picture, len(file.channels), form)
            if channel not in prepared:
                others = [members[channel][i] for i in sample_places(file, members[channel], memory)[1:]]
                prepared[channel] = self._prepare([picture, *map(file.read, others)])
            parts = prepared.pop(channel) if index == members[channel][-1] else prepared[channel]
            return partial(self._clean, picture, parts, partial(tally.update, index))

        return map(task, range(len(file.channels)))

    def _prepare(self, samples: list[Picture]) -> list[Prepared]:
        by_part = zip(*(picture.planes for picture in samples), strict=True)
        parts = [self._load().prepare(planes, sigma=self._settings.sigma) for planes in by_part]
        self._levels += [part.noise for part in parts]
        return parts

    def _clean(self, picture: Picture, parts: list[Prepared], progress: Progress) -> Picture:
        tally, controls = Tally([1] * len(parts), progress), asdict(self._settings.controls)
        threads = 1 if self._crowded and math.prod(picture.pixels.shape[:2]) <= SMALL_PLANE else None
        noisy = replace(picture, pixels=alpha.continued(picture.pixels, picture.alpha))
        planes = [
            part.denoise(plane, **controls, threads=threads, progress=partial(tally.update, index))
            for index, (part, plane) in enumerate(zip(parts, noisy.planes, strict=True))
        ]
        clean = planes[0] if len(planes) == 1 else np.dstack(planes)
        if picture.bits:
            np.minimum(clean, picture.white, out=clean)
        alpha.restore(clean, picture.pixels, picture.alpha, picture.premultiplied)
        return replace(picture, pixels=clean)
