"""`degrain FILE_OR_FOLDER...`"""

import io
import json
import logging
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from degrain.cli import Flag, printable
from degrain.cli.progress import progress_bar
from degrain.errors import InputError

if TYPE_CHECKING:
    from degrain.batch import ChannelNoise, Result

MOST_NAMES = 5


def denoise(
    *sources: str,
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    model: str = "fast",
    sigma: float | None = None,
    strength: float = 1.0,
    luma: float = 1.0,
    chroma: float = 1.0,
    dtype: str | None = None,
    axes: str | None = None,
    neighbours: Annotated[bool, Parameter(negative="--no-neighbours")] = True,
    quality: int | None = None,
    overwrite: Flag = False,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
    device: str = "auto",
    threads: int | None = None,
    scheduler: str | None = None,
) -> int:
    """Remove the noise from photos and stacks. photo.jpg gives photo.denoised.jpg.

    Parameters
    ----------
    sources
        Image files, and folders to search for them.
    output
        A file, whose suffix sets the format, or a folder, in which the tree is kept.
    model
        A name from `degrain models`, or a model folder.
    sigma
        The deviation of white Gaussian noise, in the image's own units. Without it the noise is measured.
    strength
        Up to 1, the share of the noise to remove. Up to 2, the noise is taken as so many times as strong.
    luma
        How much of the brightness noise (grain) to remove, from 0 to 1.
    chroma
        How much of the colour noise to remove, from 0 to 1.
    dtype
        uint8, uint16 or float32. The default is the input's, or float32 where rounding would undo the gain.
    axes
        A letter for each axis, such as ZCYX, for files that do not name theirs.
    neighbours
        Draw on the planes beside each plane of a stack, in depth and time, or denoise each alone.
    quality
        Of a JPEG, WebP, AVIF or HEIC output, from 1 to 100.
    overwrite
        Replace outputs that exist. Without it, finished ones are skipped and any other is an error.
    as_json
        Print a line of JSON for each file.
    device
        auto, cpu or cuda.
    threads
        How many cores to use. The default is all that the process may use.
    scheduler
        The address of a Dask scheduler whose workers see the same files.
    """
    if not sources:
        raise InputError("name an image or a folder to denoise; `degrain --help` lists the options")
    from degrain.batch import denoise_files

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the terminal's encoding.
    passed_over: dict[str, list[Path]] = defaultdict(list)
    counts: Counter[str] = Counter()
    with nullcontext() if scheduler is None else _no_logging(), progress_bar("Denoising") as progress:
        results = denoise_files(
            sources,
            output,
            model=model,
            sigma=sigma,
            strength=strength,
            luma=luma,
            chroma=chroma,
            dtype=dtype,
            axes=axes,
            neighbours=neighbours,
            quality=quality,
            overwrite=overwrite,
            device=device,
            threads=threads,
            scheduler=scheduler,
            progress=progress,
            passed_over=lambda path, reason: passed_over[reason].append(path),
        )
        with closing(results):
            for result in results:
                counts[result.status] += 1
                _report(result, as_json)
    lines = [_passed_over(paths, reason) for reason, paths in passed_over.items()]
    if counts.total() > 1 or counts["skipped"] or any(map(os.path.isdir, sources)):
        lines.append(_summary(counts))
    for line in lines:
        print(printable(line), file=sys.stderr if as_json else sys.stdout)
    return 1 if counts["failed"] else 0


@contextmanager
def _no_logging() -> Iterator[None]:
    """Dask logs tracebacks for what gets one line here."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _report(result: "Result", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(result), default=str), flush=True)
    elif result.status == "written":
        print(printable(f"{result.source} -> {result.target} ({_noise(result)})"), flush=True)
        channels = [f"{one.name}: {_noise(one)}" for one in result.channels if len(result.channels) > 1]
        for note in *channels, *result.notes:
            print(printable(f"  {note}"), flush=True)
    if result.error:
        print(printable(f"degrain: {result.error}"), file=sys.stderr)


def _noise(found: "Result | ChannelNoise") -> str:
    noise = found.noise or 0
    in_units = f"{noise:.0f}" if 100 <= noise < 1e6 else f"{noise:.3g}"
    return f"noise {found.noise_percent:.2f}% of its range, {in_units} in its units"


def _passed_over(paths: list[Path], reason: str) -> str:
    names = ", ".join(map(str, paths[:MOST_NAMES]))
    more = f" and {len(paths) - MOST_NAMES} more" if len(paths) > MOST_NAMES else ""
    return f"Passed over ({reason}): {names}{more}"


def _summary(counts: Counter[str]) -> str:
    parts = [f"{counts['written']} written"]
    if counts["skipped"]:
        parts.append(f"{counts['skipped']} skipped (the same output exists already)")
    if counts["failed"]:
        parts.append(f"{counts['failed']} failed")
    return ", ".join(parts)
