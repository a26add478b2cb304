"""An open file: its planes by place, and what each model finds in them."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from degrain.batch.depth import Depth
from degrain.batch.jobs import Settings
from degrain.batch.planes import Cleaner
from degrain.core.stack import Index, Stack
from degrain.core.types import Floats, Progress
from degrain.errors import InputError, MissingExtraError
from degrain.io import Picture, open_image
from degrain.io.formats import TIFF, Format
from degrain.pipeline.denoiser import Denoiser
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.regions import RegionCache
from degrain.pipeline.stacks import DECODED_MEMORY, overall_noise, sample_indices, sample_parts
from degrain.pipeline.tiling import Box
from degrain.preview.axes import BAND, SERIES, Axis, band_axis, series_axis, stack_axis
from degrain.preview.choices import Choices
from degrain.preview.display import Levels, find_levels


class OutdatedError(Exception):
    """The page has moved on to another file, plane or model."""


class Channel(NamedTuple):
    stack: Stack[Picture]
    number: int
    band: int


class Place(NamedTuple):
    channel: Channel
    at: Index


@dataclass(frozen=True)
class _Samples:
    pictures: list[Picture]
    levels: Levels


class Document:
    """Planes are decoded on demand, so a stack of any length opens at once.

    It is thread-safe, and a network that is running never keeps the original pixels waiting.
    """

    def __init__(self, path: Path, sigma: float | None) -> None:
        self._resources = ExitStack()
        file = self._resources.enter_context(open_image(path))
        self._sigma, self._closed = sigma, False
        self._reading, self._denoising = threading.RLock(), threading.Lock()
        self.format = file.format
        kept = min(max(DECODED_MEMORY // file.plane_bytes, 2), 256)
        self._decoded = lru_cache(kept)(file.read)
        self._file = replace(file, read=self._read)
        self._stacks = list(dict.fromkeys(stack for stack, _ in self._file.places))
        self._sampled = lru_cache(4)(self._sample)
        self._parts = lru_cache(8)(self._prepare)
        self._depths = lru_cache(4)(self._choose_depth)
        # Each holds floats of its plane: the noise at two strengths, and the mean with its neighbours.
        self._regions = lru_cache(max(kept // 4, 2))(self._start_regions)

    def close(self) -> None:
        with self._reading:
            self._closed = True
            self._resources.close()
        for cache in (self._decoded, self._sampled, self._parts, self._depths, self._regions):
            cache.cache_clear()  # They refer to this object, so they would wait for the garbage collector.

    def locate(self, position: Mapping[str, int]) -> tuple[Place, list[Axis]]:
        """The plane nearest to a position, and the axes that lead on from it."""

        def nearest(key: str, length: int) -> int:
            return min(position.get(key, 0), length - 1)

        stack = self._stacks[series := nearest(SERIES, len(self._stacks))]
        index = tuple(map(nearest, stack.axes, stack.shape))
        page = stack.read(index)
        bands = page.pixels.shape[2] if page.colour == "channels" else 1
        axes = [
            series_axis(self._stacks, series, page),
            *(stack_axis(stack, letter, at, page) for letter, at in zip(stack.axes, index, strict=True)),
            band_axis(stack, bands, band := nearest(BAND, bands)),
        ]
        return Place(Channel(stack, stack.channel_of(index), band), index), [a for a in axes if a.length > 1]

    def picture(self, place: Place) -> Picture:
        """A grey, RGB or CMYK picture."""
        return _band(place.channel.stack.read(place.at), place.channel.band)

    def levels(self, channel: Channel) -> Levels:
        """One display range for a whole channel, so that its planes can be compared."""
        with self._reading:
            return self._sampled(channel).levels

    def noise(self, denoiser: Denoiser, channel: Channel) -> float:
        with self._denoising:
            return overall_noise(self._parts(denoiser, channel))

    def takes_neighbours(self, denoiser: Denoiser, channel: Channel) -> bool:
        with self._denoising:
            return self._parts(denoiser, channel)[0].takes_neighbours

    def removed(
        self, denoiser: Denoiser, place: Place, box: Box, choices: Choices, progress: Progress
    ) -> Floats:
        with self._denoising:
            return self._regions(denoiser, place, choices.neighbours).removed(box, progress, choices.strength)

    def depth(self, denoiser: Denoiser, dtype: str | None, form: Format | None) -> Depth:
        """The type in which a save stores the results."""
        with self._denoising:
            return self._depths(denoiser, dtype, form or self.format.output)

    def _read(self, index: int) -> Picture:
        with self._reading:
            if self._closed:
                raise OutdatedError
            return self._decoded(index)

    def _sample(self, channel: Channel) -> _Samples:
        pages = [channel.stack.read(index) for index in sample_indices(channel.stack, channel.number)]
        samples = [_band(page, channel.band) for page in pages]
        return _Samples(
            samples, find_levels(samples, "C" in channel.stack.axes or pages[0].colour == "channels")
        )

    def _prepare(self, denoiser: Denoiser, channel: Channel) -> list[Prepared]:
        parts = sample_parts(self._sampled(channel).pictures)
        return [denoiser.prepare(samples, sigma=self._sigma) for samples in parts]

    def _choose_depth(self, denoiser: Denoiser, dtype: str | None, form: Format) -> Depth:
        settings = Settings(sigma=self._sigma, dtype=dtype)
        try:
            return Cleaner(lambda: denoiser, settings, self._file, TIFF if dtype else form).depth
        except (InputError, MissingExtraError):  # The format cannot hold the file, as a save will say.
            return Depth()

    def _start_regions(self, denoiser: Denoiser, place: Place, neighbours: bool) -> RegionCache:
        stack = replace(place.channel.stack, read=lambda at: self.picture(place._replace(at=at)))
        return RegionCache.of(stack, place.at, self._parts(denoiser, place.channel), neighbours)


def _band(page: Picture, band: int) -> Picture:
    return replace(page, pixels=page.pixels[..., band], colour="grey") if page.colour == "channels" else page
