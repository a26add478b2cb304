"""Which files a batch takes from its sources."""

import os
from pathlib import Path

from degrain.batch.jobs import Result
from degrain.batch.names import identity, is_folder, output_names, real_place
from degrain.batch.ownership import is_output, outputs_among
from degrain.errors import FileError
from degrain.io.find import find_images, looks_like_picture


class Search:
    """Sorts every picture under the sources into `files`, which has each once, and `passed_over`."""

    def __init__(self, sources: list[Path], output_folder: Path | None) -> None:
        self.failures: list[Result] = []
        self._output_folder = output_folder and Path(os.path.realpath(output_folder))
        self._roots: list[Path] = []
        self._pictures: dict[Path, Path] = {}
        taken: dict[Path, Path] = {}
        for source in sources:
            for path in self._search(source) if is_folder(source) else [source]:
                taken.setdefault(real_place(path), path)
        self._pictures |= taken

        # A second `degrain *.jpg` names the first one's outputs too.
        beside = {path.with_name(next(output_names(path, beside=True))) for path in taken}
        named = {real_place(source) for source in sources if not is_folder(source)} - beside
        earlier = beside | (outputs_among(named) if len(named) > 1 else set())
        self.files = [path for real, path in taken.items() if real not in earlier]
        self.passed_over = [
            path for real, path in self._pictures.items() if real not in taken or real in earlier
        ]
        self._identities = {identity(path) for path in self._pictures}

    def reason(self, path: Path) -> str:
        """Why a picture was passed over."""
        return "denoised already" if is_output(path) else "in the output folder"

    def covers(self, path: Path) -> bool:
        """Whether a name lies under a source folder, directly or through a link."""
        name = Path(identity(path))
        return str(name) in self._identities or any(name.is_relative_to(root) for root in self._roots)

    def _search(self, folder: Path) -> list[Path]:
        failed = len(self.failures)
        root, outputs = folder.resolve(), self._output_folder
        self._roots.append(Path(str(root).casefold()))
        pictures = find_images(folder, wanted=looks_like_picture, on_error=self._fail)
        files = []
        for path in pictures:
            real = real_place(path)
            self._pictures.setdefault(real, path)
            is_kept_apart = outputs and real.is_relative_to(outputs) and not root.is_relative_to(outputs)
            if not is_kept_apart and not is_output(path):
                files.append(path)
        if not files and len(self.failures) == failed:
            rest = ", only outputs; name the files to denoise them again" if pictures else ""
            self._fail(folder, FileError(f"{folder}: no images to denoise in this folder{rest}"))
        return files

    def _fail(self, path: Path, error: FileError) -> None:
        self.failures.append(Result(path, None, "failed", str(error)))
