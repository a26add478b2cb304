"""An open file: its planes by position, and what each model finds in them."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from degrain.core.stack import Stack
from degrain.io import Picture, open_image
from degrain.pipeline.denoiser import Denoiser
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.regions import RegionCache
from degrain.pipeline.stacks import DECODED_MEMORY, overall_noise, sample_indices, sample_parts
from degrain.preview.display import Levels, find_levels


class Position(NamedTuple):
    channel: int = 0
    """Counted through all the stacks of the file."""
    time: int = 0
    plane: int = 0
    """Along depth, and any further axes that the stack has."""
    band: int = 0
    """One of the independent channels that some TIFFs keep in a single page."""


@dataclass(frozen=True)
class _Samples:
    pictures: list[Picture]
    levels: Levels


class Document:
    """Not thread-safe. Planes are decoded on demand, so a stack of any length opens at once."""

    def __init__(self, path: Path, sigma: float | None) -> None:
        self._resources = ExitStack()
        file = self._resources.enter_context(open_image(path))
        self._sigma = sigma
        self.format = file.format
        # The removed noise of these planes takes up to four times their own memory.
        kept = min(max(DECODED_MEMORY // file.plane_bytes, 2), 256)
        self._read = lru_cache(kept)(file.read)
        places = replace(file, read=self._read).places
        self._channels = list(dict.fromkeys((stack, stack.channel_of(index)) for stack, index in places))
        self._sampled = lru_cache(4)(self._sample)
        self._parts = lru_cache(8)(self._prepare)
        self.regions = lru_cache(kept)(self._start_regions)

    def close(self) -> None:
        self._resources.close()
        for cache in (self._read, self._sampled, self._parts, self.regions):
            cache.cache_clear()  # They refer to this object, so they would wait for the garbage collector.

    def nearest(self, wanted: Position) -> tuple[Position, Position]:
        """The position that exists nearest to a wanted one, and the length of each axis there."""
        channel = min(wanted.channel, len(self._channels) - 1)
        stack, _ = self._channels[channel]
        times, planes = stack.length("T"), math.prod(_plane_grid(stack))
        at = Position(channel, min(wanted.time, times - 1), min(wanted.plane, planes - 1))
        page = self._page(at)
        bands = page.pixels.shape[2] if page.colour == "channels" else 1
        sizes = Position(len(self._channels), times, planes, bands)
        return at._replace(band=min(wanted.band, bands - 1)), sizes

    def picture(self, at: Position) -> Picture:
        """A grey, RGB or CMYK picture."""
        return _band(self._page(at), at.band)

    def levels(self, at: Position) -> Levels:
        """One display range for a whole channel, so that its planes can be compared."""
        return self._sampled(at.channel, at.band).levels

    def noise(self, denoiser: Denoiser, at: Position) -> float:
        return overall_noise(self._parts(denoiser, at.channel, at.band))

    def _page(self, at: Position) -> Picture:
        stack, channel = self._channels[at.channel]
        named = {"C": channel, "T": at.time}
        steps = zip(stack.axes, np.unravel_index(at.plane, _plane_grid(stack)), strict=True)
        return stack.read(tuple(named.get(axis, int(step)) for axis, step in steps))

    def _sample(self, channel: int, band: int) -> _Samples:
        stack, number = self._channels[channel]
        samples = [_band(stack.read(index), band) for index in sample_indices(stack, number)]
        return _Samples(samples, find_levels(samples))

    def _prepare(self, denoiser: Denoiser, channel: int, band: int) -> list[Prepared]:
        parts = sample_parts(self._sampled(channel, band).pictures)
        return [denoiser.prepare(samples, sigma=self._sigma) for samples in parts]

    def _start_regions(self, denoiser: Denoiser, at: Position) -> RegionCache:
        return RegionCache(self.picture(at), self._parts(denoiser, at.channel, at.band))


def _plane_grid(stack: Stack[Picture]) -> list[int]:
    """The stack's shape at one channel and one time."""
    return [1 if axis in "CT" else stack.length(axis) for axis in stack.axes]


def _band(page: Picture, band: int) -> Picture:
    return replace(page, pixels=page.pixels[..., band], colour="grey") if page.colour == "channels" else page
