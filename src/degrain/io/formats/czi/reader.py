"""Sorting a CZI file's blocks into scenes."""

import math
from collections import Counter, defaultdict
from contextlib import ExitStack
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from degrain.core.types import Pixels
from degrain.io.formats import CZI
from degrain.io.formats.czi.blocks import Block, blocks_of, open_czi
from degrain.io.picture import ImageFile, Metadata, damaged
from degrain.io.scenes import Scene, Steps, open_scenes, turned_scan

_WORDS = {
    "S": "scene",
    "M": "tile",
    "B": "block",
    "V": "view",
    "I": "illumination",
    "R": "rotation",
    "H": "phase",
}
_PICTURES = {"Label": "the slide's label", "SlidePreview": "the slide's preview", "Prescan": "the prescan"}
_MOST_PLANES_IN_A_BLOCK = 2**17
_DIMENSIONS = "Metadata/Information/Image/Dimensions"

Where = tuple[tuple[str, int], ...]
Planes = dict[Where, tuple[Block, Steps]]
"""By its steps along T, C and Z: the block that holds each plane, and where in it."""


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    czi = resources.enter_context(open_czi(resources.enter_context(path.open("rb"))))
    xml = ElementTree.fromstring(czi.metadata() or "<ImageDocument/>")
    blocks = [block for block in blocks_of(czi) if block.size["X"] >= block.covered_width]
    groups = _grouped(blocks)
    varying = {axis for axis in _WORDS if len({dict(key[0]).get(axis) for key in groups}) > 1}
    decode = lru_cache(1)(_decode)  # One block may hold many planes.
    scenes = [_scene(dict(key[0]), groups[key], varying, xml, decode) for key in sorted(groups)]
    attached = (
        {entry.name for entry in czi.attachment_directory} if czi.header.attachment_directory_position else ()
    )
    blank = sum(math.prod(scene.shape) for scene in scenes) - sum(map(len, groups.values()))
    metadata = Metadata(
        CZI,
        native_only=("the rest of ZEN's metadata",),
        dropped=tuple(name for key, name in _PICTURES.items() if key in attached),
        notes=(f"{blank} planes were never acquired, and are blank",) * bool(blank),
    )
    return open_scenes(scenes, metadata)


def _plane_axes(block: Block) -> tuple[str, str]:
    """Those of the rows and columns. A line scan has one row for each step of depth or time."""
    rows = next((axis for axis in "YZT" if block.size.get(axis, 1) > 1), "Y")
    return rows, "X"


def _grouped(blocks: list[Block]) -> dict[tuple[Any, ...], Planes]:
    """Planes that differ only along T, C and Z. Tiles that have no numbers are told apart by their places."""
    groups: dict[tuple[Any, ...], Planes] = defaultdict(dict)
    seen: Counter[Any] = Counter()
    for block in sorted(blocks, key=lambda block: (block.start.get("Y", 0), block.start["X"])):
        plane_axes = _plane_axes(block)
        kind = (plane_axes, [block.size.get(axis, 1) for axis in plane_axes], block.samples, block.dtype.str)
        across = sorted(set(block.start) - {*plane_axes, "Y"})
        lengths = [block.size.get(axis, 1) for axis in across]
        if not 0 < math.prod(lengths) <= _MOST_PLANES_IN_A_BLOCK:
            raise damaged()
        for index in product(*map(range, lengths)):
            inside = dict(zip(across, index, strict=True))
            steps = {axis: block.start[axis] + step for axis, step in inside.items()}
            where = tuple((axis, steps.pop(axis, 0)) for axis in "TCZ")
            key = (tuple(sorted(steps.items(), key=lambda item: "SM".find(item[0]) % 3)), str(kind))
            groups[*key, seen[key, where]][where] = block, inside
            seen[key, where] += 1
    return groups


def _decode(block: Block) -> Pixels:
    return block.read().reshape(*block.size.values(), -1)[..., :3]


def _scene(outer: Steps, planes: Planes, varying: set[str], xml: ElementTree.Element, decode: Any) -> Scene:
    first = planes[min(planes)][0]
    rows, columns = _plane_axes(first)
    shape = (first.size.get(rows, 1), first.size[columns], *[3] * (first.samples > 1))
    present = {axis: sorted({dict(where)[axis] for where in planes}) for axis in "TCZ"}

    def read(steps: Steps) -> Pixels:
        where = tuple((axis, present[axis][steps[axis]]) for axis in "TCZ")
        if where not in planes:
            return np.zeros(shape, first.dtype)
        block, inside = planes[where]
        return decode(block)[tuple(inside.get(axis, slice(None)) for axis in block.size)]

    items = xml.iterfind("Metadata/Scaling/Items/Distance")
    sizes = {item.get("Id", ""): float(item.findtext("Value") or 0) * 1e6 for item in items}
    position = {axis: first.start.get(axis, 0) * sizes[axis] for axis in "XY" if sizes.get(axis)}
    sizes |= {axis: sizes.get(axis, 0) * first.covered_width / first.size["X"] for axis in "XY"}
    listed = xml.findall(f"{_DIMENSIONS}/Channels/Channel")
    channels = [listed[at] for at in present["C"] if 0 <= at < len(listed)]
    colours = [channel.findtext("Color", "") for channel in channels]
    return Scene(
        _name(outer, varying, xml),
        {axis: len(steps) for axis, steps in present.items()},
        shape,
        first.dtype,
        read,
        position=position,
        seconds=_interval(xml) if len(present["T"]) > 1 else None,
        channel_names=[channel.get("Name") or channel.findtext("Fluor", "") for channel in channels],
        channel_colours=[bytes.fromhex(colour[-6:]) for colour in colours if colour.startswith("#")],
        **turned_scan(sizes, {"Y": rows, "X": columns}),
    )


def _name(outer: Steps, varying: set[str], xml: ElementTree.Element) -> str:
    scene = xml.find(f"{_DIMENSIONS}/S/Scenes/Scene[@Index='{outer['S']}']")
    words = {
        axis: f"{word} {outer[axis] + 1}" for axis, word in _WORDS.items() if axis in varying & set(outer)
    }
    if scene is not None and (name := scene.get("Name")):
        words = {"S": name} | {axis: word for axis, word in words.items() if axis != "S"}
    return ", ".join(words.values())


def _interval(xml: ElementTree.Element) -> float | None:
    if step := xml.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment"):
        return float(step)
    times = xml.findtext(f"{_DIMENSIONS}/T/Positions/List/Offsets", "").split()
    return (float(times[-1]) - float(times[0])) / (len(times) - 1) if len(times) > 1 else None
