"""Finding the images under a folder."""

import os
from collections import deque
from collections.abc import Callable, Collection
from pathlib import Path

from degrain.errors import FileError
from degrain.io.formats import READABLE


def find_images(
    folder: str | os.PathLike[str],
    *,
    suffixes: Collection[str] = READABLE,
    exclude: Collection[Path] = (),
    on_error: Callable[[Path, FileError], None] | None = None,
) -> list[Path]:
    """Every image under `folder`, sorted, without hidden files and the folders in `exclude`.

    Links are followed, but each folder is entered once, and never one above `folder`.
    A folder that cannot be listed goes to `on_error`, or else raises.
    """
    root = Path(folder)
    seen = {*root.resolve().parents, *(path.resolve() for path in exclude)} - {root.resolve()}
    found: list[Path] = []
    waiting = deque([root])
    while waiting:
        current = waiting.popleft()
        if (real := current.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(path for path in current.iterdir() if not path.name.startswith("."))
            folders = {path for path in entries if path.is_dir()}
        except OSError as cause:
            error = FileError(f"{current}: {cause.strerror}")
            if on_error is None:
                raise error from cause
            on_error(current, error)
            continue
        for path in entries:
            if path in folders:
                # Links wait until last, so that a folder is found under its own name if it can be.
                (waiting.append if path.is_symlink() else waiting.appendleft)(path)
            elif path.suffix.lower() in suffixes:
                found.append(path)
    return sorted(found)


class Partners:
    """Finds the other half of a pair: the file of the same name, or else one with another suffix."""

    def __init__(self, files: Collection[Path]) -> None:
        self._files, self._by_stem = set(files), {path.with_suffix(""): path for path in files}

    def find(self, wanted: Path) -> Path | None:
        return wanted if wanted in self._files else self._by_stem.get(wanted.with_suffix(""))
