"""The one loop over the planes of stacks, for arrays and files alike."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from degrain.core.stack import AnyPlane, Index, Plane, Stack
from degrain.core.threads import map_in_order
from degrain.core.types import Pixels
from degrain.noise import combined_level
from degrain.pipeline import alpha, masks
from degrain.pipeline.controls import Controls
from degrain.pipeline.neighbours.reading import NeighbourReader
from degrain.pipeline.prepared import Prepared

STACK_SAMPLES = 9
"""How many planes, spread through a channel, stand for it where not all can be read."""
DECODED_MEMORY = 256 * 2**20
"""The bytes of decoded input that are held at once: three 24-megapixel photos. A larger plane runs alone."""
MERGING_SHARE = 0.375
"""Of the time for a plane that has neighbours."""


def sample_indices(stack: Stack[Any], channel: int) -> list[Index]:
    """The planes that stand for a channel. A file's are fewer where they would fill the memory."""
    # Channels that alternate are in use together, so they share it.
    alternate = math.prod(stack.shape[: max(stack.axes.find("C"), 0)]) > 1
    fitting = DECODED_MEMORY // max(stack.plane_bytes * (stack.length("C") if alternate else 1), 1)
    return stack.samples(channel, min(max(fitting, 3), STACK_SAMPLES))


def sample_parts(samples: Iterable[Plane]) -> list[Sequence[Pixels]]:
    """For each part that is denoised apart, that part of every sample."""
    return list(zip(*(masks.with_gaps(sample).parts for sample in samples), strict=True))


def overall_noise(channels: Sequence[Prepared]) -> float:
    """The RMS over several channels or parts."""
    return combined_level([channel.noise for channel in channels])


def neighbour_parts(plane: Plane, neighbours: Iterable[Plane]) -> list[Sequence[Pixels]]:
    """For each of a plane's parts, that part of every neighbour of its kind."""
    kind = plane.colour, plane.pixels.shape
    alike = [other for other in neighbours if (other.colour, other.pixels.shape) == kind]
    return sample_parts(alike) or [() for _ in plane.parts]


@dataclass(frozen=True)
class StackLoop:
    """A plane's result depends on it and its neighbours alone, so `run` may be given any of the planes."""

    prepared: Prepared
    controls: Controls
    neighbours: bool = True
    workers: int = 1
    """How many planes are denoised side by side."""
    unsplit_pixels: float = 0
    """A plane up to this size runs on one thread. The tiles of a larger one go to all of the denoiser's."""
    progress: Callable[[int, float], None] = lambda number, share: None
    """Takes a plane's number in the order of work and its finished share, on that plane's thread."""
    target: Callable[[Index], Pixels] | None = None
    """Gives the memory for a plane's result, where the caller has some."""
    dtype: Callable[[Plane], np.dtype[Any]] = lambda plane: plane.pixels.dtype
    """Otherwise gives its type. The units stay the same, and alpha is left as it is."""
    measured: Callable[[int, Pixels, float], None] | None = None
    """Takes a plane's number, and each of its parts in turn with its noise, on that plane's thread."""
    finish: Callable[[Any, Any], Any] = lambda noisy, clean: clean
    """Takes a plane and its result, on that plane's thread, and gives what is yielded."""

    def run(self, places: Iterable[tuple[Stack[AnyPlane], Index]]) -> Iterator[AnyPlane]:
        """The denoised planes, in the order given. They are read on the caller's thread, a few ahead."""
        reader = NeighbourReader()
        is_alone = self.controls.keep_everything or not (self.neighbours and self.prepared.takes_neighbours)

        def task(number: int, place: tuple[Stack[AnyPlane], Index]) -> Callable[[], AnyPlane]:
            """It alone holds a photo, whose memory is then free by the time that an encoder needs some."""
            stack, index = place
            plane, neighbours = (stack.read(index), []) if is_alone else reader.read(stack, index)
            return partial(self._denoise, number, index, plane, neighbours)

        return map_in_order(lambda job: job(), map(task, count(), places), self.workers)

    def _denoise(self, number: int, index: Index, plane: AnyPlane, neighbours: Sequence[Plane]) -> AnyPlane:
        result = self.target(index) if self.target else np.empty(plane.pixels.shape, self.dtype(plane))
        with masks.filling(result, plane) as pixels:
            self._denoise_into(pixels, number, plane, neighbours)
        return self.finish(plane, replace(plane, pixels=result))

    def _denoise_into(self, pixels: Pixels, number: int, plane: Plane, neighbours: Sequence[Plane]) -> None:
        noisy, clean = alpha.continued(masks.with_gaps(plane)), replace(plane, pixels=pixels)
        threads = 1 if math.prod(pixels.shape[:2]) <= self.unsplit_pixels else None
        prepared, is_kept = self.prepared, self.controls.keep_everything
        parts = list(zip(noisy.parts, neighbour_parts(plane, neighbours), clean.parts, strict=True))
        merging = MERGING_SHARE if neighbours else 0

        def report(done: float, weight: float, share: float) -> None:
            self.progress(number, (done + weight * share) / len(parts))

        for part, (source, others, out) in enumerate(parts):
            calibration = prepared.calibrate(source) if self.measured or not is_kept else None
            if self.measured:
                self.measured(number, source, prepared.noise_of(source, calibration))
            if is_kept:
                calibration = None
            calibration = prepared.merged(
                source, calibration, others, partial(report, part, merging), threads
            )
            progress = partial(report, part + merging, 1 - merging)
            prepared.denoise_into(source, calibration, out, self.controls, progress, threads)
        if plane.bits:
            np.minimum(pixels, plane.white, out=pixels)
        alpha.restore(pixels, plane)
