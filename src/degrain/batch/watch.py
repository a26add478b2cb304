"""Noticing that another program has been at a job's files while it ran."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from degrain.batch.jobs import Job
from degrain.errors import FileError
from degrain.io.atomic import NameTakenError

Item = TypeVar("Item")


class Watch:
    """What was decided about a source and its output holds only while they are as they were."""

    def __init__(self, job: Job) -> None:
        self._job, self._source, self._target = job, _version(job.source), _version(job.target)
        self.target_existed = os.path.lexists(job.target)

    def over(self, pictures: Iterable[Item]) -> Iterator[Item]:
        """Raises after the last picture, which is just before the output would take its name."""
        yield from pictures
        if _version(self._job.target) != self._target:
            raise NameTakenError(f"{self._job.target}: it changed while its source was being denoised")
        if _version(self._job.source) != self._source:
            raise FileError(f"{self._job.source}: it changed while it was being denoised")


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
