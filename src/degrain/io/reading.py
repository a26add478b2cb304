"""Opening an image of any format."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from degrain.errors import FileError, ForkError, MissingExtraError
from degrain.io import memory
from degrain.io.formats import format_of
from degrain.io.picture import ImageFile, Picture


@contextmanager
def open_image(path: str | os.PathLike[str]) -> Iterator[ImageFile]:
    """Read a file's header, and refuse it if it is past the pixel limit. Planes are decoded on demand."""
    path = Path(path)
    with ExitStack() as resources:
        with _blaming(path, "file"):
            form = format_of(path)
        with _blaming(path, form.name):
            file = form.reader()(path, resources)

        def read(index: int) -> Picture:
            with _blaming(path, form.name, file.plane_bytes):
                return file.read(index)

        yield replace(file, read=read, close=resources.close)


def read_picture(path: str | os.PathLike[str]) -> Picture:
    """The one picture in a file, with its alpha and metadata."""
    with open_image(path) as file:
        if file.plane_count > 1:
            raise FileError(f"{path}: a stack of {file.plane_count} planes, where one picture is needed")
        return file.read(0)


def read_image(path: str | os.PathLike[str]) -> NDArray[Any]:
    """The pixels of the one picture in a file, as stored: HxW or HxWxC, without alpha and not rotated."""
    return read_picture(path).pixels


def read_planes(path: str | os.PathLike[str]) -> Iterator[NDArray[Any]]:
    """Every plane and channel of a file, one at a time: each HxW, or HxWx3 if it is RGB."""
    with open_image(path) as file:
        for index in range(file.plane_count):
            yield from (part[..., 0] if part.shape[2] == 1 else part for part in file.read(index).parts)


@contextmanager
def _blaming(path: Path, format_name: str, plane_bytes: int = 0) -> Iterator[None]:
    """Turn whatever a decoder raises into one line that names the file."""
    try:
        yield
    except (ForkError, MissingExtraError, MemoryError):
        raise
    except FileError as error:
        raise FileError(f"{path}: {error}") from error
    except Exception as error:  # Decoders meet bad data with every kind of exception.
        memory.raise_if_short(error, plane_bytes)
        cause = (
            getattr(error, "strerror", None)
            or f"the {format_name} data is damaged, cut short or of a rare kind"
        )
        raise FileError(f"{path}: {cause}") from error
