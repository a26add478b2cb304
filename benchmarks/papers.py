"""Rebuilds the tables and figures of the HDCNN and DTNet papers from the shipped weights.

    python benchmarks/papers.py --data test

The data folder holds set12, bsd68 and cbsd68. Finished results are kept in the output folder, so the same
command resumes. Run there again with another --device, it keeps the scores and adds that device's times.
"""

import json
import platform
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import cyclopts
import numpy as np
from ledger import Ledger, weights_stamp
from papers_published import SIDES, SIGMAS
from papers_tables import write_tables

from degrain.backends import choose_device
from degrain.core.threads import usable_cores
from degrain.errors import DegrainError, FileError
from degrain.evaluate import Case, add_noise, evaluate, score_cases
from degrain.io import find_images, read_image
from degrain.models.catalog import WEIGHTS, Model, find_models
from degrain.pipeline.denoiser import Denoiser, load_model
from degrain.pipeline.tiling import DEFAULT_OVERLAP

SETS = {"set12": 1, "bsd68": 1, "cbsd68": 3}
"""The channels of each."""
METHODS = {"HDCNN": ("hdcnn", False), "HDCNN-B": ("hdcnn", True), "DTNet": ("dtnet", True)}
"""The architecture of each, and whether it is blind. Blind models are never told sigma."""
EXAMPLES = (("set12", 6, 15), ("set12", 4, 25), ("cbsd68", 0, 25))
"""The set, picture and sigma of each figure of crops. The first two are those of HDCNN's paper."""


class Reproduction:
    def __init__(self, data: Path, out: Path, models: Path, device: str, limit: int | None) -> None:
        for name in SETS:
            if not (data / name).is_dir():
                raise FileError(f"{data} has no {name} folder: docs/papers.md says where to get it")
        self.data, self.out, self.limit, self.device = data, out, limit, choose_device(device)
        self.models, self.ledger = find_models(models), Ledger(out / "ledger.json")
        self.denoiser = cache(partial(load_model, device=self.device))
        self.stamp = cache(lambda folder: f"{weights_stamp(folder)} overlap {DEFAULT_OVERLAP}")

    def model(self, method: str, test_set: str, sigma: int) -> Model | None:
        architecture, blind = METHODS[method]
        for model in self.models:
            low, high = model.card.sigma_range
            fits = low < high if blind else low == high == sigma
            if fits and (model.card.architecture, model.card.channels) == (architecture, SETS[test_set]):
                return model
        return None

    def scores(self) -> list[dict[str, Any]]:
        jobs = {
            f"{self.stamp(model.folder)} {test_set} {sigma} {self.limit}": (method, test_set, sigma, model)
            for method in METHODS
            for test_set in SETS
            for sigma in SIGMAS
            if (model := self.model(method, test_set, sigma))
        }
        # A GPU would idle while one thread read pictures, drew noise and scored.
        pool = ThreadPoolExecutor(1 if self.device == "cpu" else min(usable_cores(), 6))
        try:
            pending = {
                key: pool.submit(self._score, *job, self.denoiser(job[3].folder)).result
                for key, job in jobs.items()
                if key not in self.ledger.entries
            }
            for done, (key, result) in enumerate(pending.items(), 1):
                row = self.ledger.get(key, result)
                name = f"{row['method']} on {row['set']} at sigma {row['sigma']}"
                print(f"{done}/{len(pending)} {name}: {row['mean']:.3f} dB", file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)
        return [self.ledger.entries[key] for key in jobs]

    def _score(
        self, method: str, test_set: str, sigma: int, model: Model, denoiser: Denoiser
    ) -> dict[str, Any]:
        folder, blind = self.data / test_set, METHODS[method][1]
        report = evaluate(denoiser, folder, sigma=sigma, blind=blind, ssim=False, limit=self.limit)
        row = {"method": method, "set": test_set, "sigma": sigma, "device": self.device}
        return row | {"mean": report.psnr, "pictures": [score.psnr for score in report.scores]}

    def times(self, measure: bool, eager: bool) -> list[dict[str, Any]]:
        """The times in the ledger, from any device, after adding this one's if `measure`."""
        hardware, rows = describe_hardware(self.device), []
        for method in "HDCNN-B", "DTNet":
            if not (model := self.model(method, "set12", 25)):
                continue
            paths = {"degrain": partial(self.denoiser, model.folder)}
            if eager:
                paths["eager float32 PyTorch"] = partial(eager_denoiser, model, self.device)
            prefix = f"time {self.stamp(model.folder)}"
            for path, load in paths.items() if measure else ():
                row = {"method": method, "path": path, "hardware": hardware}
                self.ledger.get(f"{prefix} {hardware} {path}", partial(_timed, row, load))
            rows += [row for key, row in self.ledger.entries.items() if key.startswith(prefix)]
        return rows

    def examples(self) -> list[dict[str, Any]]:
        """Save whole pictures for the figures of crops, which can then be drawn on any machine."""
        rows = []
        for test_set, index, sigma in EXAMPLES:
            models = {method: model for method in METHODS if (model := self.model(method, test_set, sigma))}
            stamps = [self.stamp(model.folder) for model in models.values()]
            make = partial(self._example, test_set, index, sigma, models)
            missing = not (self.out / f"{test_set}-{sigma}.npz").exists()
            rows.append(self.ledger.get(f"example {stamps} {test_set} {index} {sigma}", make, again=missing))
        return rows

    def _example(self, test_set: str, index: int, sigma: int, models: dict[str, Model]) -> dict[str, Any]:
        files = find_images(self.data / test_set)
        clean = read_image(files[min(index, len(files) - 1)])
        pictures = {"Noisy": (noisy := add_noise(clean, sigma))}
        for method, model in models.items():
            pictures[method] = self.denoiser(model.folder)(
                noisy, sigma=None if METHODS[method][1] else sigma / 255
            )
        cases = [Case(name, picture, clean) for name, picture in pictures.items()]
        scores = score_cases(lambda picture, sigma: picture, cases, ssim=False).scores
        stored = {
            name: (picture.clip(0, 1) * 255).round().astype(np.uint8) for name, picture in pictures.items()
        }
        np.savez(self.out / f"{test_set}-{sigma}.npz", Clean=clean, **stored)
        return {"name": f"{test_set}-{sigma}", "sigma": sigma, "psnr": {s.name: s.psnr for s in scores}}

    def cards(self) -> dict[str, dict[str, Any]]:
        architectures = {architecture for architecture, _ in METHODS.values()}
        return {m.folder.name: asdict(m.card) for m in self.models if m.card.architecture in architectures}


def eager_denoiser(model: Model, device: str) -> Denoiser:
    """The baseline: the trainable form, unfused, in float32, on the same tiles."""
    from degrain.backends.cuda import TorchBackend
    from degrain.networks.storage import load_network

    return Denoiser.from_backend(
        TorchBackend(load_network(model.folder).to(device)), model.card, device=device
    )


def _timed(row: dict[str, Any], load: Callable[[], Denoiser]) -> dict[str, Any]:
    denoiser, seconds = load(), []
    denoiser(add_noise(np.full((64, 64), 128, np.uint8), 25))  # the first call loads weights and kernels
    for side in SIDES:
        noisy, runs = add_noise(np.full((side, side), 128, np.uint8), 25), list[float]()
        while len(runs) < 5 and sum(runs) < 5:  # the best of five, unless that takes long
            start = time.perf_counter()
            denoiser(noisy)
            runs.append(time.perf_counter() - start)
        seconds.append(min(runs))
    print(f"{row['method']}, {row['path']}: {seconds[-1]:.3g} s at {SIDES[-1]}", file=sys.stderr)
    return row | {"seconds": seconds}


def describe_hardware(device: str) -> str:
    if device == "cpu":
        return f"{usable_cores()} {platform.machine()} CPU cores"
    import torch

    return torch.cuda.get_device_name(device)


def main(
    *,
    data: Path,
    out: Path = Path("runs/papers"),
    device: str = "auto",
    models: Path = WEIGHTS,
    limit: int | None = None,
    times: bool = True,
    eager: Annotated[bool, cyclopts.Parameter(negative="")] = False,
    figures: bool = True,
) -> None:
    """Print the tables as Markdown, and write them with the figures to a folder.

    Parameters
    ----------
    models
        A folder of model folders to score instead of the shipped ones.
    limit
        Score only the first so many pictures of each set. Such means do not compare with the papers'.
    times
        Measure run times.
    eager
        Time plain PyTorch too.
    figures
        Draw the figures. papers_figures.py can draw them later from the output folder.
    """
    reproduction = Reproduction(data, out, models, device, limit)
    out.mkdir(parents=True, exist_ok=True)
    results = {
        "limit": limit,
        "overlap": DEFAULT_OVERLAP,
        "cards": reproduction.cards(),
        "scores": reproduction.scores(),
        "examples": reproduction.examples(),
        "times": reproduction.times(times, eager),
    }
    (out / "results.json").write_text(json.dumps(results, indent=1))
    (out / "tables.md").write_text(tables := write_tables(results), encoding="utf-8")
    print(tables)
    if figures:
        from papers_figures import draw

        draw(out)


if __name__ == "__main__":
    try:
        cyclopts.run(main)
    except DegrainError as error:
        sys.exit(str(error))
