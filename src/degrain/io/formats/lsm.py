"""Zeiss LSM: a TIFF whose every other page is a thumbnail. Each position or tile is a stack of its own."""

from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile

from degrain.core.types import Pixels
from degrain.errors import FileError
from degrain.io.formats import LSM
from degrain.io.formats.tiff.segments import check_whole
from degrain.io.picture import ImageFile, Metadata, cut_short
from degrain.io.scenes import Scene, Steps, open_scenes, turned_scan

_WORDS = {"P": "position", "M": "tile"}


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    tiff = resources.enter_context(TiffFile(resources.enter_context(path.open("rb"))))
    if not (facts := tiff.lsm_metadata):
        raise FileError("it lacks the description that makes a TIFF an LSM file")
    series = tiff.series[0]
    sizes = dict(zip(series.axes, series.shape, strict=True))
    *_, rows, columns = (axis for axis in sizes if axis != "C")
    paged = {axis: size for axis, size in sizes.items() if axis not in (rows, columns, "C")}
    if len(series) < np.prod(list(paged.values())):
        raise cut_short()

    @lru_cache(1)
    def channels(number: int) -> Pixels:
        page: Any = series[number]
        check_whole(page)
        return np.moveaxis(page.asarray().reshape(page.keyframe.shaped)[:, 0], 3, 1).reshape(-1, *plane_shape)

    def read(steps: Steps) -> Pixels:
        index = [steps[_WORDS.get(axis, axis)] for axis in paged]
        return channels(int(np.ravel_multi_index(index, tuple(paged.values()))) if paged else 0)[steps["C"]]

    plane_shape, colours = (sizes[rows], sizes[columns]), facts.get("ChannelColors", {})
    scene = Scene(
        "",
        {_WORDS.get(axis, axis): size for axis, size in paged.items()} | {"C": sizes.get("C", 1)},
        plane_shape,
        series.dtype,
        read,
        seconds=facts.get("TimeIntervall") if "T" in paged else None,
        channel_names=colours.get("ColorNames", ()),
        channel_colours=colours.get("Colors", ()),
        **turned_scan({axis: 1e6 * facts[f"VoxelSize{axis}"] for axis in "XYZ"}, {"Y": rows, "X": columns}),
    )
    scenes = list(scene.apart())
    places = facts.get("TilePositions" if "M" in paged else "Positions", ())
    if len(places) == len(scenes) > 1:
        scenes = [
            replace(part, position=dict(zip("XYZ", 1e6 * place, strict=True)))
            for part, place in zip(scenes, places, strict=True)
        ]
    return open_scenes(scenes, Metadata(LSM, native_only=("the rest of ZEN's metadata",)))
