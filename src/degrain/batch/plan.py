"""A batch's jobs: where each output goes."""

import os
import stat
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from degrain.batch.jobs import Job, Result
from degrain.batch.names import changes_format, identity, is_folder, output_names
from degrain.batch.search import Search
from degrain.errors import InputError
from degrain.io.find import expand_pattern
from degrain.io.formats import WRITABLE, format_named, is_picture_folder, suffix_of


def plan(
    source_names: list[str | os.PathLike[str]],
    target: str | os.PathLike[str] | None,
    overwrite: bool,
    passed_over: Callable[[Path, str], None],
    dtype: str | None = None,
) -> list[Job | Result]:
    """A job for each file, or its result if it is clear already that it must fail."""
    if not source_names:
        raise InputError("there is no file or folder to denoise")
    sources = [path for name in source_names for path in expand_pattern(_path(name, "a source"))]
    if target is not None and _is_file_name(target, sources):
        return [_entry(Job(sources[0], Path(target), format_is_named=True), overwrite)]

    folder = None if target is None else Path(target)
    search = Search(sources, folder)
    outputs = _outputs(search.files, sources, folder, dtype)
    names = {identity(output) for output in outputs.values()}
    for path in search.passed_over:
        if identity(path) not in names:
            passed_over(path, search.reason(path))
    jobs = (
        Job(
            path,
            output,
            format_is_named=changes_format(path, dtype),
            among_sources=not _is_beside(path, output.parent) and search.covers(output),
        )
        for path, output in ((path, outputs[path]) for path in search.files)
    )
    return [*search.failures, *(_entry(job, overwrite) for job in jobs)]


def _path(name: str | os.PathLike[str], role: str) -> Path:
    """To pathlib, an empty name, as from a variable that is not set, is the whole working folder."""
    if not os.fspath(name):
        raise InputError(f"the name of {role} is empty")
    if os.fspath(name) == "-":
        raise InputError(f"{role} cannot be a pipe: name a file or a folder, or write ./- for that name")
    path = Path(name)
    return path.resolve() if path.name in ("", "..") and is_picture_folder(path) else path


def _outputs(
    files: list[Path], sources: list[Path], folder: Path | None, dtype: str | None
) -> dict[Path, Path]:
    """A name for each file's output that is no other output's, and no input's."""
    places = _places(files, sources, folder)
    taken = {identity(name) for path in files for name in (path, Path(os.path.realpath(path)))}
    outputs = {}
    # Files that change format choose last, so that a.tif is never displaced by a.nef.
    for path in sorted(files, key=lambda path: changes_format(path, dtype)):
        names = output_names(path, _is_beside(path, places[path]), dtype)
        candidates = (places[path] / name for name in names)
        outputs[path] = next(output for output in candidates if identity(output) not in taken)
        taken.add(identity(outputs[path]))
    return outputs


def _is_beside(source: Path, folder: Path) -> bool:
    return os.path.realpath(folder) == os.path.realpath(source.parent)


def _is_file_name(target: str | os.PathLike[str], sources: list[Path]) -> bool:
    """Whether the target is one file rather than a folder. Raises if it cannot be what it has to be."""
    path = _path(target, "the output")
    if is_folder(path):
        return False
    one_file = len(sources) == 1 and not is_folder(sources[0])
    like_a_file = not os.fspath(target).endswith(("/", os.sep)) or _names_a_store(path)
    if one_file and like_a_file and path.suffix:
        format_named(path)
        return True
    if os.path.lexists(path) or (like_a_file and suffix_of(path) in WRITABLE):
        raise InputError(f"{path} is the name of a file, but the output must be a folder")
    return False


def _names_a_store(path: Path) -> bool:
    return suffix_of(path) in WRITABLE and format_named(path).is_folder


def _places(files: list[Path], sources: list[Path], folder: Path | None) -> dict[Path, Path]:
    """The folder of each output. The tree is kept from the deepest folder that holds every source."""
    if folder is None:
        return {path: path.parent for path in files}
    homes = (source if is_folder(source) else source.parent for source in sources)
    try:
        root = os.path.commonpath([os.path.abspath(home) for home in homes])  # noqa: PTH100 (keeps links)
    except ValueError as error:
        raise InputError("sources on different drives cannot share an output folder") from error
    return {path: folder / os.path.relpath(path.parent, root) for path in files}


def _entry(job: Job, overwrite: bool) -> Job | Result:
    try:
        size = max(job.source.stat().st_size, 1)
    except OSError as error:
        return Result(job.source, None, "failed", f"{job.source}: {error.strerror}")
    if not os.path.lexists(job.target):
        return replace(job, size=size)
    are_stores = is_picture_folder(job.source) and is_picture_folder(job.target)
    if not (stat.S_ISREG(job.target.lstat().st_mode) or job.target.is_symlink() or are_stores):
        return Result(
            job.source, None, "failed", f"{job.target}: cannot be written: it is not a regular file"
        )
    return replace(job, size=size if overwrite else 0)
