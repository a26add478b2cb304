"""A layer that stands in for its source, with the plane in view denoised."""

from functools import partial
from typing import NamedTuple

import numpy as np
from napari import Viewer
from napari.layers import Image

from degrain.core.stack import Index
from degrain.core.types import Pixels
from degrain.errors import InputError
from degrain.napari.jobs import Job
from degrain.napari.layers import Look, index_in_view, levels_of, put_over
from degrain.napari.patched import Patched
from degrain.napari.work import Part, PartDenoiser, Settings, float_type
from degrain.pipeline.tiling import Box

DRAFT_SIDE = 768
"""Of the middle of the view, which comes first where a whole plane takes a while."""
WHOLE_PIXELS = 32_000_000
VIEW_SIDE = 4096
"""Of a plane larger than WHOLE_PIXELS, only what is in view is denoised, up to this side."""
KEPT_BYTES = 256 * 2**20
KEPT_PLANES = 32
NOTHING = Box(0, 0, 0, 0)
SHARED = (
    *("contrast_limits_range", "contrast_limits", "colormap", "gamma", "opacity", "blending"),
    *("auto_contrast", "interpolation2d", "interpolation3d", "rendering", "projection_mode"),
    *("locked_data_level", "scale", "translate", "rotate", "shear", "affine", "units", "axis_labels"),
)
"""A change to one of these on either layer is made on both."""


class Piece(NamedTuple):
    part: Part
    settings: Settings
    pixels: Pixels

    def lies_in(self, level: int, index: Index) -> bool:
        return (self.part.level, self.part.index) == (level, index)


class Preview:
    def __init__(self, viewer: Viewer, source: Image) -> None:
        self._viewer, self.source = viewer, source
        self._data, self._levels, self._was_visible = source.data, levels_of(source), source.visible
        self._denoise = PartDenoiser(self._levels)
        self._pieces: list[Piece] = []
        self._job: Job[Pixels] | None = None
        self._asked: tuple[Part, Settings] | None = None
        self._is_sharing = False

        dtype = np.dtype(source.dtype) if source.rgb else float_type(source.dtype)  # It holds either result.
        self._patched = [Patched(level, dtype, source.dask_optimized_slicing) for level in self._levels]
        self.layer = Look(source).layer(self._patched, "preview")
        selected = list(viewer.layers.selection)
        put_over(viewer.layers, source, self.layer)
        viewer.layers.selection = selected
        self._links = [
            (getattr(changed.events, name), partial(self._share, changed, other, name))
            for changed, other in ((source, self.layer), (self.layer, source))
            for name in (*SHARED, "visible")
        ]
        for event, share in self._links:
            event.connect(share)

    def fits(self, source: Image | None) -> bool:
        return self.source.data is self._data and source is self.source

    def close(self) -> None:
        self._stop()
        for event, share in self._links:
            event.disconnect(share)
        self._links.clear()
        if self.layer in self._viewer.layers:
            self._viewer.layers.remove(self.layer)
        if self._was_visible and self.source in self._viewer.layers:
            self.source.visible = True

    def forget(self) -> None:
        """Show the source's own pixels."""
        self._stop()
        self._show([])

    def update(self, settings: Settings) -> str:
        """Take a step towards showing the plane in view, without waiting. It says how far that is."""
        try:
            level, index = self.layer.data_level, index_in_view(self.layer, self._viewer.dims, settings.axes)
        except InputError:
            self.forget()
            raise
        current = [piece for piece in self._pieces if piece.settings == settings]
        others = [piece for piece in current if not piece.lies_in(level, index)]
        known = next((piece.part.box for piece in current if piece.lies_in(level, index)), NOTHING)
        plane = settings.plane_of(self._levels[level])
        corners = self.layer.corner_pixels[:, [settings.axes.index(letter) for letter in "YX"]]
        if (box := _next_box(known, corners, plane)) is None:
            self._stop()
            return "Previewing this plane." if known == plane else "Previewing a part of this plane."

        # What other settings made stays until now, so that the picture does not blink.
        part = Part(level, index, box)
        if (pixels := self._poll(part, settings)) is not None:
            room = max(min(KEPT_BYTES // pixels.nbytes, KEPT_PLANES), 1)
            self._show([*others, Piece(part, settings, pixels)][-room:])
        return "Denoising this plane\N{HORIZONTAL ELLIPSIS}"

    def _poll(self, part: Part, settings: Settings) -> Pixels | None:
        """One job runs at a time, however fast a slider moves. One that failed is not tried again."""
        if self._asked != (part, settings):
            self._stop()
            if self._job is None or self._job.future.done():
                self._job = Job(partial(self._denoise, part, settings))
                self._asked = part, settings
        elif self._job and self._job.future.done():
            if error := self._job.future.exception():
                self._show([])
                raise error.with_traceback(None)
            return self._job.future.result()
        return None

    def _stop(self) -> None:
        self._asked = None
        if self._job:
            self._job.cancelled.set()

    def _show(self, pieces: list[Piece]) -> None:
        if not (pieces or self._pieces):
            return
        self._pieces = pieces
        for level, patched in enumerate(self._patched):
            patched.patches = [
                (part.ranges(settings.axes, patched.shape), pixels)
                for part, settings, pixels in pieces
                if part.level == level
            ]
        self.layer.refresh(extent=False)

    def _share(self, changed: Image, other: Image, name: str, event: object) -> None:
        """Visibility is the opposite, so that either layer's eye switches between before and after."""
        if self._is_sharing or changed.ndim != other.ndim:
            return
        self._is_sharing = True
        try:
            setattr(other, name, not changed.visible if name == "visible" else getattr(changed, name))
        finally:
            self._is_sharing = False


def _next_box(known: Box, corners: Pixels, plane: Box) -> Box | None:
    draft = _around(corners, plane, DRAFT_SIDE)
    final = plane if _area(plane) <= WHOLE_PIXELS else _around(corners, plane, VIEW_SIDE)
    if known.overlap(final) == final:
        return None
    is_drafted = known != NOTHING if final == plane else known.overlap(draft) == draft
    return final if is_drafted or _area(final) <= 2 * DRAFT_SIDE**2 else draft


def _area(box: Box) -> int:
    return box.height * box.width


def _around(corners: Pixels, plane: Box, most: int) -> Box:
    """The middle of the view, with sides from DRAFT_SIDE, which is enough to measure noise, up to `most`."""
    sides = np.minimum(np.clip(corners[1] + 1 - corners[0], DRAFT_SIDE, most), plane[2:])
    origin = np.clip((corners.sum(axis=0) + 1 - sides) // 2, 0, plane[2:] - sides)
    return Box(*origin.tolist(), *sides.tolist())
