"""One plane as the page sees it: before, after, and the removed noise."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from degrain.core.pixels import exact_float, strips
from degrain.core.types import Pixels
from degrain.errors import InputError
from degrain.io import Metadata
from degrain.pipeline.controls import Controls
from degrain.pipeline.denoiser import Denoiser
from degrain.pipeline.rounding import Dither
from degrain.pipeline.tiling import Box
from degrain.preview import display
from degrain.preview.document import Document, Position

MOST_PIXELS = 64_000_000
"""In one answer: more than the largest screens hold."""
PIECE_PIXELS = 2_400_000
PIECE_MACS = 1.5e11
"""The page asks for results in pieces within these, so that slow models show progress too."""
NOISE_CONTRAST = 1 / 10
"""The RMS at which the removed noise is shown, as a share of the range from black to white."""
MOST_GAIN = 64
COLOUR_NAMES = {"grey": "grey", "rgb": "RGB", "cmyk": "CMYK"}


@dataclass(frozen=True)
class Window:
    """A box of the upright picture, to be shown `step` times smaller."""

    box: Box
    step: int


class Scene:
    def __init__(self, document: Document, wanted: Position, stretch: bool) -> None:
        self._document = document
        self._position, self._sizes = document.nearest(wanted)
        self._picture = document.picture(self._position)
        self._levels = document.levels(self._position)
        self._range = self._levels.stretched if stretch else self._levels.nominal
        self._whole = Box(0, 0, *self._picture.turned(self._picture.pixels).shape[:2])

    def describe(self) -> dict[str, Any]:
        picture, (_, _, height, width) = self._picture, self._whole
        kind = {"f": " float", "i": " signed"}.get(picture.pixels.dtype.kind, "")
        colour = COLOUR_NAMES[picture.colour] + ("" if picture.alpha is None else " with alpha")
        size = f"{width} \N{MULTIPLICATION SIGN} {height}"
        return {
            "width": width,
            "height": height,
            "facts": [size, f"{picture.depth}-bit{kind} {colour}", self._document.format.name],
            "axes": self._sizes._asdict(),
            "hasChroma": picture.colour == "rgb",
            "needsStretch": self._levels.needs_stretch,
        }

    def measure(self, denoiser: Denoiser) -> dict[str, Any]:
        macs = max(model.card.macs_per_pixel for model in denoiser.models)
        return {
            "noise": self._document.noise(denoiser, self._position),
            "gain": self._gain(denoiser),
            "range": self._range,
            "pieceSize": min(PIECE_PIXELS, PIECE_MACS // max(macs, 1)),
        }

    def before(self, window: Window) -> bytes:
        return display.as_png(self._picture, self._values(window), self._range, self._alpha(window))

    def after(self, window: Window, denoiser: Denoiser, controls: Controls) -> bytes:
        values, removed = self._values(window), self._removed(window, denoiser)
        clean = np.empty(values.shape, values.dtype)
        dither, (top, left, *_) = Dither.of(self._picture.pixels), self._stored(window)
        for rows in strips(values):
            noise = removed[rows].transpose(2, 0, 1).astype(exact_float(values.dtype), order="C")
            controls.apply(noise)
            source, target = values[rows].transpose(2, 0, 1), clean[rows].transpose(2, 0, 1)
            dither.subtract(source, noise, target, top + rows.start, left)
        return display.as_png(self._picture, clean, self._range, self._alpha(window))

    def noise(self, window: Window, denoiser: Denoiser, controls: Controls) -> bytes:
        """What `after` takes away, amplified about mid-grey."""
        noise = self._removed(window, denoiser).transpose(2, 0, 1).copy()
        controls.apply(noise)
        picture = replace(
            self._picture,
            metadata=Metadata(orientation=self._picture.metadata.orientation),
            premultiplied=False,
        )
        if picture.colour == "cmyk":
            picture, noise = replace(picture, colour="rgb"), -(noise[:3] + noise[3])
        reach = (self._range[1] - self._range[0]) / self._gain(denoiser) / 2
        return display.as_png(picture, noise.transpose(1, 2, 0), (-reach, reach), self._alpha(window))

    def _gain(self, denoiser: Denoiser) -> int:
        contrast = self._document.noise(denoiser, self._position) / (self._range[1] - self._range[0])
        return max(round(NOISE_CONTRAST / max(contrast, NOISE_CONTRAST / MOST_GAIN)), 1)

    def _stored(self, window: Window) -> Box:
        box, step = window.box, window.step
        if box.overlap(self._whole) != box or not 1 <= step <= max(self._whole) * 2 or min(box[2:]) < 1:
            raise InputError("that region is not inside the picture")
        if box.height * box.width > MOST_PIXELS * step**2:
            raise InputError(f"a region may have at most {MOST_PIXELS // 10**6} megapixels")
        return display.stored_box(self._picture, box)

    def _values(self, window: Window) -> Pixels:
        return display.shrunk(np.atleast_3d(self._picture.pixels)[self._stored(window).slices], window.step)

    def _alpha(self, window: Window) -> Pixels | None:
        alpha = self._picture.alpha
        return None if alpha is None else display.shrunk(alpha[self._stored(window).slices], window.step)

    def _removed(self, window: Window, denoiser: Denoiser) -> Pixels:
        # Shrinking comes before the controls, which are linear, so that they have fewer pixels to work on.
        box = self._stored(window)
        return display.shrunk(self._document.regions(denoiser, self._position).removed(box), window.step)
