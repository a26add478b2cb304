"""The images in an OME-Zarr store, as its groups' attributes describe them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from degrain.errors import FileError, MissingExtraError
from degrain.io.containers import zarr_nodes
from degrain.io.scenes import OTHER_AXES

try:
    import zarr
except ImportError as error:
    raise MissingExtraError("OME-Zarr", "science") from error


@dataclass(frozen=True)
class Level:
    path: str
    """From the store's root."""
    scale: tuple[float, ...]


@dataclass(frozen=True)
class Image:
    group: str
    levels: tuple[Level, ...]
    """The largest first."""
    axes: tuple[Mapping[str, Any], ...]
    channels: tuple[Mapping[str, Any], ...]

    @property
    def letters(self) -> str:
        """For the axes that run across planes."""
        letters, spare = "", iter(OTHER_AXES)
        for axis in self.axes[:-2]:
            by_type = {"time": "T", "channel": "C", "space": "Z"}.get(axis.get("type", ""))
            letter = by_type or axis["name"].upper()
            letters += letter if letter in {"T", "C", "Z"} - set(letters) else next(spare)
        return letters


def open_array(root: Path, path: str, mode: Any = "r") -> Any:
    # A name given as text would be taken for a URL if it looked like one.
    return zarr.open_array(zarr.storage.LocalStore(root / path, read_only=mode == "r"), mode=mode)


def ome(attributes: dict[str, Any]) -> dict[str, Any]:
    """From version 0.5, OME's attributes lie under a key of their own."""
    return attributes.get("ome", attributes)


def find_images(root: Path, group: PurePosixPath = PurePosixPath()) -> Iterator[Image]:  # noqa: B008
    """The pictures of a plate, a collection or a lone image. Labels are none."""
    if not zarr_nodes.is_group(root / group) and group.parts:
        return
    facts = ome(zarr_nodes.attributes(root / group))
    if (
        "image-label" in facts
        or "labels" in group.parts
        or ("labels" in facts and "multiscales" not in facts)
    ):
        return
    for pyramid in facts.get("multiscales", ()):
        levels = tuple(_level(group, dataset, pyramid) for dataset in pyramid["datasets"])
        yield Image(
            str(group),
            levels,
            _axes(root, pyramid, levels[0]),
            tuple(facts.get("omero", {}).get("channels", ())),
        )
    for child in sorted((root / group).iterdir()):
        if child.is_dir() and not child.name.startswith("."):
            yield from find_images(root, group / child.name)


def _level(group: PurePosixPath, dataset: dict[str, Any], pyramid: dict[str, Any]) -> Level:
    path = PurePosixPath(dataset["path"])
    if path.is_absolute() or ".." in path.parts or not path.parts or set("\\:") & set(dataset["path"]):
        raise FileError(f"its level {dataset['path']!r} does not lie inside it")
    steps = [*dataset.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())]
    scales = [step["scale"] for step in steps if step["type"] == "scale"]
    return Level(str(group / path), tuple(map(math.prod, zip(*scales, strict=True))))


def _axes(root: Path, pyramid: dict[str, Any], first: Level) -> tuple[dict[str, Any], ...]:
    """Before version 0.4 they are plain names, and before 0.3 always the same five."""
    array = open_array(root, first.path)
    listed = pyramid.get("axes") or getattr(array.metadata, "dimension_names", None) or "tczyx"[-array.ndim :]
    axes = tuple(axis if isinstance(axis, dict) else {"name": axis} for axis in listed)
    if not 2 <= len(axes) == array.ndim:
        raise FileError("its axes do not match its array")
    if any(axis.get("type", "space") != "space" or axis["name"] in ("t", "c") for axis in axes[-2:]):
        raise FileError("its last two axes are not those of space, as OME-Zarr requires")
    return axes
