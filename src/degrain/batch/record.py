"""What an output says of where it came from. A stored format, which docs/photos.md describes."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import MISSING, asdict, dataclass, fields, is_dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from degrain.batch.jobs import NOT_RECORDED, Settings
from degrain.errors import FileError, ModelError
from degrain.io import read_record
from degrain.io.folder_record import files_in
from degrain.io.formats import is_picture_folder
from degrain.models.catalog import find_models

VERSION = 1


@dataclass(frozen=True)
class Record:
    source: str
    """The SHA-256 of the source's bytes."""
    settings: str
    """The digest of everything else that decides the pixels."""
    in_place: bool = False
    """The output took its source's place, so it may be the only copy of the picture."""

    def __str__(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)}, separators=(",", ":"))


UNKNOWN = Record("", "", in_place=True)
"""Stands for a record of a later version: it matches no source, and is guarded as an only copy."""


def record_of(path: Path) -> Record | None:
    """None for any file that is not, byte for byte, an output of degrain's."""
    if (text := read_record(path)) is None:
        return None
    try:
        stored = json.loads(text)
        if stored["version"] == VERSION:
            return Record(**{field.name: stored[field.name] for field in fields(Record)})
    except (ValueError, TypeError, KeyError):
        pass
    return UNKNOWN


def file_digest(path: Path) -> str:
    try:
        if is_picture_folder(path):
            files = [(name, file_digest(path / name)) for name in files_in(path)]
            return hashlib.sha256(json.dumps(files).encode()).hexdigest()
        if path.exists() and not path.is_file():  # A pipe or a device may never end.
            raise FileError(f"{path}: not a regular file")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from error


def model_digests(name_or_folder: str) -> list[str]:
    """Of the weights and graphs, so that a model is the same under any name, and another once retrained."""
    files = [
        model.folder / name
        for model in find_models(name_or_folder)
        for name in (model.card.weights, *model.card.graphs.values())
    ]
    try:
        return sorted(map(file_digest, files))
    except FileError as error:
        raise ModelError(f"cannot read {error}") from error


def settings_digest(settings: Settings, model: list[str]) -> str:
    """Settings at their defaults are left out, so a new one does not outdate the outputs that exist."""
    values = {"model": model, **dict(_changed(settings))}
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()


def provenance(settings: Settings) -> str:
    """The settings, for the history that scientific formats keep. It names no path."""
    model = "a model folder" if Path(settings.model).is_dir() else f"model {settings.model}"
    options = (f"{name} {value}" for name, value in _changed(settings))
    return ", ".join([model, *options]).encode("ascii", "replace").decode()


def _changed(settings: Any) -> Iterator[tuple[str, Any]]:
    for field in fields(settings):
        value = getattr(settings, field.name)
        if is_dataclass(value):
            yield from _changed(value)
        elif field.metadata != NOT_RECORDED and (field.default is MISSING or value != field.default):
            yield (
                field.name,
                float(value) if isinstance(value, Real) and not isinstance(value, bool) else value,
            )
