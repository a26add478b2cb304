"""A progress bar that appears only on a terminal, and only once the work has proved long."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

DELAY = 1.0
"""Seconds before the bar is shown. Quicker work does not even pay for importing it."""


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Gives a callback that any thread may call with the finished share."""
    shares = [0.0]
    finished = threading.Event()

    def update(share: float) -> None:
        shares[0] = share

    def show() -> None:
        start = time.monotonic()
        if finished.wait(DELAY) or not sys.stderr.isatty():
            return
        from rich import console, progress

        bar = progress.Progress(
            title,
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            "{task.fields[left]}",
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # Results that are piped must stay on stdout.
        )
        task = bar.add_task(title, total=1, left="")
        with bar:
            while not finished.is_set():
                bar.update(task, completed=shares[0], left=_time_left(time.monotonic() - start, shares[0]))
                finished.wait(0.1)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield update
    finally:
        finished.set()
        thread.join()


def _time_left(elapsed: float, share: float) -> str:
    return f"{timedelta(seconds=round(elapsed * (1 - share) / share))} left" if share > 0 else ""
