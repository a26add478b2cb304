"""Running a batch on a Dask cluster whose workers see the same files, through the `cluster` extra."""

import operator
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from uuid import uuid4

from degrain.batch.blocks import BlockWorker, Outcome, Spreader
from degrain.batch.jobs import Job, Result, Settings, WeightedProgress
from degrain.core.types import Progress
from degrain.errors import DegrainError, InputError, MissingExtraError
from degrain.io.formats import is_picture_folder

try:
    import distributed
except ImportError as error:
    raise MissingExtraError("Running on a cluster", "cluster") from error

CONNECT_SECONDS = 10
PATIENCE = 15.0
"""Seconds for a scheduler to answer, and for a cluster that has no worker to get one."""
_LOST = "the Dask scheduler was lost; run the same command again to carry on"
_lock = threading.Lock()


def run_on_cluster(
    address: str, jobs: list[Job], settings: Settings, progress: Progress
) -> Generator[Result, None, None]:
    if not address:
        raise InputError("the scheduler's address is empty")
    if Path(settings.model).is_dir():
        settings = replace(settings, model=str(Path(settings.model).absolute()))
    total = WeightedProgress([job.size or 1 for job in jobs], progress)
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DegrainError(f"no Dask scheduler answers at {address}") from error
    with client:
        portable = [replace(job, source=job.source.absolute(), target=job.target.absolute()) for job in jobs]
        was_there = [os.path.lexists(job.target) for job in jobs]
        files = sum(job.size > 0 for job in jobs)
        batch, numbers = uuid4().hex, {str(job.target): index for index, job in enumerate(portable)}
        client.subscribe_topic(batch, lambda event: total.update(numbers[event[1][0]], event[1][1]))
        futures = client.map(_run, portable, pure=False, settings=settings, batch=batch, files=files)
        indices = {future.key: index for index, future in enumerate(futures)}
        results: dict[int, Result] = {}
        arrivals = _as_completed(client, futures)
        for wanted in range(len(jobs)):
            while wanted not in results:
                future = next(arrivals)
                index = indices[future.key]
                results[index] = _outcome(future, jobs[index])
                future.release()  # Or the loss of its worker would make Dask do the file again.
                total.update(index, 1)
            result = results.pop(wanted)
            # An output that is new yet done is from a worker that died before it could say so.
            is_new = result.status == "skipped" and not was_there[wanted]
            yield replace(result, status="written") if is_new else result


def _as_completed(
    client: distributed.Client, futures: list[distributed.Future]
) -> Iterator[distributed.Future]:
    """Dask's own waits for ever on a cluster that has no worker, or whose scheduler has stopped answering."""
    done: SimpleQueue[distributed.Future] = SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    last_manned = time.monotonic()
    while True:
        with suppress(Empty):
            yield done.get(timeout=PATIENCE / 15)
            last_manned = time.monotonic()
            continue
        try:
            workers = client.nthreads(callback_timeout=PATIENCE)
        except Exception as cause:  # What a closed client raises depends on how far it has got.
            raise DegrainError(_LOST) from cause
        if workers:
            last_manned = time.monotonic()
        elif time.monotonic() - last_manned > PATIENCE:
            raise DegrainError("the Dask scheduler has no worker; start one, and run the same command again")


def _outcome(future: distributed.Future, job: Job) -> Result:
    try:
        result: Result = future.result()
    except distributed.KilledWorker:
        return Result(job.source, None, "failed", f"{job.source}: every worker that took it died")
    except (distributed.client.FutureCancelledError, OSError) as cause:
        raise DegrainError(_LOST) from cause
    except DegrainError:
        raise
    except Exception as cause:  # Such as a worker or scheduler without degrain.
        raise DegrainError(f"the cluster failed with {type(cause).__name__}: {cause}") from cause
    error = result.error
    for path in job.source, job.target:
        error = error and error.replace(str(path.absolute()), str(path))
    target, in_the_way = result.target and job.target, result.in_the_way and job.target
    return replace(result, source=job.source, target=target, error=error, in_the_way=in_the_way)


def _run(job: Job, settings: Settings, batch: str, files: int) -> Result:
    """Runs on a Dask worker. For a Zarr store, it gives up its thread and hands out blocks."""
    if not is_picture_folder(job.source):
        return _local_worker(settings, batch, files).run(job, lambda share: None)
    log_event = distributed.get_worker().log_event
    with distributed.worker_client() as client:

        def spread(tasks: Sequence[Callable[[], Outcome]]) -> Iterator[Outcome]:
            futures = client.map(operator.call, tasks, pure=False)
            try:
                for future in distributed.as_completed(futures, loop=client.loop):
                    yield future.result()
                    future.release()
            finally:
                client.cancel(futures)

        threads = sum(client.nthreads().values())
        spreader = Spreader(settings, threads, spread, partial(_local_worker, settings, batch, files))
        return spreader.run(job, lambda share: log_event(batch, (str(job.target), share)))


def _local_worker(settings: Settings, batch: str, files: int) -> BlockWorker:
    """That of this Dask worker, which keeps to as many cores as it has threads."""
    with _lock:
        return _worker(distributed.get_worker().state.nthreads, settings, batch, files)


@lru_cache(maxsize=2)
def _worker(threads: int, settings: Settings, batch: str, files: int) -> BlockWorker:
    """One for each batch, so that the model is loaded once, yet a retrained one is never served stale."""
    return BlockWorker(settings, settings.threads or threads, files)
