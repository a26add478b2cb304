"""The names of outputs, and how paths are compared."""

import os
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

from degrain.io.formats import is_picture_folder, marked, output_suffix, split_name


def output_names(source: Path, beside: bool, dtype: str | None = None) -> Iterator[str]:
    """Names for an output, the best first."""
    stem, suffix = split_name(source.name)
    stems = [stem]
    if changes_format(source, dtype):
        stems, suffix = [stem, source.name], output_suffix(source.suffix, dtype)
    for name in chain(stems, (f"{stem}-{number}" for number in count(2))):
        yield marked(name, suffix) if beside else name + suffix


def changes_format(source: Path, dtype: str | None) -> bool:
    return output_suffix(source.suffix, dtype) != source.suffix


def identity(path: Path) -> str:
    """Equal for names that some file system takes for the same file."""
    return str(real_place(path)).casefold()


def real_place(path: Path) -> Path:
    """Where a name lies: links are followed as far as its folder, and no further."""
    return Path(os.path.realpath(path.parent), path.name)


def is_folder(path: Path) -> bool:
    """Whether it is a place for pictures. A Zarr store is one picture, and counts as a file."""
    return os.path.isdir(path) and not is_picture_folder(path)  # noqa: PTH112 (Path.is_dir may raise)
