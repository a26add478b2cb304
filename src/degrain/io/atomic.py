"""Writing a file so that it is either whole or absent."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from degrain.errors import FileError


class NameTakenError(FileError):
    """An output exists, and may not be replaced."""


@contextmanager
def atomic_file(path: Path, *, overwrite: bool, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once it is complete and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The same name on every run, so that a run clears away what a killed one had to leave.
    draft = path.with_name(f".degrain-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.part")
    draft.unlink(missing_ok=True)
    nameless = _open_nameless(path.parent, mode)

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags, mode) if nameless is None else nameless

    def is_ours() -> bool:
        return draft.exists() and os.path.samestat(draft.stat(), identity)

    file = open(draft, "x+b", opener=opener)  # noqa: SIM115 (closed before it is renamed)
    identity = os.fstat(file.fileno())
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                # Any src_dir_fd makes Python call linkat, which alone follows the link to the open file.
                os.link(f"/proc/self/fd/{nameless}", draft, src_dir_fd=nameless)
            identity = os.fstat(file.fileno())  # On FAT, a file gets its number with its first data.
        if not is_ours():
            raise FileError(f"{path}: another run is writing it too")
        if not overwrite and os.path.lexists(path):
            raise NameTakenError(f"{path} exists")
        draft.replace(path)
    finally:
        if is_ours():
            draft.unlink()


def _open_nameless(folder: Path, mode: int) -> int | None:
    """A file that not even a kill can leave behind. Linux has them, on most local file systems."""
    try:
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, mode)
    except (AttributeError, OSError):
        return None
