"""`degrain eval`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from degrain.cli import Flag, printable
from degrain.cli.progress import progress_bar

if TYPE_CHECKING:
    from degrain.evaluate import Report


def evaluate(
    folder: Path,
    /,
    *,
    sigma: float | None = None,
    model: str = "fast",
    blind: Flag = False,
    clip: Flag = False,
    grey: Flag = False,
    limit: int | None = None,
    overlap: int | None = None,
    device: str = "auto",
    precision: Literal["auto", "float"] = "auto",
    threads: int | None = None,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
) -> None:
    """Measure PSNR and SSIM on clean pictures with added noise, or on pairs.

    Parameters
    ----------
    folder
        Clean pictures, or noisy/ and clean/ folders with matching names.
    sigma
        The white noise added to clean pictures, on the 0-255 scale. For pairs, the noise that they have.
    model
        A model's name or folder.
    blind
        Add the noise but do not tell the model. With --sigma 0, scores clean pictures against themselves.
    clip
        Clip the noisy picture to its range. The published figures do not.
    grey
        Convert colour pictures to grey first.
    limit
        Score only the first so many pictures.
    overlap
        Pixels shared by DTNet's tiles.
    device
        auto, cpu or cuda.
    precision
        auto is the fastest that is accurate: int8 on a CPU, half on a GPU. float is float32.
    threads
        Cores to use. The default is all that the process may use.
    as_json
        Print JSON instead of a table.
    """
    from degrain.evaluate import evaluate as score_folder
    from degrain.pipeline.denoiser import load_model
    from degrain.pipeline.tiling import DEFAULT_OVERLAP

    overlap = DEFAULT_OVERLAP if overlap is None else overlap
    denoiser = load_model(model, device=device, threads=threads, precision=precision, overlap=overlap)
    with progress_bar("Scoring") as progress:
        report = score_folder(
            denoiser, folder, sigma=sigma, blind=blind, clip=clip, grey=grey, limit=limit, progress=progress
        )
    if as_json:
        settings = {"model": model, "sigma": sigma, "blind": blind, "clip": clip, "grey": grey}
        print(json.dumps({**settings, "precision": precision, **report.as_dict()}, indent=2))
    else:
        _print_table(report, "Clipped noise" if clip else None)


def _print_table(report: "Report", title: str | None) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    numbers = (Column(heading, justify="right") for heading in ("Noisy dB", "PSNR dB", "SSIM", "Seconds"))
    table = Table(Column("Image", overflow="fold"), *numbers, title=title, box=None, pad_edge=False)
    rows = [*report.scores, report.mean]
    for score in rows:
        table.add_row(
            printable(score.name),
            f"{score.noisy_psnr:.2f}",
            f"{score.psnr:.2f}",
            "" if score.ssim is None else f"{score.ssim:.4f}",
            f"{score.seconds:.2f}",
            style="bold" if score is rows[-1] else None,
        )
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    if exact := sum(score.psnr == float("inf") for score in report.scores):
        console.print(f"{exact} of {len(report.scores)} came out exact; the mean PSNR is that of the rest.")
