"""Writing a store again, in three steps, of which the last two can be shared out between processes."""

import math
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from degrain.io.atomic import check_draft
from degrain.io.containers import zarr_nodes
from degrain.io.folder_record import KEY
from degrain.io.formats.zarr import pyramid
from degrain.io.formats.zarr.boxes import Box, file_shape, slab_at, slices, tiled
from degrain.io.formats.zarr.reader import denoised_images
from degrain.io.formats.zarr.store import Image, find_images, ome, open_array, zarr
from degrain.io.output import FolderOutput, history
from degrain.io.picture import Picture
from degrain.io.scenes import place_of

Task = Callable[[], None]
_ARRAY_FILES = (".zattrs", ".zarray", "zarr.json")
"""In this order, an array that can be opened has its attributes."""


def write(output: FolderOutput, pictures: Iterator[Picture]) -> None:
    start(output)
    write_planes(output, pictures)
    finish(output, _in_turn)


def start(output: FolderOutput) -> None:
    """Copy everything but the levels that are made anew: labels, tables, attributes."""
    made = {output.source / level.path for image in _pyramids(output.source) for level in image.levels}

    def copy(source: Path, target: Path) -> None:
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            if entry.is_dir() and entry not in made:
                copy(entry, target / entry.name)
            elif entry.is_file():
                shutil.copyfile(entry, target / entry.name)

    copy(output.source, output.folder)


def blocks(source: Path, planes: int) -> Iterator[list[int]]:
    """The numbers of the file's planes, in runs of about so many along depth or time, that share no file."""
    first = 0
    for level, image in denoised_images(source).items():
        array = open_array(source, level)
        shape, unit = array.shape[:-2], list(file_shape(array)[:-2])
        for axis in sorted(range(len(shape)), key=lambda axis: (image.letters[axis] == "C", -axis)):
            unit[axis] = min(unit[axis] * max(planes // math.prod(unit), 1), shape[axis])
        numbers = first + np.arange(math.prod(shape)).reshape(shape)
        yield from (np.ravel(numbers[slices(box)]).tolist() for box in tiled(tuple(map(range, shape)), unit))
        first += numbers.size


def write_planes(output: FolderOutput, pictures: Iterable[Picture]) -> None:
    """All of the file's, or those of one block, in order."""
    for level, planes in groupby(pictures, lambda picture: picture.metadata.native[place_of(picture).scene]):
        array, held, slab = None, list[Picture](), None
        for picture in planes:
            if array is None:
                array = _array(output, level, picture.pixels.dtype)
            if slab != (slab := slab_at(place_of(picture).at, array, file_shape(array))):
                _store(output, array, held)
            held.append(picture)
        _store(output, array, held)


def finish(output: FolderOutput, run: Callable[[Sequence[Task]], object]) -> None:
    """Rebuild the pyramids, with `run` to do each level's tasks, and say what was done."""
    images = _pyramids(output.source)
    for image in images:
        for level in image.levels[1:]:
            _array(output, level.path, open_array(output.folder, image.levels[0].path).dtype)
    stages = [list(pyramid.stages(output.folder, image)) for image in images]
    for depth in range(max(map(len, stages))):
        run([task for levels in stages for tasks in levels[depth : depth + 1] for task in tasks])
    for group in {".", *(image.group for image in images)}:
        attributes = zarr_nodes.attributes(output.folder / group)
        for multiscale in ome(attributes).get("multiscales", ()):
            if (
                "type" in multiscale and len(multiscale["datasets"]) > 1
            ):  # These say how the levels were made.
                multiscale["type"] = "local_mean"
                multiscale.pop("metadata", None)
        attributes[KEY] = {"provenance": history(output)}
        zarr_nodes.store_attributes(output.folder / group, attributes)
    _consolidate(output.folder)
    for leftover in output.folder.rglob("*.partial"):  # Of a worker that died.
        leftover.unlink()


def _in_turn(tasks: Sequence[Task]) -> None:
    for task in tasks:
        task()


def _pyramids(root: Path) -> list[Image]:
    denoised = denoised_images(root)
    return [image for image in find_images(root) if image.levels[0].path in denoised]


def _store(output: FolderOutput, array: Any, held: list[Picture]) -> None:
    """Write planes that fill a box, and let go of them."""
    if held:
        corners = zip(place_of(held[0]).at, place_of(held[-1]).at, strict=True)
        box: Box = tuple(range(first, last + 1) for first, last in corners)
        values = np.stack([picture.pixels for picture in held]).reshape(*map(len, box), *array.shape[-2:])
        held.clear()
        check_draft(output.folder)
        array[slices(box) or ...] = values


def _array(output: FolderOutput, path: str, dtype: np.dtype[Any]) -> Any:
    """An array laid out as the source's. Each writer that finds it missing makes the very same."""
    folder = output.folder / path
    if not any((folder / name).exists() for name in _ARRAY_FILES[1:]):
        check_draft(output.folder)
        folder.mkdir(parents=True, exist_ok=True)
        files = _description(output.source, path, dtype)
        for name in (name for name in _ARRAY_FILES if name in files):
            (draft := folder / f"{uuid4().hex}.partial").write_bytes(files[name])
            os.replace(draft, folder / name)  # noqa: PTH105
    return open_array(output.folder, path, "r+")


def _description(source: Path, path: str, dtype: np.dtype[Any]) -> dict[str, bytes]:
    old = open_array(source, path)
    if old.dtype.newbyteorder("=") == dtype:
        files = (source / path / name for name in _ARRAY_FILES)
        return {file.name: file.read_bytes() for file in files if file.exists()}
    made: dict[str, Any] = {}
    is_v2 = old.metadata.zarr_format == 2
    zarr.create_array(
        made,
        shape=old.shape,
        dtype=dtype,
        chunks=old.chunks,
        shards=old.shards,
        compressors=old.compressors or None,
        fill_value=np.nan_to_num(old.fill_value or 0).astype(dtype),
        attributes=dict(old.attrs),
        zarr_format=old.metadata.zarr_format,
        dimension_names=None if is_v2 else old.metadata.dimension_names,
        chunk_key_encoding={"name": "v2", "separator": old.metadata.dimension_separator}
        if is_v2
        else old.metadata.chunk_key_encoding,
    )
    return {name: content.to_bytes() for name, content in made.items()}


def _consolidate(root: Path) -> None:
    """A store may keep a copy of all its metadata at its root, which readers then believe."""
    store = zarr.storage.LocalStore(root)
    if zarr_nodes.is_group(root) and zarr.open_group(store, mode="r").metadata.consolidated_metadata:
        zarr.consolidate_metadata(store)
