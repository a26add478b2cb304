"""The one loop over the planes of stacks, for arrays and files alike."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np

from degrain.core.stack import AnyPlane, Index, Plane, Stack
from degrain.core.threads import map_in_order
from degrain.core.types import Pixels
from degrain.pipeline import alpha, masks
from degrain.pipeline.controls import Controls
from degrain.pipeline.prepared import Prepared

STACK_SAMPLES = 9
"""How many planes, spread through a channel, are measured to report its noise."""
DECODED_MEMORY = 256 * 2**20
"""The bytes of decoded input that are held at once: three 24-megapixel photos. A larger plane runs alone."""

Summary = TypeVar("Summary")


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
    return math.hypot(*(channel.noise for channel in channels)) / math.sqrt(len(channels) or 1)


class ChannelReader(Generic[Summary]):
    """Reads planes, each with what `summarise` made of its channel's samples when the first was read."""

    def __init__(self, summarise: Callable[[Sequence[Pixels]], Summary]) -> None:
        self._summarise = summarise
        self.channels: dict[tuple[Stack[Any], int], list[Summary]] = {}
        """For each stack and channel met so far, a summary of each part."""

    def read(self, stack: Stack[AnyPlane], index: Index) -> tuple[AnyPlane, list[Summary]]:
        """A plane, and a summary for each of its parts."""
        plane, key = stack.read(index), (stack, stack.channel_of(index))
        if key not in self.channels:
            samples = (plane if other == index else stack.read(other) for other in sample_indices(*key))
            self.channels[key] = list(map(self._summarise, sample_parts(samples)))
        return plane, self.channels[key]


@dataclass(frozen=True)
class StackLoop:
    prepare: Callable[[Sequence[Pixels]], Prepared]
    controls: Controls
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
    finish: Callable[[Any, Any], Any] = lambda noisy, clean: clean
    """Takes a plane and its result, on that plane's thread, and gives what is yielded."""

    def run(
        self, places: Iterable[tuple[Stack[AnyPlane], Index]], reader: ChannelReader[Prepared] | None = None
    ) -> Iterator[AnyPlane]:
        """The denoised planes, in the order given. They are read on the caller's thread, a few ahead."""
        reader = reader or ChannelReader(self.prepare)

        def task(number: int, place: tuple[Stack[AnyPlane], Index]) -> Callable[[], AnyPlane]:
            """It alone holds the input, whose memory is then free by the time that an encoder needs some."""
            return partial(self._denoise, number, place[1], *reader.read(*place))

        return map_in_order(lambda job: job(), map(task, count(), places), self.workers)

    def _denoise(self, number: int, index: Index, plane: AnyPlane, parts: list[Prepared]) -> AnyPlane:
        result = self.target(index) if self.target else np.empty(plane.pixels.shape, self.dtype(plane))
        with masks.filling(result, plane) as pixels:
            self._denoise_into(pixels, number, plane, parts)
        return self.finish(plane, replace(plane, pixels=result))

    def _denoise_into(self, pixels: Pixels, number: int, plane: Plane, parts: list[Prepared]) -> None:
        noisy, clean = alpha.continued(masks.with_gaps(plane)), replace(plane, pixels=pixels)
        threads = 1 if math.prod(pixels.shape[:2]) <= self.unsplit_pixels else None

        def report(done: int, share: float) -> None:
            self.progress(number, (done + share) / len(parts))

        for done, (part, source, out) in enumerate(zip(parts, noisy.parts, clean.parts, strict=True)):
            part.denoise_into(source, out, self.controls, partial(report, done), threads)
        if plane.bits:
            np.minimum(pixels, plane.white, out=pixels)
        alpha.restore(pixels, plane)
