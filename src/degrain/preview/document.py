"""An open file: its planes by position, and what each model finds in them."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from degrain.batch.planes import planes_by_channel, sample_places
from degrain.batch.worker import MEMORY
from degrain.io import Picture, open_image
from degrain.pipeline import alpha
from degrain.pipeline.denoiser import Denoiser, Prepared
from degrain.preview.display import Levels, find_levels
from degrain.preview.removal import Removal


class Position(NamedTuple):
    channel: int = 0
    plane: int = 0
    band: int = 0
    """One of the independent channels that some TIFFs keep in a single page."""


@dataclass(frozen=True)
class _Channel:
    samples: list[Picture]
    levels: Levels


class Document:
    """Not thread-safe. Planes are decoded on demand, so a stack of any length opens at once."""

    def __init__(self, path: Path, sigma: float | None) -> None:
        self._resources = ExitStack()
        self._file = self._resources.enter_context(open_image(path))
        self._sigma = sigma
        self.format = self._file.format
        self._members = list(planes_by_channel(self._file).values())
        # The removed noise of these planes takes up to four times their own memory.
        kept = min(max(MEMORY // self._file.plane_bytes, 2), 256)
        self._read = lru_cache(kept)(self._file.read)
        self._channel = lru_cache(4)(self._sample_channel)
        self._parts = lru_cache(8)(self._prepare)
        self.removal = lru_cache(kept)(self._start_removal)

    def close(self) -> None:
        self._resources.close()
        for cache in (self._read, self._channel, self._parts, self.removal):
            cache.cache_clear()  # They refer to this object, so they would wait for the garbage collector.

    def nearest(self, wanted: Position) -> tuple[Position, Position]:
        """The position that exists nearest to a wanted one, and the length of each axis there."""
        channel = min(wanted.channel, len(self._members) - 1)
        planes = self._members[channel]
        plane = min(wanted.plane, len(planes) - 1)
        page = self._read(planes[plane])
        bands = page.pixels.shape[2] if page.colour == "channels" else 1
        sizes = Position(len(self._members), len(planes), bands)
        return Position(channel, plane, min(wanted.band, bands - 1)), sizes

    def picture(self, at: Position) -> Picture:
        """A grey, RGB or CMYK picture."""
        page = self._read(self._members[at.channel][at.plane])
        if page.colour != "channels":
            return page
        return replace(page, pixels=page.pixels[..., at.band], colour="grey")

    def levels(self, at: Position) -> Levels:
        """One display range for a whole channel, so that its planes can be compared."""
        return self._channel(at.channel, at.band).levels

    def noise(self, denoiser: Denoiser, at: Position) -> list[float]:
        return [part.noise for part in self._parts(denoiser, at.channel, at.band)]

    def _sample_channel(self, channel: int, band: int) -> _Channel:
        planes = sample_places(self._file, self._members[channel], MEMORY)
        samples = [self.picture(Position(channel, plane, band)) for plane in planes]
        return _Channel(samples, find_levels(samples))

    def _prepare(self, denoiser: Denoiser, channel: int, band: int) -> list[Prepared]:
        by_part = zip(*(picture.planes for picture in self._channel(channel, band).samples), strict=True)
        return [denoiser.prepare(planes, sigma=self._sigma) for planes in by_part]

    def _start_removal(self, denoiser: Denoiser, at: Position) -> Removal:
        picture = self.picture(at)
        noisy = replace(picture, pixels=alpha.continued(picture.pixels, picture.alpha))
        return Removal(self._parts(denoiser, at.channel, at.band), noisy.planes)
