"""Sharing out memory between threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class WeightedSemaphore:
    """A semaphore that is taken by amounts. A request for more than there is waits to run alone."""

    def __init__(self, capacity: int) -> None:
        self.capacity = self._free = capacity
        self._queue = threading.Lock()  # Keeps small requests from overtaking a large one for ever.
        self._freed = threading.Condition()

    @contextmanager
    def share(self, amount: int) -> Iterator[None]:
        amount = min(amount, self.capacity)
        with self._queue, self._freed:
            self._freed.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._freed:
                self._free += amount
                self._freed.notify()
