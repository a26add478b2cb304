"""The JSON of a Zarr store's groups, in versions 2 and 3. It needs no extra."""

import json
from pathlib import Path
from typing import Any

ATTRIBUTE_FILES = _V3, _V2 = ("zarr.json", ".zattrs")


def is_group(folder: Path) -> bool:
    return (folder / ".zgroup").is_file() or _loaded(folder / _V3).get("node_type") == "group"


def attributes(folder: Path) -> dict[str, Any]:
    return _loaded(folder / _V3).get("attributes") or _loaded(folder / _V2)


def store_attributes(folder: Path, values: dict[str, Any]) -> None:
    node = _loaded(folder / _V3)
    name, content = (_V3, node | {"attributes": values}) if node else (_V2, values)
    (folder / name).write_text(json.dumps(content, indent=2), "utf-8")


def _loaded(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}
