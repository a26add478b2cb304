"""Work off the window's thread. The window asks how far it is, so no other thread ever touches Qt."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Generic, TypeVar

from degrain.core.types import Progress

Result = TypeVar("Result")


class Job(Generic[Result]):
    """Starts at once. Once `cancelled` is set or the program ends, it stops at its next report."""

    def __init__(self, work: Callable[[Progress], Result]) -> None:
        self.share = 0.0
        self.cancelled = threading.Event()
        pool = ThreadPoolExecutor(1, "degrain-napari")
        self.future = pool.submit(work, self._report)
        pool.shutdown(wait=False)

    def _report(self, share: float) -> None:
        if self.cancelled.is_set() or not threading.main_thread().is_alive():
            raise CancelledError
        self.share = max(self.share, share)
