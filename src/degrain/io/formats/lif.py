"""Leica LIF, through the `science` extra. Each image, and each tile of one, is a stack of its own."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from degrain.core.types import Pixels
from degrain.errors import MissingExtraError
from degrain.io.formats import LIF
from degrain.io.picture import ImageFile, Metadata, cut_short
from degrain.io.scenes import Scene, Steps, open_scenes, turned_scan

try:
    import liffile
except ImportError as error:
    raise MissingExtraError("LIF", "science") from error

_WORDS = {
    "M": "tile",
    "λ": "emission",
    "Λ": "excitation",
    "A": "rotation",
    "L": "loop",
    "N": "slice",
    "Q": "slice",
}
_COLOURS = {
    "Red": (255, 0, 0),
    "Green": (0, 255, 0),
    "Blue": (0, 0, 255),
    "Cyan": (0, 255, 255),
    "Magenta": (255, 0, 255),
    "Yellow": (255, 255, 0),
}


def open_file(path: Path, resources: ExitStack) -> ImageFile:
    lif = resources.enter_context(liffile.LifFile(path))
    whole = lru_cache(1)(lambda image: image.asarray())
    scenes, dropped = list[Scene](), []
    for image in lif.images:
        if image.is_flim:
            dropped.append(f"{image.path}, which is a list of photons")
        elif len(_scanned_axes(image)) < 2 or image.xml_element.find("Memory[@Size='0']") is not None:
            dropped.append(f"{image.path}, which holds no picture")
        elif image.memory_block.offset + image.nbytes > path.stat().st_size:
            raise cut_short()
        else:
            scenes += _scenes(image, whole)
    return open_scenes(
        scenes, Metadata(LIF, native_only=("the rest of LAS's metadata",), dropped=tuple(dropped))
    )


def _scanned_axes(image: Any) -> list[str]:
    return [axis for axis in image.sizes if axis[0] not in "CS"]


def _scenes(image: Any, whole: Callable[[Any], Pixels]) -> Iterator[Scene]:
    sizes = dict(image.sizes)
    *_, rows, columns = _scanned_axes(image)
    within = [rows, columns, *["S"] * (sizes.get("S") == 3)]
    across = [axis for axis in sizes if axis not in within]
    names = _axis_names(across, rows)
    # liffile's frames serve only where a plane lies in one piece, with no padding.
    is_plain = image.memory_block.size == image.nbytes and list(sizes)[-len(within) :] == within
    is_plain &= not {"C0", "S"} & set(across)

    def read(steps: Steps) -> Pixels:
        at = {axis: steps[names[axis]] for axis in across}
        return (
            image.frame(**at)
            if is_plain
            else whole(image)[tuple(at.get(axis, slice(None)) for axis in sizes)]
        )

    steps = {axis: abs(at[1] - at[0]) for axis, at in image.coords.items() if axis in "XYZT" and len(at) > 1}
    tables = [channel.get("LUTName", "") for channel in _channels(image)]
    scene = Scene(
        image.path,
        {names[axis]: sizes[axis] for axis in across},
        tuple(sizes[axis] for axis in within),
        image.dtype,
        read,
        seconds=steps.get("T") if "T" in across else None,
        channel_names=_dyes(image) or tables,
        channel_colours=[_COLOURS.get(table, (255, 255, 255)) for table in tables],
        **turned_scan(
            {axis: 1e6 * step for axis, step in steps.items() if axis != "T"},
            {"X": columns, "Y": rows} | {names[axis]: axis for axis in across if names[axis] in ("Z", "C")},
        ),
    )
    parts = list(scene.apart())
    tiles = image.tilescan.tiles if image.tilescan is not None else ()
    for number, part in enumerate(parts):
        places = {
            axis: 1e6 * tiles[number][f"pos_{axis.lower()}"] for axis in "XY" if len(tiles) == len(parts)
        }
        yield replace(part, position=places)


def _axis_names(across: list[str], rows: str) -> dict[str, str]:
    """Y across XZ planes is their depth, and wavelengths are channels where there are no others."""
    names = {axis: axis if axis in "TZC" else _WORDS.get(axis, axis) for axis in across}
    if "Y" in names and rows == "Z":
        names["Y"] = "Z"
    if "C" not in names and (spectral := next((axis for axis in across if axis in ("S", "λ", "Λ")), None)):
        names[spectral] = "C"
    return names


def _channels(image: Any) -> list[Any]:
    found = image.xml_element.findall("Data/Image/ImageDescription/Channels/ChannelDescription")
    return sorted(found, key=lambda channel: int(channel.get("BytesInc")))


def _dyes(image: Any) -> list[str]:
    """A dye for each channel, from the channels themselves or else from the confocal's detectors."""
    own = [channel.findtext("ChannelProperty[Key='DyeName']/Value", "") for channel in _channels(image)]
    bands = image.xml_element.iterfind("Data/Image/Attachment/ATLConfocalSettingDefinition//MultiBand")
    dyes = own if all(own) else [name for band in bands if (name := band.get("DyeName"))]
    return [dye.removeprefix("Leica/") for dye in dyes] if len(dyes) == len(own) else []
