"""Finished results, kept in a JSON file so that a benchmark resumes."""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from degrain.models.catalog import find_models


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {}

    def get(self, key: str, measure: Callable[[], Any], *, again: bool = False) -> Any:
        """The result under a key that names all it depends on, measured now if it is not there yet."""
        if again or key not in self.entries:
            self.entries[key] = measure()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            draft = self.path.with_suffix(".part")
            draft.write_text(json.dumps(self.entries, indent=1))
            draft.replace(self.path)
        return self.entries[key]


def weights_stamp(model: str) -> str:
    """Changes when a model's files do, so that retrained weights are scored anew."""
    stamp = 0
    for found in find_models(model):
        for name in (found.card.weights, *found.card.graphs.values()):
            stamp = zlib.crc32((found.folder / name).read_bytes(), stamp)
    return f"{stamp:08x}"


def markdown_table(rows: list[list[str]]) -> str:
    """The first row is the heading."""
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])
