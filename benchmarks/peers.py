"""Runs degrain beside other denoisers, on the same pictures and threads, and draws quality against speed.

    python benchmarks/peers.py --data test/cbsd68 --grey-data test/set12 --peers peers --out results

It needs the `bench` extra. The noise is white, at sigma 25, and every method is told so.
"""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Literal

import cyclopts
import numpy as np
import rivals
from ledger import Ledger, markdown_table, weights_stamp

import degrain
from degrain.core.threads import usable_cores
from degrain.core.types import Pixels
from degrain.evaluate import Method, add_noise, evaluate
from degrain.io import find_images, read_image
from degrain.pipeline.controls import LUMA_WEIGHTS

SIGMA = 25
Kind = Literal["colour", "grey"]


@dataclass(frozen=True)
class Contender:
    name: str
    load: Callable[[], Method]
    stamp: str = ""
    """Identifies degrain's weights; empty for a peer."""
    crop: float = 1.0
    """The share of the timed picture that a slow method gets."""
    subset: bool = False
    """Whether it is too slow to score on every picture."""


@dataclass(frozen=True)
class Row:
    contender: Contender
    psnrs: list[float]
    megapixels: float
    seconds: float

    @property
    def speed(self) -> float:
        return self.megapixels / self.seconds


def contenders(peers: Path, threads: int) -> list[Contender]:
    found = [
        Contender("ffdnet", partial(rivals.ffdnet, peers, threads)),
        Contender("dncnn", partial(rivals.dncnn, peers, threads), crop=1 / 3),
        Contender("bm3d", partial(rivals.bm3d, threads), crop=1 / 25, subset=True),
        Contender("opencv-nlm", partial(rivals.non_local_means, threads)),
    ]
    for family, card in {model.card.family: model.card for model in degrain.list_models()}.items():
        load = partial(degrain.load_model, family, device="cpu", threads=threads)
        crop = 1 / 25 if card.geometry.tile else 1 / 3 if card.macs_per_pixel > 500_000 else 1
        entry = partial(Contender, stamp=weights_stamp(family), crop=crop, subset=bool(card.geometry.tile))
        if "int8" in card.graphs:
            found.append(entry(f"{family}-int8", load))
        found.append(entry(f"{family}-float", partial(load, precision="float")))
    return found


def timed_picture(folder: Path, kind: Kind, megapixels: float) -> Pixels:
    """The folder's first picture, mirrored out to 4:3 at this size, with noise."""
    picture = np.atleast_3d(read_image(find_images(folder)[0]))
    width = round(math.sqrt(megapixels * 1e6 * 4 / 3))
    height = width * 3 // 4
    picture = np.pad(picture, [(0, height), (0, width), (0, 0)], "symmetric")[:height, :width]
    if kind == "grey":
        picture = (picture @ LUMA_WEIGHTS).astype(picture.dtype) if picture.shape[2] == 3 else picture[..., 0]
    return add_noise(picture, SIGMA)


def best_seconds(method: Method, noisy: Pixels, rounds: int) -> float:
    method(noisy[:64, :64], sigma=SIGMA / 255)  # loads the weights
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        method(noisy, sigma=SIGMA / 255)
        times.append(time.perf_counter() - start)
    return min(times)


def table(rows: list[Row], shared: int) -> str:
    most = max(len(row.psnrs) for row in rows)
    ffdnet = next((row.speed for row in rows if row.contender.name == "ffdnet"), None)
    lines = [
        ["Method", f"dB, {most} pictures", f"dB, first {shared}", "Megapixels/s", "x FFDNet", "Timed on"]
    ]
    for row in sorted(rows, key=lambda row: -row.speed):
        lines.append(
            [
                row.contender.name,
                f"{fmean(row.psnrs):.2f}" if len(row.psnrs) == most else "",
                f"{fmean(row.psnrs[:shared]):.2f}",
                f"{row.speed:.3g}",
                f"{row.speed / ffdnet:.2f}" if ffdnet else "",
                f"{row.megapixels:.2g} MP",
            ]
        )
    return markdown_table(lines if shared < most else [line[:2] + line[3:] for line in lines])


def draw(panels: dict[str, list[Row]], threads: int, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((5.6 * len(panels), 4.2), dpi=130, layout="constrained")
    for axes, (title, rows) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        shared = min(len(row.psnrs) for row in rows)
        for row in rows:
            name, point = row.contender.name, (row.speed, fmean(row.psnrs[:shared]))
            colour = "#c2410c" if row.contender.stamp else "#475569"
            axes.scatter(*point, color=colour, zorder=2)
            shift = (0, -13 if name.endswith("-float") else 7)
            axes.annotate(
                name, point, shift, textcoords="offset points", ha="center", color=colour, fontsize=9
            )
        axes.set(title=title, xscale="log", xlabel=f"Megapixels a second, {threads} threads")
        axes.set_ylabel(f"PSNR (dB) at sigma {SIGMA}, {shared} pictures")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.14)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def main(
    *,
    data: Path,
    peers: Path,
    out: Path,
    grey_data: Path | None = None,
    kind: tuple[Kind, ...] = ("colour", "grey"),
    only: tuple[str, ...] = (),
    skip: tuple[str, ...] = (),
    limit: int | None = None,
    subset: int = 8,
    megapixels: float = 3,
    rounds: int = 3,
    threads: int | None = None,
    retime: bool = False,
) -> None:
    """Compare quality and speed. Writes peers.json, from which it resumes, peers.md and peers.png.

    Parameters
    ----------
    data
        Clean colour pictures.
    peers
        The folder with ffdnet-grey, ffdnet-colour, dncnn-grey-25 and dncnn-colour-blind as .onnx files.
    grey_data
        Clean grey pictures. The default is those of --data, converted.
    only
        Run only the methods whose names start so, such as fast or ffdnet. It can be repeated.
    skip
        Leave out the methods whose names start so. It can be repeated.
    limit
        Score only the first so many pictures.
    subset
        How many pictures BM3D and DTNet are scored on. The plot uses the pictures that all methods share.
    megapixels
        The size of the timed picture. Slow methods get a part of it.
    rounds
        The best of so many runs is kept. Slow methods run once.
    retime
        Measure every speed again, so that all come from one run.
    """
    threads = threads or usable_cores()
    ledger = Ledger(out / "peers.json")
    chosen = [
        c for c in contenders(peers, threads) if c.name.startswith(only or "") and not c.name.startswith(skip)
    ]

    def measure(contender: Contender, kind: Kind, folder: Path) -> Row:
        print(f"{contender.name}, {kind}", file=sys.stderr)
        method, key = cache(contender.load), f"{contender.name} {contender.stamp} {kind}"
        count = min(subset, limit or subset) if contender.subset else limit
        noisy = timed_picture(folder, kind, megapixels * contender.crop)

        def score() -> list[float]:
            report = evaluate(method(), folder, sigma=SIGMA, grey=kind == "grey", ssim=False, limit=count)
            return [each.psnr for each in report.scores]

        def clock() -> float:
            return best_seconds(method(), noisy, rounds if contender.crop == 1 else 1)

        seconds = ledger.get(f"{key} seconds {noisy.shape} {threads} threads", clock, again=retime)
        psnrs = ledger.get(f"{key} psnr {folder.resolve().name} {count}", score)
        return Row(contender, psnrs, noisy.shape[0] * noisy.shape[1] / 1e6, seconds)

    folders = {"colour": data, "grey": grey_data or data}
    panels = {f"{k.title()}: {folders[k].name}": [measure(c, k, folders[k]) for c in chosen] for k in kind}
    text = "\n\n".join(
        f"{title}, sigma {SIGMA}, {threads} threads\n\n{table(rows, min(len(row.psnrs) for row in rows))}"
        for title, rows in panels.items()
    )
    (out / "peers.md").write_text(text + "\n")
    draw(panels, threads, out / "peers.png")
    print(text)


if __name__ == "__main__":
    cyclopts.run(main)
