"""One plane as the page sees it: before, after, and the removed noise."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from degrain.core.pixels import exact_float, strips
from degrain.core.types import Floats, Pixels, Progress
from degrain.errors import InputError
from degrain.io import Metadata, Picture
from degrain.pipeline.denoiser import Denoiser
from degrain.pipeline.neighbours.reading import SEQUENCES
from degrain.pipeline.rounding import Dither
from degrain.pipeline.tiling import Box
from degrain.preview import display
from degrain.preview.choices import Choices
from degrain.preview.destination import FORMATS
from degrain.preview.document import Document

MOST_PIXELS = 64_000_000
"""In one answer: more than the largest screens hold."""
PIECE_PIXELS = 2_400_000
PIECE_MACS = 1.5e11
"""The page asks for results in pieces within these, so that slow models show progress too."""
NOISE_CONTRAST = 1 / 10
"""The RMS at which the removed noise is shown, as a share of the range from black to white."""
MOST_GAIN = 64
SCREEN_LEVELS = 255
COLOUR_NAMES = {"grey": "grey", "rgb": "RGB", "cmyk": "CMYK"}


@dataclass(frozen=True)
class Window:
    """A box of the upright picture, to be shown `step` times smaller."""

    box: Box
    step: int


class Scene:
    def __init__(
        self, document: Document, choices: Choices, denoiser: Callable[[], Denoiser], progress: Progress
    ) -> None:
        self._document, self._choices, self._controls = document, choices, choices.controls
        self._denoiser, self._progress = denoiser, progress
        self._place, self._axes = document.locate(choices.position)
        self._picture = picture = document.picture(self._place)
        self._whole = Box(0, 0, *picture.turned(picture.pixels).shape[:2])

        channel = self._place.channel
        self._stretch_key = str(channel.number + channel.band * channel.stack.length("C"))
        self._range_key = f"{self._stretch_key} {picture.pixels.dtype.kind}{picture.depth}"
        levels = document.levels(channel)
        self._by_hand = choices.ranges.get(self._range_key)
        self._stretched = choices.stretch.get(self._stretch_key, levels.needs_stretch)
        low, high = self._by_hand or (levels.stretched if self._stretched else levels.nominal)
        self._range = float(low), float(high)

    def describe(self) -> dict[str, Any]:
        picture, (_, _, height, width) = self._picture, self._whole
        kind = {"f": " float", "i": " signed"}.get(picture.pixels.dtype.kind, "")
        colour = COLOUR_NAMES[picture.colour] + ("" if picture.alpha is None else " with alpha")
        size = f"{width} \N{MULTIPLICATION SIGN} {height}"
        return {
            "width": width,
            "height": height,
            "facts": [size, f"{picture.depth}-bit{kind} {colour}", self._document.format.name],
            "axes": list(map(asdict, self._axes)),
            "hasChroma": picture.colour == "rgb",
            "hasNeighbours": any(axis in SEQUENCES for axis in self._place.channel.stack.axes),
            "range": self._range,
            "stretched": self._stretched and not self._by_hand,
            "stretchKey": self._stretch_key,
            "rangeKey": self._range_key,
        }

    def measure(self) -> dict[str, Any]:
        denoiser = self._denoiser()
        macs = max(model.card.macs_per_pixel for model in denoiser.models)
        return {
            "noise": self._noise(),
            "gain": self._gain(),
            "pieceSize": min(PIECE_PIXELS, PIECE_MACS // max(macs, 1)),
            "takesNeighbours": self._document.takes_neighbours(denoiser, self._place.channel),
        }

    def before(self, window: Window) -> bytes:
        return self._png(window, self._picture, self._shrunk(self._values(window), window), self._range)

    def after(self, window: Window) -> bytes:
        values, removed, box = self._values(window), self._removed(window), self._stored(window)
        if window.step == 1:
            clean = self._picture.turned(self._as_saved(values, removed, box))
        else:  # Shrinking comes before the controls, which are linear, so that they have less to do.
            values, removed = self._shrunk(values, window), self._shrunk(removed, window)
            clean = self._subtracted(values, removed, box, values.dtype)
        return self._png(window, self._picture, clean, self._range)

    def noise(self, window: Window) -> bytes:
        """What `after` takes away, amplified about mid-grey."""
        noise = self._shrunk(self._removed(window), window).transpose(2, 0, 1).copy()
        self._controls.apply(noise)
        picture = replace(self._picture, metadata=Metadata(), premultiplied=False)
        if picture.colour == "cmyk":
            picture, noise = replace(picture, colour="rgb"), -(noise[:3] + noise[3])
        reach = (self._range[1] - self._range[0]) / self._gain() / 2
        return self._png(window, picture, noise.transpose(1, 2, 0), (-reach, reach))

    def _noise(self) -> float:
        return self._document.noise(self._denoiser(), self._place.channel)

    def _gain(self) -> int:
        contrast = self._noise() / (self._range[1] - self._range[0])
        return max(round(NOISE_CONTRAST / max(contrast, NOISE_CONTRAST / MOST_GAIN)), 1)

    def _stored(self, window: Window) -> Box:
        box, step = window.box, window.step
        if box.overlap(self._whole) != box or not 1 <= step <= max(self._whole) * 2 or min(box[2:]) < 1:
            raise InputError("that region is not inside the picture")
        if box.height * box.width > MOST_PIXELS * step**2:
            raise InputError(f"a region may have at most {MOST_PIXELS // 10**6} megapixels")
        return display.stored_box(self._picture, box)

    def _shrunk(self, stored: Pixels, window: Window) -> Pixels:
        # Turned first, so that the squares lie on one grid however the picture is cut into windows.
        return display.shrunk(self._picture.turned(stored), window.step)

    def _values(self, window: Window) -> Pixels:
        return np.atleast_3d(self._picture.pixels)[self._stored(window).slices]

    def _removed(self, window: Window) -> Floats:
        box = self._stored(window)
        return self._document.removed(self._denoiser(), self._place, box, self._choices, self._progress)

    def _as_saved(self, values: Pixels, removed: Floats, box: Box) -> Pixels:
        """In the file's own units, but with the steps of the output's type."""
        picture, dtype, (low, high) = self._picture, self._choices.dtype or None, self._range
        if not dtype and (values.dtype.kind == "f" or high - low >= SCREEN_LEVELS):
            return self._subtracted(values, removed, box, values.dtype)  # A finer type would look the same.
        depth = self._document.depth(self._denoiser(), dtype, FORMATS.get(self._choices.format))
        clean = self._subtracted(values, removed, box, depth.working_type(picture))
        factor = depth.factor(picture)
        return clean if factor == 1 else np.rint(clean * factor) / factor

    def _subtracted(self, values: Pixels, removed: Floats, box: Box, dtype: np.dtype[Any]) -> Pixels:
        """Integers are rounded as they are in a save, which depends on where they are stored."""
        clean, dither = np.empty(values.shape, dtype), Dither.of(self._picture.pixels)
        for rows in strips(values):
            noise = removed[rows].transpose(2, 0, 1).astype(exact_float(values.dtype), order="C")
            self._controls.apply(noise)
            source, target = values[rows].transpose(2, 0, 1), clean[rows].transpose(2, 0, 1)
            dither.subtract(source, noise, target, box.top + rows.start, box.left)
        return clean

    def _png(self, window: Window, picture: Picture, values: Pixels, shown: display.Range) -> bytes:
        alpha = picture.alpha
        alpha = None if alpha is None else self._shrunk(alpha[self._stored(window).slices], window)
        return display.as_png(picture, values, shown, alpha)
