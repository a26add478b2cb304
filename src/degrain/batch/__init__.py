"""Denoising files and folders, here or on a cluster."""

import os
from collections.abc import Callable, Generator, Iterable
from pathlib import Path

from numpy.typing import DTypeLike

from degrain.batch.jobs import ChannelNoise, Job, Result, Settings
from degrain.batch.local import run_locally
from degrain.batch.plan import plan
from degrain.core.arrays import Axes, axis_letters
from degrain.core.pixels import as_dtype
from degrain.core.types import Progress
from degrain.pipeline.controls import Controls

__all__ = ["ChannelNoise", "Result", "denoise_files"]

StrPath = str | os.PathLike[str]


def denoise_files(
    sources: StrPath | Iterable[StrPath],
    target: StrPath | None = None,
    *,
    model: StrPath = "fast",
    sigma: float | None = None,
    strength: float = 1.0,
    luma: float = 1.0,
    chroma: float = 1.0,
    dtype: DTypeLike | None = None,
    axes: Axes = None,
    neighbours: bool = True,
    quality: int | None = None,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    passed_over: Callable[[Path, str], None] | None = None,
) -> Generator[Result, None, None]:
    """Denoise files and folders, and yield a `Result` for each file, in order. Work starts on iteration.

    `target` is a file, for one source file, or a folder, in which the sources' tree is kept. Without it,
    `photo.jpg` gives `photo.denoised.jpg`. An output that was made from the same source with the same
    settings is skipped, and any other file in its place is a failure, unless `overwrite` is set.
    A bad file gives a failed result and the rest go on; bad options or a bad model raise.
    `dtype` is uint8, uint16 or float32: by default the source's, or float32 if rounding undoes the gain.
    `axes` are for files that do not name theirs, and `quality`, from 1 to 100, is for lossy formats.
    Without `neighbours`, each plane of a stack is denoised alone.
    `scheduler` is the address of a Dask scheduler whose workers see the same paths.
    `progress` gets the finished share of the whole batch, from any thread.
    `passed_over` gets each picture that is not taken as a source, such as an earlier output, and the reason.
    """
    settings = Settings(
        os.fspath(model),
        sigma,
        Controls(strength, luma, chroma),
        dtype=None if dtype is None else as_dtype(dtype).name,
        axes=None if axes is None else axis_letters(axes),
        neighbours=bool(neighbours),
        quality=quality,
        overwrite=overwrite,
        device=device,
        threads=threads,
    )
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    entries = plan(list(paths), target, overwrite, passed_over or _ignore, settings.dtype)
    jobs = [entry for entry in entries if isinstance(entry, Job)]
    if scheduler is None:
        results = run_locally(jobs, settings, progress or _ignore)
    else:
        from degrain.batch.cluster import run_on_cluster

        results = run_on_cluster(scheduler, jobs, settings, progress or _ignore)
    try:
        for entry in entries:
            yield next(results) if isinstance(entry, Job) else entry
    finally:
        results.close()


def _ignore(*arguments: object) -> None:
    pass
