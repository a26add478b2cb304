"""Trains and scores a paper's ablations, each for the same number of steps and with several seeds.

    python benchmarks/ablations.py hdcnn --train bsd432 --data test --steps 5000

The data folder holds bsd68 (for HDCNN) or cbsd68 (for DTNet). The same command resumes.
"""

import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Annotated, Any, Literal

import cyclopts
import torch
from ledger import Ledger, markdown_table
from papers_published import ABLATIONS

from degrain.errors import DegrainError, FileError
from degrain.evaluate import evaluate
from degrain.pipeline.denoiser import load_model
from degrain.training import loop
from degrain.training.export import export_run
from degrain.training.recipe import Recipe, load_recipe, parse_changes

SETTINGS = {"hdcnn": ("bsd68", 1, 15), "dtnet": ("cbsd68", 3, 25)}
"""The test set, channels and sigma of HDCNN's Table I and DTNet's Table 6."""


def train_and_score(
    recipe: Recipe, train: Path, test: Path, run: Path, device: str, limit: int | None
) -> dict[str, Any]:
    torch.compiler.reset()  # so many variants would pass the limit on recompilations
    record = loop.train(recipe, train, run, device=device)
    card = export_run(run, run / "model")
    denoiser = load_model(run / "model", device=device, precision="float")
    psnr = evaluate(denoiser, test, sigma=recipe.noise.sigma[0], ssim=False, limit=limit).psnr
    print(f"{run.name}: {psnr:.3f} dB", file=sys.stderr)
    return {
        "psnr": psnr,
        "parameters": card.parameters,
        "seconds": record.seconds,
        "hardware": record.hardware,
    }


def main(
    network: Literal["hdcnn", "dtnet"],
    /,
    *,
    train: Path,
    data: Path,
    steps: int,
    seeds: int = 3,
    recipe: str | None = None,
    changes: Annotated[list[str] | None, cyclopts.Parameter(name="--set", negative="")] = None,
    out: Path = Path("runs/ablations"),
    device: str = "auto",
    limit: int | None = None,
) -> None:
    """Print a Markdown table of each variant's mean PSNR and its deviation between seeds.

    Parameters
    ----------
    seeds
        Two or more, since a gap means nothing without the spread.
    recipe
        The recipe that all variants share. By default, the network's short one.
    changes
        KEY=VALUE: change a value of the recipe for all variants.
    limit
        Score only the first so many pictures.
    """
    test_set, channels, sigma = SETTINGS[network]
    if seeds < 2:
        raise SystemExit("--seeds must be 2 or more")
    if not (data / test_set).is_dir():
        raise FileError(f"{data} has no {test_set} folder")
    shared = parse_changes(changes or ()) | {
        "network.channels": channels,
        "noise.sigma": [sigma, sigma],
        "schedule.steps": steps,
        "schedule.minutes": None,
    }
    ledger = Ledger(out / "ledger.json")
    lines = [["Without", "Parameters", "PSNR (dB)", "Deviation between seeds", "Paper", "Minutes a run"]]
    for without, printed in ABLATIONS[network].items():
        runs = []
        for seed in range(seeds):
            settings = load_recipe(
                recipe or network, shared | {"seed": seed, "network.arguments.without": without}
            )
            # The steps are in the name, as a run that was carried on would have had another schedule.
            folder = out / f"{settings.name}-without-{without}-{steps}-steps-seed-{seed}"
            key = json.dumps([asdict(settings), str(train.resolve()), str(data.resolve()), limit])
            runs.append(
                ledger.get(
                    key, partial(train_and_score, settings, train, data / test_set, folder, device, limit)
                )
            )
        scores, minutes = [run["psnr"] for run in runs], fmean(run["seconds"] for run in runs) / 60
        figures = [f"{fmean(scores):.2f}", f"{stdev(scores):.3f}", f"{printed:.2f}", f"{minutes:.1f}"]
        lines.append([without, f"{runs[0]['parameters']:,}", *figures])
    print(markdown_table(lines))
    part = f" (its first {limit} pictures)" if limit else ""
    print(
        f"\n{test_set}{part} at sigma {sigma}. Recipe {settings.name}: "
        f"{steps} steps of {settings.data.batch} patches of {settings.data.patch}², with {seeds} seeds, "
        f"on {runs[0]['hardware']}."
    )


if __name__ == "__main__":
    try:
        cyclopts.run(main)
    except DegrainError as error:
        sys.exit(str(error))
