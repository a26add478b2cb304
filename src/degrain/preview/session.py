"""What one run of the preview offers: its files and models, by number."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from degrain.batch.ownership import is_output
from degrain.errors import DegrainError, FileError
from degrain.io import find_images, open_image
from degrain.models.catalog import list_models
from degrain.pipeline.controls import check_sigma
from degrain.pipeline.denoiser import Denoiser, load_model
from degrain.preview.document import Document, Position
from degrain.preview.saving import Options, Saver
from degrain.preview.scene import Scene


class Session:
    """Checks the source and the options at once. One file is open at a time, which bounds the memory."""

    def __init__(self, source: Path, options: Options) -> None:
        check_sigma(options.sigma)
        source = source.absolute()
        self.files = _images_in(source) if source.is_dir() else [_checked(source)]
        root = source if source.is_dir() else source.parent
        self.names = [path.relative_to(root).as_posix() for path in self.files]

        self.denoiser: Callable[[str], Denoiser] = cache(
            partial(load_model, device=options.device, threads=options.threads)
        )
        shipped = list_models()
        if self.denoiser(options.model).models[0] not in shipped:
            options = replace(options, model=str(Path(options.model).expanduser().absolute()))
        self.options = options
        self.models = [options.model, *sorted({model.card.family for model in shipped} - {options.model})]

        self.saver = Saver()
        self._turn = threading.Lock()
        self._open: tuple[object, Document] | None = None

    @contextmanager
    def scene(self, path: Path, position: Position, stretch: bool) -> Iterator[Scene]:
        """A plane of a file, for one thread at a time."""
        with self._turn:
            yield Scene(self._document(path), position, stretch)

    def warm_up(self) -> None:
        """Decode and measure the first file while the browser starts. The page reports any fault."""
        with suppress(DegrainError, OSError), self.scene(self.files[0], Position(), False) as scene:
            scene.measure(self.denoiser(self.options.model))

    def _document(self, path: Path) -> Document:
        try:
            status = path.stat()
        except OSError as error:
            raise FileError(f"{path}: {error.strerror}") from error
        version = (path, status.st_mtime_ns, status.st_size)
        if self._open is None or self._open[0] != version:
            self.close()
            self._open = version, Document(path, self.options.sigma)
        return self._open[1]

    def close(self) -> None:
        if self._open:
            self._open[1].close()
        self._open = None


def _checked(path: Path) -> Path:
    with open_image(path):
        return path


def _images_in(folder: Path) -> list[Path]:
    """Without earlier outputs. A folder that cannot be read is listed, and says why when it is chosen."""
    unreadable: list[Path] = []
    found = find_images(folder, on_error=lambda path, error: unreadable.append(path))
    files = [path for path in found if not is_output(path)] + unreadable
    if not files:
        raise FileError(f"{folder}: no images to denoise in this folder")
    return files
