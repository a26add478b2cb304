"""Writing pictures in any format."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from degrain.errors import DegrainError, FileError
from degrain.io.atomic import atomic_file
from degrain.io.convert import fitted
from degrain.io.formats import TIFF, Format, format_named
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
) -> list[str]:
    """Write the planes that were read from `source`, atomically, and return what was dropped or changed.

    `form` defaults to what the name asks for. Only TIFF takes several planes, each as it arrives; `size` is
    their bytes in all, which decides on BigTIFF. Raises NameTakenError rather than replace a file.
    `read_record` gives `record` back for as long as the file is unchanged.
    """
    form = form or format_named(target)
    notes: list[str] = []
    stamp = b"" if record is None else blank_stamp(record)
    with _blaming(target, OSError):
        # As with a copy, a private input gives a private output.
        mode = source.stat().st_mode & 0o666 | 0o600
        with atomic_file(target, overwrite=overwrite, mode=mode) as file:
            pages = None
            for picture in pictures:
                notes += [note for note in picture.metadata.notes if note not in notes]
                with _blaming(target, Exception):  # Encoders meet odd data with every kind of exception.
                    stored = fitted(picture, form, notes)
                    if form is TIFF:
                        from degrain.io.tiff_writer import PageWriter

                        pages = pages or PageWriter(file, stored, size, (source, target))
                        pages.add(stored, notes)
                    else:
                        file.write(form.codec.encode(stored, notes, stamp))
            if pages:
                pages.close()
                file.seek(0, 2)
                file.write(stamp)
            if stamp:
                seal(file)
    return list(dict.fromkeys(notes))


@contextmanager
def _blaming(target: Path, caught: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (DegrainError, MemoryError):
        raise
    except caught as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, OSError):  # NumPy reports a short write with no error number.
            cause = error.strerror or "the disk took only part of it, and may be full"
        raise FileError(f"{target}: cannot be written: {cause}") from error
