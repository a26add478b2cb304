"""Running a batch on this machine's threads."""

import threading
from collections.abc import Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial

from degrain.batch.jobs import Job, Result, Settings, Tally
from degrain.batch.worker import Worker
from degrain.core.threads import usable_cores
from degrain.core.types import Progress


def run_locally(jobs: list[Job], settings: Settings, progress: Progress) -> Generator[Result, None, None]:
    cores = settings.threads or usable_cores()
    worker = Worker(settings, cores, len(jobs))
    tally = Tally([job.size for job in jobs], progress)
    stopped = threading.Event()

    def report(index: int, share: float) -> None:
        if stopped.is_set():
            raise CancelledError
        tally.update(index, share)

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
