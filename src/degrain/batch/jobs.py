"""What a batch hands to its workers, and what comes back."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Literal

from degrain.core.threads import check_threads
from degrain.core.types import Progress
from degrain.errors import InputError
from degrain.pipeline.controls import Controls, check_sigma

FILE_DTYPES = ("uint8", "uint16", "float32")
NOT_RECORDED = {"recorded": False}
"""Marks a setting that is no part of what makes two outputs the same."""


@dataclass(frozen=True)
class Settings:
    """The options of a batch, as `denoise_files` describes them.

    An output's record covers each by its name, unless it has its default. So give a new one a default that
    does what was done without it.
    """

    model: str = field(default="fast", metadata=NOT_RECORDED)
    """Its weights are recorded instead."""
    sigma: float | None = None
    controls: Controls = field(default_factory=Controls)
    dtype: str | None = None
    axes: str | None = None
    neighbours: bool = True
    quality: int | None = None
    overwrite: bool = field(default=False, metadata=NOT_RECORDED)
    device: str = field(default="auto", metadata=NOT_RECORDED)
    threads: int | None = field(default=None, metadata=NOT_RECORDED)

    def __post_init__(self) -> None:
        check_sigma(self.sigma)
        check_threads(self.threads)
        if self.dtype not in (None, *FILE_DTYPES):
            raise InputError(f"a file's dtype must be one of {', '.join(FILE_DTYPES)}, not {self.dtype}")
        if self.quality is not None and not (isinstance(self.quality, Integral) and 1 <= self.quality <= 100):
            raise InputError(f"quality must be a whole number from 1 to 100, not {self.quality!r}")


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    size: int = 0
    """The bytes to denoise: the source's, or 0 if its output is only to be checked."""
    format_is_named: bool = False
    """The output's suffix decides its format, as when the user named it. Otherwise the source's is kept."""
    among_sources: bool = False
    """The output lies under a source folder, with a name that an original could have."""


@dataclass(frozen=True)
class ChannelNoise:
    name: str
    """The file's own for it, or else "channel 1" and so on."""
    noise: float
    noise_percent: float


@dataclass(frozen=True)
class Result:
    """What became of one file."""

    source: Path
    target: Path | None
    status: Literal["written", "skipped", "failed"]
    """It is "skipped" if the output was made from this source, with these settings, before."""
    error: str | None = None
    """For a failure: one line with the file's name and the cause."""
    notes: tuple[str, ...] = ()
    """Whatever had to be dropped or changed."""
    noise: float | None = None
    """The noise's RMS, in the image's own units, over all channels."""
    seconds: float = 0.0
    in_the_way: Path | None = None
    """For a failure that `overwrite` would mend: the file that has the output's name."""
    noise_percent: float | None = None
    """The noise as a percentage of the picture's range, which can be compared between files."""
    channels: tuple[ChannelNoise, ...] = ()
    """The noise of each channel that is denoised apart. RGB counts as one."""


class WeightedProgress:
    """Adds up the progress of parts that run at the same time."""

    def __init__(self, weights: Sequence[float], report: Progress) -> None:
        self._weights, self._total, self._report = weights, sum(weights), report
        self._shares = [0.0] * len(weights)
        self._done = 0.0
        self._lock = threading.Lock()

    def update(self, part: int, share: float) -> None:
        with self._lock:
            share = max(share, self._shares[part])  # A part that starts again does not turn the bar back.
            self._done += (share - self._shares[part]) * self._weights[part]
            self._shares[part] = share
            self._report(min(round(self._done / self._total, 9), 1.0))
