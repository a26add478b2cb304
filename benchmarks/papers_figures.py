"""Draws the papers' figures from what papers.py left in its output folder.

python benchmarks/papers_figures.py runs/papers
"""

import json
from pathlib import Path
from typing import Any

import cyclopts
import numpy as np
import papers_published as published
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.lib.stride_tricks import sliding_window_view
from papers_tables import set12_rows

CROP = 64
COLOURS = {"HDCNN": "#0072b2", "HDCNN-B": "#009e73", "DTNet": "#d55e00"}


def draw(folder: Path, /) -> None:
    """Write crops-*.png and set12-by-picture.png into the folder."""
    results = json.loads((folder / "results.json").read_text())
    for example in results["examples"]:
        with np.load(folder / f"{example['name']}.npz") as pictures:
            _crops(dict(pictures), example).savefig(folder / f"crops-{example['name']}.png", dpi=100)
    if rows := set12_rows(results):
        _by_picture(rows).savefig(folder / "set12-by-picture.png", dpi=100)


def _busiest_corner(clean: np.ndarray) -> tuple[int, int]:
    """The crop with the most detail, chosen from the clean picture alone."""
    grey = np.atleast_3d(clean).mean(2)
    side, step = min(CROP, *grey.shape), 8
    detail = sliding_window_view(np.hypot(*np.gradient(grey)), (side, side))[::step, ::step].sum((2, 3))
    row, column = np.unravel_index(detail.argmax(), detail.shape)
    return int(row) * step, int(column) * step


def _crops(pictures: dict[str, np.ndarray], example: dict[str, Any]) -> Figure:
    top, left = _busiest_corner(pictures["Clean"])
    figure = Figure((2 * (len(pictures) + 1), 2.3), layout="constrained")
    whole, *panels = figure.subplots(1, len(pictures) + 1)
    whole.imshow(pictures["Clean"], "gray", vmin=0, vmax=255)
    whole.add_patch(Rectangle((left - 0.5, top - 0.5), CROP, CROP, fill=False, color="red"))
    whole.set_title(f"Sigma {example['sigma']}", fontsize=10)
    for panel, (name, picture) in zip(panels, pictures.items(), strict=True):
        panel.imshow(
            picture[top : top + CROP, left : left + CROP], "gray", vmin=0, vmax=255, interpolation="nearest"
        )
        panel.set_title(name if name == "Clean" else f"{name}, {example['psnr'][name]:.2f} dB", fontsize=10)
    for panel in figure.axes:
        panel.set_axis_off()
    return figure


def _by_picture(rows: list[dict[str, Any]]) -> Figure:
    figure = Figure((10, 8), layout="constrained")
    for panel, sigma in zip(
        figure.subplots(len(published.SIGMAS), sharex=True), published.SIGMAS, strict=True
    ):
        for row in (row for row in rows if row["sigma"] == sigma):
            method = row["method"]
            places = np.arange(len(published.SET12)) + 0.2 * (list(COLOURS).index(method) - 1)
            panel.plot(places, row["pictures"], "o", color=COLOURS[method], label=f"{method}, ours")
            if printed := published.BY_PICTURE.get((method, sigma)):
                panel.plot(
                    places, printed, "_", color=COLOURS[method], ms=13, mew=2, label=f"{method}, paper"
                )
        panel.set_ylabel(f"PSNR at sigma {sigma} (dB)")
        panel.set_xticks(range(len(published.SET12)), published.SET12)
        panel.grid(axis="y", alpha=0.3)
    marks = {line.get_label(): line for panel in figure.axes for line in panel.lines}
    figure.legend(marks.values(), marks.keys(), loc="outside upper center", ncols=6, frameon=False)
    return figure


if __name__ == "__main__":
    cyclopts.run(draw)
