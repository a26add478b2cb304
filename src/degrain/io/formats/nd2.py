"""Nikon ND2, through the `science` extra. Each position, and each binary layer, is a stack of its own."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from degrain.core.types import Pixels
from degrain.errors import MissingExtraError
from degrain.io.formats import ND2
from degrain.io.picture import ImageFile, Metadata
from degrain.io.scenes import Scene, Steps, open_scenes

try:
    import nd2
except ImportError as error:
    raise MissingExtraError("ND2", "science") from error

_WORDS = {"P": "position", "U": "step"}


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    file = resources.enter_context(nd2.ND2File(path))
    loops = {_WORDS.get(axis, axis): size for axis, size in file.sizes.items() if axis not in "CYXS"}
    sides, samples = (file.sizes.get("Y", 1), file.sizes.get("X", 1)), file.sizes.get("S", 1)

    def number(steps: Steps) -> int:
        return (
            int(np.ravel_multi_index([steps[axis] for axis in loops], tuple(loops.values()))) if loops else 0
        )

    @lru_cache(1)
    def frame(number: int) -> Pixels:
        """It holds all the channels. A copy, as nd2's own is a view of the file that dies with it."""
        return np.array(file.read_frame(number)).reshape(-1, *sides, samples)[..., ::-1]  # Blue comes first.

    channels = [] if file.is_legacy else file.metadata.channels or []
    volume = channels[0].volume if channels else None
    scene = Scene(
        "",
        loops | {"C": file.sizes.get("C", 1)},
        sides + (samples,) * (samples > 1),
        file.dtype,
        lambda steps: frame(number(steps))[steps["C"]],
        pixel_size={
            axis: volume.axesCalibration[at]
            for at, axis in enumerate("XYZ")
            if volume and volume.axesCalibrated[at]
        },
        seconds=_interval(file),
        channel_names=[channel.channel.name for channel in channels],
        channel_colours=[list(map(int, channel.channel.color[:3])) for channel in channels],
    )
    layers = [] if file.is_legacy else [layer for layer in file.binary_data or () if all(layer.frame_shape)]
    masks = [part for layer in layers for part in _positions(_mask(layer, scene, number), file)]
    blank = math.prod(loops.values()) - file.attributes.sequenceCount
    metadata = Metadata(
        ND2,
        label_scenes=masks,
        native_only=("the rest of NIS-Elements' metadata",),
        notes=(f"{blank} frames were never acquired, and are blank",) * (blank > 0),
    )
    return open_scenes(list(_positions(scene, file)), metadata)


def _mask(layer: Any, pictures: Scene, number: Callable[[Steps], int]) -> Scene:
    def read(steps: Steps) -> Pixels:
        mask = layer.data[number(steps)]
        return np.zeros(layer.frame_shape, np.uint16) if mask is None else mask

    return replace(
        pictures,
        name=layer.name,
        sizes={**pictures.sizes, "C": 1},
        plane_shape=layer.frame_shape,
        dtype=np.dtype(np.uint16),
        read=read,
        channel_names=[layer.name],
        channel_colours=(),
    )


def _positions(scene: Scene, file: Any) -> Iterator[Scene]:
    parts = list(scene.apart())
    points: list[Any] = next(
        (loop.parameters.points for loop in file.experiment if loop.type == "XYPosLoop"), []
    )
    if len(points) != len(parts):
        yield from parts
        return
    for part, point in zip(parts, points, strict=True):
        name = ", ".join(filter(None, [scene.name, point.name])) if point.name else part.name
        yield replace(part, name=name, position=dict(zip("XYZ", point.stagePositionUm, strict=True)))


def _interval(file: Any) -> float | None:
    """None if the time points come in phases of different rates."""
    periods: set[float] = set()
    for loop in file.experiment:
        if loop.type in ("TimeLoop", "NETimeLoop"):
            phases = getattr(loop.parameters, "periods", [loop.parameters])
            periods |= {phase.periodMs or phase.periodDiff.avg for phase in phases}
    return periods.pop() / 1000 if len(periods) == 1 else None
