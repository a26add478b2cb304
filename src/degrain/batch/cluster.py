"""Running a batch on a Dask cluster whose workers see the same files, through the `cluster` extra."""

import threading
from collections.abc import Generator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from uuid import uuid4

from degrain.batch.jobs import Job, Result, Settings, Tally
from degrain.batch.worker import Worker
from degrain.core.types import Progress
from degrain.errors import DegrainError, MissingExtraError

try:
    import distributed
except ImportError as error:
    raise MissingExtraError("Running on a cluster", "cluster") from error

CONNECT_SECONDS = 10
_lock = threading.Lock()


def run_on_cluster(
    address: str, jobs: list[Job], settings: Settings, progress: Progress
) -> Generator[Result, None, None]:
    if Path(settings.model).is_dir():
        settings = replace(settings, model=str(Path(settings.model).absolute()))
    tally = Tally([job.size for job in jobs], progress)
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DegrainError(f"no Dask scheduler answers at {address}") from error
    with client:
        portable = [replace(job, source=job.source.absolute(), target=job.target.absolute()) for job in jobs]
        futures = client.map(
            _run, portable, pure=False, settings=settings, batch=uuid4().hex, files=len(jobs)
        )
        indices = {future.key: index for index, future in enumerate(futures)}
        results: dict[int, Result] = {}
        arrivals = distributed.as_completed(futures, loop=client.loop)
        del futures
        for wanted in range(len(jobs)):
            while wanted not in results:
                future = next(arrivals)
                index = indices[future.key]
                results[index] = _outcome(future, jobs[index])
                future.release()  # Or the loss of its worker would make Dask do the file again.
                tally.update(index, 1)
            yield results.pop(wanted)


def _outcome(future: distributed.Future, job: Job) -> Result:
    try:
        result: Result = future.result()
    except distributed.KilledWorker:
        return Result(job.source, None, "failed", f"{job.source}: every worker that took it died")
    except (distributed.client.FutureCancelledError, OSError) as cause:
        raise DegrainError("the Dask scheduler was lost; run the same command again to carry on") from cause
    except DegrainError:
        raise
    except Exception as cause:  # Such as a worker or scheduler without degrain.
        raise DegrainError(f"the cluster failed with {type(cause).__name__}: {cause}") from cause
    error = result.error and result.error.replace(str(result.source), str(job.source))
    return replace(result, source=job.source, target=result.target and job.target, error=error)


def _run(job: Job, settings: Settings, batch: str, files: int) -> Result:
    """Runs on a Dask worker, which keeps to as many cores as it has threads."""
    with _lock:
        worker = _worker(distributed.get_worker().state.nthreads, settings, batch, files)
    result = worker.run(job, lambda share: None)
    # The plan found no output, so one that is there now is from a worker that died before it could say so.
    return replace(result, status="written") if result.status == "skipped" else result


@lru_cache(maxsize=2)
def _worker(threads: int, settings: Settings, batch: str, files: int) -> Worker:
    """One for each batch, so that the model is loaded once, yet a retrained one is never served stale."""
    return Worker(settings, settings.threads or threads, files)
