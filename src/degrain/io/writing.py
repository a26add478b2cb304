"""Writing pictures in any format."""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from degrain.errors import DegrainError, FileError
from degrain.io import memory
from degrain.io.atomic import atomic_file, atomic_folder
from degrain.io.convert import fitted
from degrain.io.folder_record import seal_folder
from degrain.io.formats import Format, format_named
from degrain.io.output import FolderOutput, Output
from degrain.io.picture import Picture
from degrain.io.record import blank_stamp, seal


def write_pictures(
    target: Path,
    pictures: Iterable[Picture],
    *,
    source: Path,
    form: Format | None = None,
    size: int = 0,
    overwrite: bool = False,
    record: str | None = None,
    quality: int | None = None,
    provenance: str = "",
    close_source: Callable[[], None] = lambda: None,
) -> list[str]:
    """Write the planes that were read from `source`, atomically, and return what was dropped or changed.

    `form` defaults to what the name asks for. Planes are stored as they arrive; `size` is their
    bytes in all, which decides on BigTIFF. Raises NameTakenError rather than replace a file.
    `read_record` gives `record` back for as long as the file is unchanged. `provenance`, which names
    the settings, goes into the history of a format that has one. `close_source` is called before the
    output takes its name, as Windows cannot replace a file that is open.
    """
    form = form or format_named(target)
    stamp = b"" if record is None else blank_stamp(record)
    upstream: list[Exception] = []
    notes: list[str] = []

    def planes() -> Iterator[Picture]:
        try:
            yield from pictures
        except Exception as error:
            upstream.append(error)
            raise

    def stored(picture: Picture) -> Picture:
        if quality is not None:
            picture = replace(picture, metadata=replace(picture.metadata, lossless=False))
        metadata, changes = picture.metadata, list[str]()
        result = fitted(picture, form, changes)
        lost = [f"dropped {name}" for name in metadata.dropped]
        if in_place and (lost or changes or (metadata.format and metadata.format.becomes)):
            cause = "; ".join(lost + changes or metadata.notes)
            raise FileError(
                f"{source}: not replaced, as the result lacks part of it ({cause}); write it elsewhere"
            )
        notes.extend(note for note in (*metadata.notes, *lost, *changes) if note not in notes)
        return result

    with blaming_output(target, upstream):
        in_place = overwrite and target.exists() and target.samefile(source)
        if form.is_folder:
            with folder_output(target, source, overwrite, record) as folder:
                form.writer()(FolderOutput(folder, source, provenance, notes), map(stored, planes()))
        else:
            # As with a copy, a private input gives a private output.
            mode = source.stat().st_mode & 0o666 | 0o600
            with atomic_file(target, overwrite=overwrite, mode=mode) as file:
                output = Output(file, source, target, size, stamp, quality, provenance, notes)
                form.writer()(output, map(stored, planes()))
                if stamp:
                    seal(file)
                close_source()
    if quality is not None and not form.is_lossy:
        notes.append(f"{form.name} is lossless, so the quality does not apply")
    return list(dict.fromkeys(notes))


@contextmanager
def folder_output(target: Path, source: Path, overwrite: bool, record: str | None) -> Iterator[Path]:
    """An empty folder, which gets the record and the name `target` when the block ends."""
    inner, outer = sorted((source.resolve(), target.resolve()), key=lambda path: -len(path.parts))
    if outer in inner.parents:
        raise FileError(f"{target}: of an output and its source, neither can lie inside the other")
    with atomic_folder(target, overwrite=overwrite, mode=source.stat().st_mode & 0o777 | 0o700) as folder:
        yield folder
        if record is not None:
            seal_folder(folder, record)


@contextmanager
def blaming_output(target: Path, upstream: Container[Exception] = ()) -> Iterator[None]:
    """Turn whatever an encoder raises into one line that names the file. It did not raise `upstream`."""
    try:
        yield
    except Exception as error:  # Encoders meet odd data with every kind of exception.
        if error in upstream or isinstance(error, DegrainError | MemoryError):
            raise
        memory.raise_if_short(error, 0)
        raise FileError(f"{target}: cannot be written: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):  # NumPy reports a short write with no error number.
        return error.strerror or "the disk took only part of it, and may be full"
    return str(error).partition("\n")[0]
