"""`degrain train` and `degrain export`."""

import math
import os
import shlex
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from degrain.cli import Flag, printable

if TYPE_CHECKING:
    from degrain.training.loop import Report
    from degrain.training.run_folder import Record

NOISY_TARGETS = {"noisy": "against neighbouring pixels", "planes": "against adjacent planes"}


def train(
    recipe: str = "adapt",
    /,
    *,
    data: Path,
    out: Path,
    minutes: float | None = None,
    steps: int | None = None,
    start: str | None = None,
    noisy: Flag = False,
    changes: Annotated[list[str] | None, Parameter(name="--set", negative="")] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    threads: int | None = None,
    compiled: Annotated[bool, Parameter(name="--compile")] = True,
) -> None:
    """Train a model, or adapt a shipped one to your images. The same command resumes.

    Parameters
    ----------
    recipe
        A TOML file, a shipped recipe's name, or a run folder for the recipe that it holds.
    data
        Clean images; or noisy/ and clean/ folders with matching names; or a noisy/ folder alone.
    out
        The run folder. The finished model is its subfolder `model`.
    minutes
        The budget in time, instead of the recipe's.
    steps
        The budget in steps, instead of the recipe's.
    start
        The name of a model, a model folder or a run folder to start from.
    noisy
        Every image is noisy: learn without clean ones.
    changes
        KEY=VALUE: change a value of the recipe, such as data.batch=32. May be repeated.
    device
        Where to train.
    threads
        Cores to train on. The default is PyTorch's: all, or one for each process of torchrun.
    compiled
        Compile the network on a GPU, which takes about a minute.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    from degrain.training import loop
    from degrain.training.recipe import load_recipe, parse_changes

    replaced = parse_changes(changes or ())
    if minutes is not None or steps is not None:
        replaced |= {"schedule.minutes": minutes, "schedule.steps": steps, "schedule.passes": None}
    if start is not None:
        replaced["network.start"] = start
    settings = load_recipe(recipe, replaced)

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    is_main = os.environ.get("RANK", "0") == "0"
    with Progress(
        *columns, console=console, transient=True, disable=not (console.is_terminal and is_main)
    ) as bar:
        task = bar.add_task("Loading the images", total=1)

        def show(report: "Report") -> None:
            bar.update(task, completed=report.progress, description=_status(report))
            if report.validation is not None:
                scores = "".join(f"; {kind} {score:.2f} dB" for kind, score in report.validation.items())
                console.print(_status(report) + scores)

        record = loop.train(
            settings, data, out, noisy=noisy, device=device, threads=threads, compiled=compiled, report=show
        )
    if is_main:
        print(*_held_out_scores(record), sep="\n")
        export(out, out=out / "model")


def export(
    run: Path,
    /,
    *,
    out: Annotated[Path, Parameter(name=("--out", "-o"))],
    family: str = "",
    bits: Literal[8, 16] = 16,
) -> None:
    """Write a run's latest weights as a model folder, and check it in the CPU runtime.

    Parameters
    ----------
    run
        The run folder.
    out
        The model folder to write.
    family
        The name that selects the model, for those shipped in the package.
    bits
        The size of each stored weight.
    """
    from degrain.training.export import export_run

    export_run(run, out, family=family, weight_bits=bits)
    print(printable(f"Wrote the model. Use it with: degrain IMAGE --model {shlex.quote(str(out))}"))


def _status(report: "Report") -> str:
    if not (math.isfinite(report.loss) and math.isfinite(report.seconds_left)):
        return f"step {report.step}, at the start"
    left = timedelta(seconds=round(report.seconds_left))
    return f"step {report.step}, loss {report.loss:.4g}, {report.megapixels_a_second:.3g} MP/s, {left} left"


def _held_out_scores(record: "Record") -> list[str]:
    lines = []
    for kind, score in record.validation.items():
        line = f"Held-out PSNR, {NOISY_TARGETS.get(kind, kind)}: {score:.2f} dB"
        if (start := record.starting_validation.get(kind)) is not None:
            line += f"; the starting model had {start:.2f} dB{', which is better' if start > score else ''}"
        lines.append(line)
    return lines or ["Nothing that could be scored was held out, so the model has no score."]
