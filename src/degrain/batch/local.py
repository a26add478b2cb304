"""Running a batch on this machine's threads."""

import threading
from collections.abc import Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial

from degrain.batch.jobs import Job, Result, Settings, WeightedProgress
from degrain.batch.worker import Worker
from degrain.core.memory import address_space_limit
from degrain.core.threads import usable_cores
from degrain.core.types import Progress

ROOM_FOR_A_CORE = 2**29
"""The address space for a core's tiles, threads and heaps. Without it, native libraries abort."""


def run_locally(jobs: list[Job], settings: Settings, progress: Progress) -> Generator[Result, None, None]:
    cores = min(settings.threads or usable_cores(), max(address_space_limit() // ROOM_FOR_A_CORE, 1))
    worker = Worker(settings, cores, sum(job.size > 0 for job in jobs))
    total = WeightedProgress([job.size or 1 for job in jobs], progress)
    stopped = threading.Event()

    def report(index: int, share: float) -> None:
        if stopped.is_set():
            raise CancelledError
        total.update(index, share)

    # One file more than there are cores, so that one is being read or written while the cores denoise.
    pool = ThreadPoolExecutor(cores + 1, "degrain-file")
    try:
        futures = [pool.submit(worker.run, job, partial(report, index)) for index, job in enumerate(jobs)]
        worker.load()  # While the first files are decoded.
        for future in futures:
            yield future.result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
