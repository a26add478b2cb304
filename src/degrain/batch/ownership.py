"""The rule for outputs: which are passed over, which count as done, and what may be replaced."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from degrain.batch.jobs import Job
from degrain.batch.record import UNKNOWN, Record, file_digest, record_of
from degrain.errors import FileError
from degrain.io.formats import MARK, split_name


class InTheWayError(FileError):
    """Another file has an output's name, and `overwrite` would replace it."""


def is_output(path: Path) -> bool:
    """Whether a search passes a file over. Outputs that were edited, or have no record, go by their name."""
    return split_name(path.name)[0].endswith(MARK) or record_of(path) is not None


def outputs_among(files: Collection[Path]) -> set[Path]:
    """Those of the files that were made from another of them, as a pattern finds them on its second run."""
    records = {path: record_of(path) for path in files}
    made_from = {path: record.source for path, record in records.items() if record}
    digests = set()
    for path in files if made_from else ():
        with suppress(FileError):  # It is reported in its turn.
            digests.add(file_digest(path))
    return {path for path, source in made_from.items() if source in digests}


def is_in_place(job: Job) -> bool:
    try:
        return job.target.samefile(job.source)
    except OSError:
        return False


def is_done(job: Job, wanted: Record, overwrite: bool) -> bool:
    """True if the output is there, and False if it may be written. Raises if another file must stay."""
    if not os.path.lexists(job.target):
        return False
    found = record_of(job.target)
    if wanted.in_place:
        # Even with `overwrite`: the original is gone, so a rerun could only denoise the result again.
        if found and found.in_place and found.settings == wanted.settings:
            return True
    elif found and (found.source, found.settings) == (wanted.source, wanted.settings):
        return not overwrite

    is_empty = job.target.lstat().st_size == 0
    obstacle = f"{job.source}: {job.target} exists, and {_describe(found, wanted, is_empty)}"
    if job.among_sources and not is_empty and (found is None or found.in_place):
        raise FileError(f"{obstacle}; under a source it is never replaced, so move it or choose another -o")
    if not overwrite:
        raise InTheWayError(f"{obstacle}; --overwrite replaces it")
    return False


def _describe(found: Record | None, wanted: Record, is_empty: bool) -> str:
    if wanted.in_place:
        return "is the source itself"
    if is_empty:
        return "is empty"
    if found is None:
        return "has no record of degrain's (it is your own, has changed, or is from an earlier release)"
    if found is UNKNOWN:
        return "is from a later release of degrain"
    if found.source == wanted.source:
        return "was made with other settings or another model"
    if found.in_place:
        return "is another picture, which was denoised in place"
    return "was made from another picture, or from this one before it changed"
