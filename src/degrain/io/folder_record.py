"""The record of an output that is a Zarr store. It lies in the root's attributes, with a seal."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from degrain.core.pixels import spread
from degrain.io.containers import zarr_nodes

KEY = "degrain"
_BLOCK, _BLOCKS = 2**16, 512
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")
"""What a file manager leaves in the folders that it shows."""


def files_in(folder: Path) -> list[str]:
    """The names of all the files under a folder, from it, in an order that is the same on every system."""

    def fail(error: OSError) -> None:
        raise error

    return sorted(
        Path(home, name).relative_to(folder).as_posix()
        for home, _, names in os.walk(folder, onerror=fail, followlinks=True)
        for name in names
        if name not in _LITTER
    )


def seal_folder(folder: Path, record: str) -> None:
    attributes = zarr_nodes.attributes(folder)
    attributes[KEY] = {**attributes.get(KEY, {}), "record": record}
    attributes[KEY]["seal"] = _seal(folder, attributes)
    zarr_nodes.store_attributes(folder, attributes)


def folder_record(folder: Path) -> str | None:
    try:
        attributes = zarr_nodes.attributes(folder)
        return attributes[KEY]["record"] if attributes[KEY]["seal"] == _seal(folder, attributes) else None
    except (ValueError, TypeError, KeyError):
        return None


def _seal(folder: Path, attributes: dict[str, Any]) -> str:
    """Covers the name and size of every file, and the start of as many as a large file has blocks read."""
    sealed = attributes | {KEY: {key: value for key, value in attributes[KEY].items() if key != "seal"}}
    digest = hashlib.sha256(json.dumps(sealed, sort_keys=True).encode())
    names = [name for name in files_in(folder) if name not in zarr_nodes.ATTRIBUTE_FILES]
    for name in names:
        digest.update(b"%s\0%d\0" % (os.fsencode(name), (folder / name).stat().st_size))
    for index in spread(len(names), _BLOCKS):
        with (folder / names[index]).open("rb") as file:
            digest.update(file.read(_BLOCK))
    return digest.hexdigest()[:32]
