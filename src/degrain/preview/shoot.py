"""The files that a preview offers, and why it cannot open some of them."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path

from degrain.batch.names import identity, is_folder
from degrain.batch.ownership import is_output
from degrain.errors import DegrainError, FileError
from degrain.io.find import find_images, has_readable_suffix, looks_like_picture
from degrain.io.reading import open_image


class Shoot:
    """One picture, or those under a folder. The list is fixed, so that requests can name files by number."""

    def __init__(self, source: Path) -> None:
        source = Path(os.path.abspath(source))  # noqa: PTH100 (keeps links)
        self.root = source if is_folder(source) else source.parent
        self.files = sorted(_pictures_in(source), key=_natural) if is_folder(source) else [_checked(source)]
        self.first = next((number for number, path in enumerate(self.files) if has_readable_suffix(path)), 0)
        self.folders = {folder: tuple(files) for folder, files in groupby(self.files, lambda p: p.parent)}
        self.refusals: dict[int, str] = {}

    @cached_property
    def originals(self) -> frozenset[str]:
        """The names that no output may take."""
        return frozenset(identity(name) for path in self.files for name in (path, path.resolve()))

    def name(self, path: Path) -> str:
        """Relative to the shoot's folder, if it lies there."""
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    @contextmanager
    def reading(self, number: int) -> Iterator[None]:
        """Notes why a file is refused."""
        try:
            yield
        except DegrainError as error:
            self.refusals[number] = str(error).removeprefix(f"{self.files[number]}: ")
            raise

    def survey(self, stopped: threading.Event) -> None:
        """Try the header of each file, which in a large shoot takes too long to wait for."""
        for number, path in enumerate(self.files):
            if stopped.is_set():
                return
            with suppress(DegrainError, MemoryError), self.reading(number):
                _checked(path)


def _checked(path: Path) -> Path:
    if is_folder(path) and not os.access(path, os.R_OK):
        raise FileError(f"{path}: this folder may not be read")
    with open_image(path):
        return path


def _pictures_in(folder: Path) -> list[Path]:
    """Of any format, without earlier outputs, and with the folders that cannot be searched."""
    unreadable: list[Path] = []
    found = find_images(folder, wanted=looks_like_picture, on_error=lambda path, _: unreadable.append(path))
    files = [path for path in found if not is_output(path)] + unreadable
    if not files:
        raise FileError(f"{folder}: no images to denoise in this folder")
    return files


def _natural(path: Path) -> list[list[object]]:
    """Numbers count by their value, and a folder's files come before its subfolders."""

    def words(name: str) -> object:
        parts = re.split(r"(\d+)", name.casefold())
        return [int(part) if at % 2 else part for at, part in enumerate(parts)], name

    return [list(map(words, path.parent.parts)), [words(path.name)]]
