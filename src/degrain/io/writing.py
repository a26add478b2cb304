"""Writing pictures in any format."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from degrain.errors import FileError
from degrain.io.atomic import atomic_file
from degrain.io.convert import fitted
from degrain.io.formats import TIFF, Format, format_named
from degrain.io.picture import Picture


def write_pictures(
    target: Path,
    pictures: Iterable[Picture],
    *,
    source: Path,
    form: Format | None = None,
    size: int = 0,
    overwrite: bool = False,
) -> list[str]:
    """Write the planes that were read from `source`, atomically, and return what was dropped or changed.

    `form` defaults to what the name asks for. Only TIFF takes several planes, each as it arrives; `size` is
    their bytes in all, which decides on BigTIFF. Raises NameTakenError rather than replace a file.
    """
    form = form or format_named(target)
    notes: list[str] = []

    def stored() -> Iterator[Picture]:
        for picture in pictures:
            notes.extend(picture.metadata.notes)
            yield fitted(picture, form, notes)

    try:
        # As with a copy, a private input gives a private output.
        with atomic_file(target, overwrite=overwrite, mode=source.stat().st_mode & 0o666 | 0o600) as file:
            if form is TIFF:
                from degrain.io import tiff_writer

                tiff_writer.write(file, stored(), notes, size=size, names=(source, target))
            else:
                (picture,) = stored()
                file.write(form.codec.encode(picture, notes))
    except OSError as error:
        raise FileError(f"{target}: cannot be written: {error.strerror or error}") from error
    return list(dict.fromkeys(notes))
