"""`degrain FILE_OR_FOLDER...`"""

import io
import json
import sys
from collections import Counter
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from degrain.cli import printable
from degrain.cli.progress import progress_bar
from degrain.errors import InputError

if TYPE_CHECKING:
    from degrain.batch import Result


def denoise(
    *sources: Path,
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    model: str = "fast",
    sigma: float | None = None,
    strength: float = 1.0,
    luma: float = 1.0,
    chroma: float = 1.0,
    overwrite: Annotated[bool, Parameter(negative="")] = False,
    as_json: Annotated[bool, Parameter(name="--json", negative="")] = False,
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
        How much of the noise to remove, from 0 to 1.
    luma
        How much of the brightness noise (grain) to remove, from 0 to 1.
    chroma
        How much of the colour noise to remove, from 0 to 1.
    overwrite
        Replace outputs that exist, instead of skipping them.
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
    alone = len(sources) == 1 and not sources[0].is_dir()
    counts: Counter[str] = Counter()
    with progress_bar("Denoising") as progress:
        results = denoise_files(
            sources,
            output,
            model=model,
            sigma=sigma,
            strength=strength,
            luma=luma,
            chroma=chroma,
            overwrite=overwrite,
            device=device,
            threads=threads,
            scheduler=scheduler,
            progress=progress,
        )
        with closing(results):
            for result in results:
                counts[result.status] += 1
                _report(result, alone, as_json)
    if not alone:
        print(_summary(counts), file=sys.stderr if as_json else sys.stdout)
    return 1 if counts["failed"] or (alone and counts["skipped"]) else 0


def _report(result: "Result", alone: bool, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(result), default=str), flush=True)
    elif result.status == "written":
        print(printable(f"{result.source} -> {result.target} (noise {result.noise:.3g})"), flush=True)
        for note in result.notes:
            print(f"  {note}", flush=True)
    if result.error:
        print(printable(f"degrain: {result.error}"), file=sys.stderr)
    elif result.status == "skipped" and alone:
        print(printable(f"degrain: {result.target} exists; --overwrite replaces it"), file=sys.stderr)


def _summary(counts: Counter[str]) -> str:
    parts = [f"{counts['written']} written"]
    if counts["skipped"]:
        parts.append(f"{counts['skipped']} skipped (the output exists; --overwrite replaces it)")
    if counts["failed"]:
        parts.append(f"{counts['failed']} failed")
    return ", ".join(parts)
