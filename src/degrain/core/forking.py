"""Forked processes, which inherit their parent's locks but not the threads that would release them."""

import concurrent.futures.thread  # noqa: F401 (its fork handler takes a lock, so it must run after ours)
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from degrain.errors import ForkError

_entry = threading.Lock()
_changed = threading.Condition()
_busy: set[int] = set()


@contextmanager
def postponing_forks() -> Iterator[None]:
    """A fork on another thread waits until this block ends, so that no lock taken in it is lost."""
    if threading.get_ident() in _busy:
        yield
        return
    try:
        with _entry:
            _busy.add(threading.get_ident())
        yield
    finally:
        with _changed:
            _busy.discard(threading.get_ident())
            _changed.notify()


def _before_fork() -> None:
    _entry.acquire()
    _changed.acquire()
    _changed.wait_for(lambda: _busy <= {threading.get_ident()})


def _after_fork() -> None:
    _changed.release()
    _entry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


class ForkGuard:
    """For a library that keeps threads of its own, and so hangs in a fork of a process that has used it."""

    def __init__(self, library: str) -> None:
        self._library = library
        self._user: int | None = None

    def check(self) -> None:
        """Call before each use."""
        self._user = self._user or os.getpid()
        if self._user != os.getpid():
            raise ForkError(
                f"{self._library} was in use before this process was forked, and would hang: "
                'start workers with multiprocessing.get_context("spawn")'
            )
