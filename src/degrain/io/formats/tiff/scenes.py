"""Writing the scenes of another format as the images of one OME-TIFF."""

import math
import re
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any
from uuid import uuid4

import numpy as np
from tifffile import TiffWriter

from degrain.core.types import Pixels
from degrain.errors import InputError
from degrain.io.output import Output, history
from degrain.io.picture import Picture
from degrain.io.scenes import Scene, place_of

_NOT_XML = re.compile("[\0-\x1f\ud800-\udfff\ufffe\uffff]")
_STORED = ("uint8", "uint16", "uint32", "int8", "int16", "int32", "float32")
"""The types that OME has, besides float64."""


def write_scenes(output: Output, pictures: Iterator[Picture], bigtiff: bool) -> None:
    with TiffWriter(output.file, bigtiff=bigtiff, ome=True) as writer:
        for scene, planes in groupby(pictures, lambda picture: place_of(picture).scene):
            first = next(planes)
            masks = first.metadata.label_scenes
            _write(writer, scene, (plane.pixels for plane in chain([first], planes)), history(output))
        for scene in masks:
            _write(writer, scene, map(scene.plane, np.ndindex(scene.shape)), "")


def _write(writer: TiffWriter, scene: Scene, planes: Iterator[Pixels], provenance: str) -> None:
    first = next(planes)
    dtype = first.dtype if first.dtype.name in _STORED else np.dtype("f4" if first.itemsize < 4 else "f8")
    axes, shape = _axes(scene)
    writer.write(
        (plane.astype(dtype, copy=False) for plane in chain([first], planes)),
        shape=(*shape, *first.shape),
        dtype=dtype,
        photometric="rgb" if first.ndim == 3 else "minisblack",
        compression="zlib",
        compressionargs={"level": 3},
        predictor=dtype.kind != "f",
        software=False,
        metadata={"axes": axes + "YXS"[: first.ndim], **_description(scene, provenance)},
    )


def _axes(scene: Scene) -> tuple[str, list[int]]:
    """OME has only T, Z and C, so any other axis takes a letter that is free."""
    sizes = {axis: size for axis, size in scene.sizes.items() if size > 1}
    free = [axis for axis in "TZ" if axis not in sizes]
    if len(set(sizes) - set("TZC")) > len(free):
        raise InputError("OME-TIFF cannot hold all of its axes")
    return "".join(axis if axis in "TZC" else free.pop() for axis in sizes), list(sizes.values())


def _description(scene: Scene, provenance: str) -> dict[str, Any]:
    # tifffile's own UUID would hold this machine's network address.
    fields: dict[str, Any] = {"UUID": str(uuid4()), "Creator": "degrain", "Channel": {}, "Plane": {}}
    if scene.name:
        fields["Name"] = _NOT_XML.sub(" ", scene.name)
    if text := "; ".join(filter(None, [provenance, scene.remark])):
        fields["Description"] = text
    for axis, size in scene.known_pixel_size.items():
        fields |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": "µm"}
    if scene.seconds:
        fields |= {"TimeIncrement": float(scene.seconds), "TimeIncrementUnit": "s"}
    channels, planes = scene.sizes.get("C", 1), math.prod(scene.shape)
    if len(scene.channel_names) == channels and any(scene.channel_names):
        fields["Channel"]["Name"] = [_NOT_XML.sub(" ", name) for name in scene.channel_names]
    if len(scene.channel_colours) == channels and len(scene.plane_shape) == 2:
        colours = (bytes([*colour[:3], 255]) for colour in scene.channel_colours)
        fields["Channel"]["Color"] = [int.from_bytes(colour, signed=True) for colour in colours]
    for axis, place in scene.position.items():
        fields["Plane"] |= {
            f"Position{axis}": [float(place)] * planes,
            f"Position{axis}Unit": ["µm"] * planes,
        }
    return fields
