"""Denoising the planes of one file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from degrain.batch import depth
from degrain.batch.axes import arrange
from degrain.batch.channels import Levels, by_channel, is_changed
from degrain.batch.jobs import ChannelNoise, Settings, WeightedProgress
from degrain.core.stack import AnyPlane, Index, Plane, Stack
from degrain.core.types import Pixels, Progress
from degrain.errors import InputError
from degrain.io.convert import check_fits, retyped, stands_alone
from degrain.io.formats import TIFF, Format
from degrain.io.picture import ImageFile, Picture
from degrain.pipeline.controls import MOST_STRENGTH
from degrain.pipeline.denoiser import Denoiser
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.stacks import StackLoop, sample_indices, sample_parts

SMALL_PLANE = 2**20
"""Among many planes, one of up to so many pixels is not worth splitting between cores."""


class Cleaner:
    """Denoises the pictures of one file. Making it samples the first stack, which decides their type."""

    def __init__(
        self, load: Callable[[], Denoiser], settings: Settings, file: ImageFile, form: Format
    ) -> None:
        if settings.dtype and not form.stores(settings.dtype):
            raise InputError(f"{form.name} cannot hold {settings.dtype}; write it as .tif")
        self._settings, self._denoiser, self._has_changed = settings, load(), False
        self._found: dict[int, list[Levels]] = {}
        self._places: Sequence[tuple[Stack[Any], Index]] = ()
        decoded: dict[int, Picture] = {}

        def read(index: int) -> Picture:
            picture = decoded.pop(index, None) or file.read(index)
            check_fits(picture, file.plane_count, form)
            return picture

        decoded[0] = first = read(0)
        self._arrangement = arrange(replace(file, read=read), first, settings.axes)
        self._notes = list(self._arrangement.notes)
        stack, index = self._arrangement.places[0]
        plane = stack.read(index)
        if plane is first:
            decoded[0] = first  # The loop asks for it again.
        self.depth = self._choose_depth(plane, _sampled(stack, index, plane), first, form)
        self._notes += filter(None, [self.depth.note(plane)])
        self.growth = max(self.depth.target(plane).itemsize // plane.pixels.dtype.itemsize, 1)
        """How many times as large as the file's planes the results are."""

    @property
    def channels(self) -> tuple[ChannelNoise, ...]:
        """They are complete once the pictures have been taken."""
        return by_channel((*self._places[number], parts) for number, parts in sorted(self._found.items()))

    @property
    def notes(self) -> list[str]:
        """They are complete once the pictures have been taken."""
        sigma, controls = self._settings.sigma, self._settings.controls
        if (
            self._has_changed or sigma == 0 or controls.strength * controls.luma < 0.5
        ):  # Little was asked for.
            return self._notes
        options = [f"--strength {MOST_STRENGTH}"] * (controls.strength < MOST_STRENGTH)
        options.append("a higher --sigma" if sigma else "--sigma with the level of its noise")
        advice = f"if it is noisy, try {' or '.join(options)}"
        return [*self._notes, f"nothing was removed, or next to nothing, as it looks clean; {advice}"]

    def pictures(
        self, workers: int, crowded: bool, progress: Progress, only: Sequence[int] = ()
    ) -> Iterator[Picture]:
        """The denoised planes in the file's order, or `only` those with these numbers.

        `crowded` says that other planes keep the cores busy.
        """
        places = [self._arrangement.places[number] for number in only] or self._arrangement.places
        self._places = places
        loop = StackLoop(
            Prepared(self._denoiser.runner, [], self._settings.sigma),
            self._settings.controls,
            self._settings.neighbours,
            workers,
            unsplit_pixels=SMALL_PLANE if crowded else 0,
            progress=WeightedProgress([1] * len(places), progress).update,
            dtype=self.depth.working_type,
            measured=self._note_levels,
            finish=self._finish,
        )
        pictures = self._arrangement.pictures(loop.run(places))
        return pictures if self.depth.dtype is None else map(retyped, pictures)

    def _choose_depth(
        self, plane: Plane, channels: Iterable[Sequence[Pixels]], first: Picture, form: Format
    ) -> depth.Depth:
        settings = self._settings
        if settings.dtype:
            is_stack = (first.metadata.format is TIFF and not first.inverted) or bool(first.metadata.place)
            is_measurement = is_stack and plane.colour in ("grey", "channels")
            ends = [
                end.reduce(p, axis=None) for parts in channels for p in parts for end in (np.fmin, np.fmax)
            ]
            return depth.requested(np.dtype(settings.dtype), plane, np.array(ends), is_measurement)

        def measure(samples: Sequence[Pixels]) -> float:
            return self._denoiser.prepare(samples, sigma=settings.sigma).noise

        if settings.controls.keep_everything or not depth.needs_floats(plane, channels, measure):
            return depth.Depth()
        if not form.stores("float32"):
            remedy = "write it as .tif"
        elif not stands_alone(first.metadata):
            remedy = "give all the files of its set --dtype float32"
        else:
            return depth.Depth(depth.FLOAT, only_from=plane.pixels.dtype)
        self._notes.append(f"its counts are so few that whole numbers lose much of the gain; {remedy}")
        return depth.Depth()

    def _note_levels(self, number: int, pixels: Pixels, noise: float) -> None:
        self._found.setdefault(number, []).append(Levels.of(pixels, noise))

    def _finish(self, noisy: Plane, clean: AnyPlane) -> AnyPlane:
        if not self._has_changed and is_changed(noisy.pixels, clean.pixels):
            self._has_changed = True
        return self.depth.finished(noisy, clean)


def _sampled(stack: Stack[Any], index: Index, plane: Plane) -> Iterator[Sequence[Pixels]]:
    """The samples of each channel and part, read as they are asked for. `plane` is the one at `index`."""
    for channel in range(stack.length("C")):
        yield from sample_parts(
            plane if at == index else stack.read(at) for at in sample_indices(stack, channel)
        )
