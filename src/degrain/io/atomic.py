"""Writing a file or folder so that it is either whole or absent."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from degrain.errors import FileError
from degrain.io.formats import ZARR_NODE

_OWNER = "owner"


class NameTakenError(FileError):
    """An output exists, and may not be replaced."""


@contextmanager
def atomic_file(path: Path, *, overwrite: bool, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once it is complete and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The same name on every run, so that a run clears away what a killed one had to leave.
    draft = path.with_name(f"{_draft_stem(path)}.part")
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


@contextmanager
def atomic_folder(path: Path, *, overwrite: bool, mode: int = 0o777) -> Iterator[Path]:
    """A folder that takes the name `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _check_replaceable(path)
    # A new name on every run, since a cluster may still be writing into a killed run's.
    for stale in path.parent.glob(f"{_draft_stem(path)}-*.part"):
        (stale / _OWNER).unlink(missing_ok=True)
        shutil.rmtree(stale, ignore_errors=True)
    home = path.with_name(f"{_draft_stem(path)}-{uuid4().hex[:8]}.part")
    home.mkdir()
    try:
        (home / _OWNER).touch()
        (draft := home / "draft").mkdir(mode)
        yield draft
        check_draft(draft)
        if not os.path.lexists(path):
            draft.rename(path)
        elif overwrite:
            _check_replaceable(path)
            _swap(draft, path, aside := home.with_suffix(".old"))
            aside.rename(home / "old")
        else:
            raise NameTakenError(f"{path} exists")
    finally:
        shutil.rmtree(home, ignore_errors=True)


def check_draft(draft: Path) -> None:
    """Raise if the folder from `atomic_folder` has been given up, or cleared away by a later run."""
    if not draft.with_name(_OWNER).exists():
        raise FileError(f"{draft.parent.parent}: another run is writing the same output here")


def _check_replaceable(path: Path) -> None:
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else None
    if names and not names.intersection(ZARR_NODE):
        raise FileError(f"{path}: a folder of other files is never replaced")


def _swap(draft: Path, path: Path, aside: Path) -> None:
    """No rename replaces a full folder. A kill between these two leaves the old one whole, at `aside`."""
    path.rename(aside)
    try:
        draft.rename(path)
    except BaseException:
        aside.rename(path)
        raise


def _draft_stem(path: Path) -> str:
    return f".degrain-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}"


def _open_nameless(folder: Path, mode: int) -> int | None:
    """A file that not even a kill can leave behind. Linux has them, on most local file systems."""
    try:
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, mode)
    except (AttributeError, OSError):
        return None
