"""The stacks of microscopes' and telescopes' files, in one form that all of their readers give."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from degrain.core.stack import Index
from degrain.core.types import Pixels
from degrain.errors import FileError
from degrain.io.picture import ImageFile, Metadata, Picture, Series, checked_size, damaged

Steps = Mapping[str, int]
"""A number for each axis that runs across planes."""
PLANE_COUNT_LIMIT = 10_000_000
"""Each plane costs a few hundred bytes to keep track of, and a header alone can promise any number."""
OTHER_AXES = "IJKLMNOPQR"
"""The letters for axes that are not time, depth or channels."""


@dataclass(frozen=True, eq=False)
class Scene:
    """Planes of one size and type, on a full grid."""

    name: str
    sizes: Steps
    """With the axis that runs fastest last."""
    plane_shape: tuple[int, ...]
    """Height and width, and 3 if it is RGB."""
    dtype: np.dtype[Any]
    read: Callable[[Steps], Pixels]
    _: KW_ONLY
    pixel_size: Mapping[str, float | None] = field(default_factory=dict)
    """Micrometres a step along X, Y and Z. Where a file has no size, it may say 0."""
    position: Mapping[str, float] = field(default_factory=dict)
    """Micrometres along the same axes."""
    seconds: float | None = None
    """From one time point to the next."""
    channel_names: Sequence[str] = ()
    channel_colours: Sequence[Sequence[int]] = ()
    """Red, green and blue, from 0 to 255."""
    no_data: float | None = None
    remark: str = ""
    """What a user must know to read it, and the output's format has no field for."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @property
    def known_pixel_size(self) -> dict[str, float]:
        return {
            axis: float(size) for axis, size in self.pixel_size.items() if size and 1e-9 < size < math.inf
        }

    def plane(self, index: Index) -> Pixels:
        pixels = self.read(dict(zip(self.sizes, index, strict=True)))
        if pixels.size != math.prod(self.plane_shape):
            raise damaged()
        return np.ascontiguousarray(pixels.reshape(self.plane_shape), self.dtype.newbyteorder("="))

    def apart(self) -> Iterator["Scene"]:
        """A scene for each step along the axes other than T, Z and C, whose names are words."""
        outer = {axis: size for axis, size in self.sizes.items() if axis not in ("T", "Z", "C")}
        inner = {axis: size for axis, size in self.sizes.items() if axis not in outer}
        for index in np.ndindex(*outer.values()):
            fixed = dict(zip(outer, index, strict=True))
            words = [f"{axis} {step + 1}" for axis, step in fixed.items() if outer[axis] > 1]
            name = ", ".join(filter(None, [self.name, *words]))
            yield replace(self, name=name, sizes=inner, read=_with_fixed(self.read, fixed))


class Place(NamedTuple):
    """Where a picture lies in its file."""

    scene: Scene
    at: Index


def open_scenes(scenes: Sequence[Scene], metadata: Metadata) -> ImageFile:
    """A file whose planes are those of each scene in turn."""
    form = metadata.format
    assert form
    if not scenes:
        raise FileError("it holds no picture to denoise")
    if any(scene.dtype.kind not in "uif" for scene in scenes):
        raise FileError("its samples are not plain integers or floats")
    if any(0 in scene.shape for scene in scenes):
        raise FileError("it has no pixels")
    starts = [0, *accumulate(math.prod(scene.shape) for scene in scenes)]
    if starts[-1] > PLANE_COUNT_LIMIT:
        raise FileError(f"{starts[-1]} planes is past the limit of {PLANE_COUNT_LIMIT // 10**6} million")
    remarks = dict.fromkeys(f"{s.name}: {s.remark}".removeprefix(": ") for s in scenes if s.remark)
    metadata = replace(metadata, notes=(*metadata.notes, *remarks))

    def read(number: int) -> Picture:
        which = bisect_right(starts, number) - 1
        scene = scenes[which]
        index = tuple(map(int, np.unravel_index(number - starts[which], scene.shape)))
        pixels = scene.plane(index)
        placed = replace(metadata, place=Place(scene, index))
        return Picture(pixels, "rgb" if pixels.ndim == 3 else "grey", placed, no_data=scene.no_data)

    series = [_series(scene, start) for scene, start in zip(scenes, starts, strict=False)]
    return ImageFile(form, read, max(map(_plane_bytes, scenes)), series)


def place_of(picture: Picture) -> Place:
    assert picture.metadata.place
    return picture.metadata.place


def turned_scan(pixel_size: Mapping[str, float | None], axes: Mapping[str, str]) -> dict[str, Any]:
    """The `pixel_size` and `remark` of a scan such as XZ. `axes` says which true axis each of ours is."""
    changed = [f"its {ours} axis is the microscope's {true}" for ours, true in axes.items() if ours != true]
    sizes = {ours: pixel_size.get(true) for ours, true in axes.items() if ours in "XYZ"}
    depth = {} if "Z" in axes.values() else {"Z": pixel_size.get("Z")}
    return {"pixel_size": depth | sizes, "remark": ", and ".join(changed)}


def _with_fixed(read: Callable[[Steps], Pixels], fixed: Steps) -> Callable[[Steps], Pixels]:
    return lambda steps: read({**steps, **fixed})


def _plane_bytes(scene: Scene) -> int:
    height, width, *samples = scene.plane_shape
    return checked_size(height, width, math.prod(samples) * scene.dtype.itemsize)


def _series(scene: Scene, start: int) -> Series:
    sizes = {axis: size for axis, size in scene.sizes.items() if size > 1}
    names = tuple(scene.channel_names)
    return Series(
        list(range(start, start + math.prod(scene.shape))),
        "".join(sizes),
        tuple(sizes.values()),
        scene.known_pixel_size,
        names if any(names) and len(names) == sizes.get("C", 1) else (),
    )
