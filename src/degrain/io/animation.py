"""Animations store each frame as a patch on the one before. They are read as whole frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from degrain.errors import FileError
from degrain.io.picture import Frame, ImageFile, Metadata, Picture, Series, checked_size


@dataclass(frozen=True)
class Patch:
    decode: Callable[[], Picture]
    frame: Frame
    top: int
    left: int
    height: int
    width: int
    blends: bool
    """It is laid over the canvas by its alpha, rather than replacing that part."""
    afterwards: Literal["keep", "clear", "restore"]
    """What becomes of its part of the canvas before the next frame."""


def open_animation(
    patches: Sequence[Patch],
    size: tuple[int, int],
    has_alpha: bool,
    metadata: Metadata,
    sample_bytes: int = 1,
) -> ImageFile:
    assert metadata.format
    if not patches or any(p.top + p.height > size[0] or p.left + p.width > size[1] for p in patches):
        raise FileError("the animation is damaged")
    count = len(patches)
    series = Series(list(range(count)), "T", (count,)) if count > 1 else Series()
    player = _Player(patches, size, has_alpha, metadata)
    return ImageFile(metadata.format, player.read, checked_size(*size, 4 * sample_bytes), [series])


class _Player:
    """Keeps its canvas, so that reading in order decodes each patch once."""

    def __init__(
        self, patches: Sequence[Patch], size: tuple[int, int], has_alpha: bool, metadata: Metadata
    ) -> None:
        self._patches, self._size, self._metadata = patches, size, metadata
        self._canvas: NDArray[Any] | None = None
        self._next = 0
        self._keys = [0]
        """The frames from which playing can start."""
        self._has_alpha, bare = has_alpha, True
        for index, patch in enumerate(patches):
            covers = (patch.height, patch.width) == size
            if covers and not patch.blends and patch.afterwards != "restore":
                self._keys.append(index)
            self._has_alpha |= bare and not covers  # The empty canvas shows.
            bare = {"keep": bare and not covers, "clear": True, "restore": bare}[patch.afterwards]

    def read(self, index: int) -> Picture:
        key = max(key for key in self._keys if key <= index)
        if not key <= self._next <= index:
            self._canvas, self._next = None, key
        while self._next <= index:
            shown = self._draw(self._patches[self._next])
            self._next += 1
        return Picture.from_samples(
            shown if self._has_alpha else shown[..., :-1],
            "grey" if shown.shape[2] == 2 else "rgb",
            replace(self._metadata, frame=self._patches[index].frame),
        )

    def _draw(self, patch: Patch) -> NDArray[Any]:
        picture = patch.decode()
        opaque = np.full(picture.pixels.shape[:2], picture.white, picture.pixels.dtype)
        new = np.dstack([picture.pixels, opaque if picture.alpha is None else picture.alpha])
        if self._canvas is None:
            self._canvas = np.zeros((*self._size, new.shape[2]), new.dtype)
        box = np.s_[patch.top : patch.top + patch.height, patch.left : patch.left + patch.width]
        shown = self._canvas.copy()
        shown[box] = _over(new, shown[box]) if patch.blends and picture.alpha is not None else new
        if patch.afterwards != "restore":
            self._canvas[box] = shown[box] if patch.afterwards == "keep" else 0
        return shown


def _over(above: NDArray[Any], below: NDArray[Any]) -> NDArray[Any]:
    white = np.float32(np.iinfo(above.dtype).max)
    upper = above[..., -1:] / white
    lower = below[..., -1:] / white * (1 - upper)
    colours = (above[..., :-1] * upper + below[..., :-1] * lower) / np.maximum(upper + lower, 1e-12)
    return np.rint(np.dstack([colours, (upper + lower) * white])).astype(above.dtype)
