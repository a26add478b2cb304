"""Reading the planes of each image's largest level."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from degrain.core.types import Pixels
from degrain.errors import FileError
from degrain.io.formats import ZARR
from degrain.io.formats.zarr.boxes import Box, slab_at, slices
from degrain.io.formats.zarr.store import Image, find_images, open_array
from degrain.io.picture import ImageFile, Metadata
from degrain.io.scenes import Scene, Steps, open_scenes

_MICROMETRES = {
    "angstrom": 1e-4,
    "picometer": 1e-6,
    "nanometer": 1e-3,
    "micrometer": 1.0,
    "millimeter": 1e3,
    "centimeter": 1e4,
    "meter": 1e6,
}
_SECONDS = {"microsecond": 1e-6, "millisecond": 1e-3, "second": 1.0, "minute": 60.0, "hour": 3600.0}


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    images = denoised_images(path)
    if not images:
        raise FileError("it holds no OME-Zarr image but labels, which are never changed, or plain arrays")

    for image in images.values():
        shapes = [open_array(path, level.path).shape for level in image.levels]
        if any(
            len(large) != len(small) or np.greater(small, large).any() for large, small in pairwise(shapes)
        ):
            raise FileError("its levels do not run from the largest to the smallest")

    @lru_cache(3)
    def slab(level: str, box: Box) -> Pixels:
        return arrays[level][slices(box)]

    arrays = {level: open_array(path, level) for level in images}
    scenes = {_scene(image, arrays[level], slab): level for level, image in images.items()}
    metadata = Metadata(ZARR, native=scenes, native_only=("the labels, pyramid and attributes of the store",))
    return open_scenes(list(scenes), metadata)


def denoised_images(root: Path) -> dict[str, Image]:
    """By the path of the largest level, which several pyramids may share. A boolean image is a mask."""
    images = {image.levels[0].path: image for image in find_images(root)}
    return {level: image for level, image in images.items() if open_array(root, level).dtype.kind != "b"}


def _scene(image: Image, array: Any, slab: Callable[[str, Box], Pixels]) -> Scene:
    def read(steps: Steps) -> Pixels:
        box = slab_at(list(steps.values()), array, array.chunks)
        inside = tuple(at - run.start for at, run in zip(steps.values(), box, strict=True))
        return slab(image.levels[0].path, box)[inside].copy()  # A view would keep the whole slab alive.

    def step(letter: str, units: dict[str, float]) -> float | None:
        at, scale = (image.letters + "YX").find(letter), image.levels[0].scale
        return scale[at] * units.get(image.axes[at].get("unit", ""), 0) if at >= 0 and scale else None

    return Scene(
        image.group.removeprefix("."),
        dict(zip(image.letters, array.shape, strict=False)),
        array.shape[-2:],
        array.dtype,
        read,
        pixel_size={axis: step(axis, _MICROMETRES) for axis in "XYZ"},
        seconds=step("T", _SECONDS),
        channel_names=[str(channel.get("label", "")) for channel in image.channels],
    )
