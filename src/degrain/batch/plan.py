"""Which files a batch reads, and the name of each output."""

import os
import stat
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

from degrain.batch.jobs import Job, Result
from degrain.errors import FileError, InputError
from degrain.io.find import find_images
from degrain.io.formats import (
    MARK,
    READABLE,
    UNREADABLE,
    WRITABLE,
    format_named,
    marked,
    output_suffix,
    split_name,
)


def plan(sources: list[Path], target: str | os.PathLike[str] | None, overwrite: bool) -> list[Job | Result]:
    """A job for each file that needs work, and the result of each that does not."""
    if not sources:
        raise InputError("there is no file or folder to denoise")
    if target is not None and _is_file_name(target, sources):
        return [_entry(sources[0], Path(target), overwrite, named=True)]

    folder = None if target is None else Path(target)
    failures: list[Result] = []
    files = _inputs(sources, folder, failures)
    places = _places(files, sources, folder)
    taken = {_identity(name) for path in files for name in (path, Path(os.path.realpath(path)))}
    outputs = {}
    # Files that change format choose last, so that a.tif is never displaced by a.nef.
    for path in sorted(files, key=lambda path: output_suffix(path.suffix) != path.suffix):
        beside = places[path].resolve() == path.parent.resolve()
        candidates = (places[path] / name for name in _names(path, beside))
        outputs[path] = next(output for output in candidates if _identity(output) not in taken)
        taken.add(_identity(outputs[path]))
    return [*failures, *(_entry(path, outputs[path], overwrite) for path in files)]


def _is_file_name(target: str | os.PathLike[str], sources: list[Path]) -> bool:
    """Whether the target is one file rather than a folder. Raises if it cannot be what it has to be."""
    path = Path(target)
    if _is_folder(path):
        return False
    one_file = len(sources) == 1 and not _is_folder(sources[0])
    like_a_file = not os.fspath(target).endswith(("/", os.sep))
    if one_file and like_a_file and path.suffix:
        format_named(path)
        return True
    if os.path.lexists(path) or (like_a_file and path.suffix.lower() in WRITABLE):
        raise InputError(f"{path} is the name of a file, but the output must be a folder")
    return False


def _inputs(sources: list[Path], folder: Path | None, failures: list[Result]) -> list[Path]:
    """Each file once, without earlier outputs."""

    def fail(path: Path, error: FileError) -> None:
        failures.append(Result(path, None, "failed", str(error)))

    found: dict[Path, Path] = {}
    for source in sources:
        files = [source]
        if _is_folder(source):
            failed = len(failures)
            exclude = [folder] if folder else []
            files = find_images(source, suffixes=READABLE | UNREADABLE, exclude=exclude, on_error=fail)
            files = [path for path in files if not split_name(path.name)[0].endswith(MARK)]
            if not files and len(failures) == failed:
                fail(source, FileError(f"{source}: no images to denoise in this folder"))
        for path in files:
            found.setdefault(path.parent.resolve() / path.name, path)
    # A second `degrain *.jpg` names the first one's outputs too.
    earlier = {path.with_name(next(_names(path, beside=True))) for path in found}
    return [path for real, path in found.items() if real not in earlier]


def _places(files: list[Path], sources: list[Path], folder: Path | None) -> dict[Path, Path]:
    """The folder of each output. The tree is kept from the deepest folder that holds every source."""
    if folder is None:
        return {path: path.parent for path in files}
    homes = (source if _is_folder(source) else source.parent for source in sources)
    try:
        root = os.path.commonpath([os.path.abspath(home) for home in homes])  # noqa: PTH100 (keeps links)
    except ValueError as error:
        raise InputError("sources on different drives cannot share an output folder") from error
    return {path: folder / os.path.relpath(path.parent, root) for path in files}


def _names(source: Path, beside: bool) -> Iterator[str]:
    """Names for an output, the best first."""
    stem, suffix = split_name(source.name)
    stems = [stem]
    if output_suffix(suffix) != suffix:
        stems, suffix = [stem, source.name], output_suffix(suffix)
    for name in chain(stems, (f"{stem}-{number}" for number in count(2))):
        yield marked(name, suffix) if beside else name + suffix


def _identity(path: Path) -> str:
    """Equal for names that some file system takes for the same file."""
    return str(path.parent.resolve() / path.name).casefold()


def _entry(source: Path, target: Path, overwrite: bool, named: bool = False) -> Job | Result:
    try:
        status = source.stat()
    except OSError as error:
        return Result(source, None, "failed", f"{source}: {error.strerror}")
    if os.path.lexists(target):
        if not stat.S_ISREG(target.lstat().st_mode) and not target.is_symlink():
            return Result(source, None, "failed", f"{target}: cannot be written: it is not a regular file")
        if not overwrite:
            return Result(source, target, "skipped")
    return Job(source, target, max(status.st_size, 1), named)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises where this one says no)
