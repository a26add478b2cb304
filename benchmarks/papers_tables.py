"""The results of papers.py as Markdown tables, ours beside the published."""

from typing import Any

import papers_published as published
from ledger import markdown_table

Results = dict[str, Any]
SET_NAMES = {"set12": "Set12", "bsd68": "BSD68", "cbsd68": "CBSD68"}


def write_tables(results: Results) -> str:
    sections = {
        "Mean PSNR": _means(results),
        "Set12 by picture": _by_picture(results),
        "Run time": _times(results),
        "Size and training": _sizes(results),
    }
    return "\n\n".join(f"### {title}\n\n{text}" for title, text in sections.items() if text) + "\n"


def published_mean(method: str, test_set: str, sigma: int) -> float | None:
    means = published.MEANS.get((method, test_set))
    return means[published.SIGMAS.index(sigma)] if means else None


def _means(results: Results) -> str:
    cells: dict[tuple[str, str], dict[int, str]] = {}
    notes = [
        f"Ours in dB, then the paper's in brackets. DTNet's tiles overlap by {results['overlap']} pixels."
    ]
    if results["limit"]:
        notes.append(
            f"Only the first {results['limit']} pictures were scored, so these means do not compare."
        )
    for row in results["scores"]:
        key = row["method"], row["set"], row["sigma"]
        cell = f"{row['mean']:.2f}"
        if printed := published_mean(*key):
            cell += f" ({printed:.2f}{' †' * (key in published.ERRATA)})"
        if key in published.ERRATA:
            notes.append(f"† An erratum: {published.ERRATA[key]}.")
        cells.setdefault(key[:2], {})[row["sigma"]] = cell
    lines = [["Method", "Set", *(f"Sigma {sigma}" for sigma in published.SIGMAS)]]
    for (method, test_set), row in cells.items():
        lines.append([method, SET_NAMES[test_set], *(row.get(s, "no weights") for s in published.SIGMAS)])
    return f"{markdown_table(lines)}\n\n{' '.join(notes)}"


def set12_rows(results: Results) -> list[dict[str, Any]]:
    """The scores that cover all of Set12."""
    return [
        r for r in results["scores"] if r["set"] == "set12" and len(r["pictures"]) == len(published.SET12)
    ]


def _by_picture(results: Results) -> str:
    lines = [["Sigma", "Method", *published.SET12, "Mean"]]
    for row in sorted(set12_rows(results), key=lambda row: row["sigma"]):
        method, sigma = row["method"], row["sigma"]
        lines.append([str(sigma), method, *(f"{psnr:.2f}" for psnr in (*row["pictures"], row["mean"]))])
        if printed := published.BY_PICTURE.get((method, sigma)):
            figures = (*printed, published_mean(method, "set12", sigma))
            lines.append(["", "*paper*", *(f"*{psnr:.2f}*" for psnr in figures)])
    return markdown_table(lines) if lines[1:] else ""


def _times(results: Results) -> str:
    if not results["times"]:
        return ""
    paper = {
        "method": "DTNet",
        "path": "the paper's",
        "hardware": "RTX 3090",
        "seconds": published.DTNET_SECONDS,
    }
    lines = [["Method", "Code", "Hardware", *(f"{side}²" for side in published.SIDES)]]
    for row in *results["times"], paper:
        lines.append([row["method"], row["path"], row["hardware"], *(f"{s:.3g}" for s in row["seconds"])])
    return f"{markdown_table(lines)}\n\nSeconds for a grey array, tiling included; best of up to five."


def _sizes(results: Results) -> str:
    lines = [["Weights", "Depth", "Parameters", "Multiply-adds on 48²", "Training, earlier stages included"]]
    for name, card in results["cards"].items():
        depth = card["arguments"].get("layers", 12) if card["architecture"] == "dtnet" else 34
        work = f"{card['macs_per_pixel'] * 48**2 / 1e9:.2f} G"
        lines.append([name, str(depth), f"{card['parameters']:,}", work, _compute(card["stages"])])
    return markdown_table([*lines, ["DTNet, the paper's", "not given", *published.DTNET_SIZE, "126 epochs"]])


def _compute(stages: list[dict[str, Any]]) -> str:
    spent: dict[str, list[dict[str, Any]]] = {}
    for stage in stages:
        spent.setdefault(stage["compute"]["hardware"], []).append(stage["compute"])
    return "; ".join(
        f"{sum(stage['minutes'] for stage in alike):.1f} min on {hardware}, "
        f"{sum(stage['gigapixels'] for stage in alike):.2f} gigapixels"
        for hardware, alike in spent.items()
    )
