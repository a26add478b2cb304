"""Scores one model on every test set, as a Markdown table.

    python benchmarks/quality.py --data test --peers peers

The data folder holds cbsd68, set12 and mcmaster9 (clean pictures) and cc15, polyu, sidd20, fmd24 and
microscopy15 (noisy/ and clean/ pairs). The `text` rows use two scans that come with scikit-image, and the
`buildings` rows six pictures of cbsd68 at half size, which makes their lines dense and their colour as fine
as their brightness.
"""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cyclopts
import numpy as np
import rivals
from ledger import Ledger, markdown_table, weights_stamp
from PIL import Image
from skimage.data import page, text

import degrain
from degrain.core.threads import usable_cores
from degrain.core.types import Pixels
from degrain.evaluate import Case, Method, add_noise, evaluate, score_cases

BUILDINGS = ("102061", "119082", "126007", "148026", "148089", "223061")
"""Model-labelled, from a contact sheet."""


@dataclass(frozen=True)
class Test:
    folder: str
    sigma: int | None = None
    blind: bool = False

    @property
    def name(self) -> str:
        if self.sigma is None:
            return self.folder
        return (
            f"{self.folder}-clean"
            if self.sigma == 0
            else f"{self.folder}-{self.sigma}" + "-blind" * self.blind
        )

    @property
    def setting(self) -> str:
        if not self.sigma:
            return "real noise, no options" if self.sigma is None else "clean, against themselves"
        return f"sigma {self.sigma}, {'not given' if self.blind else 'given'}"


TESTS = [
    *(Test(name, s, blind) for name in ("cbsd68", "set12") for blind in (False, True) for s in (15, 25, 50)),
    *(Test(name, sigma) for name in ("mcmaster9", "buildings", "text") for sigma in (5, 10, 25)),
    *(Test(name) for name in ("cc15", "polyu", "sidd20", "fmd24", "microscopy15")),
    *(Test(name, 0, blind=True) for name in ("cbsd68", "set12", "mcmaster9")),
]


def halved_buildings(data: Path) -> list[Pixels]:
    pictures = (Image.open(data / "cbsd68" / f"{name}.png") for name in BUILDINGS)
    return [np.array(picture.resize((picture.width // 2, picture.height // 2))) for picture in pictures]


def score(method: Method, test: Test, data: Path, limit: int | None) -> dict[str, float]:
    if test.folder in ("text", "buildings"):
        assert test.sigma
        pictures = [page(), text()] if test.folder == "text" else halved_buildings(data)
        cases = (Case(test.name, add_noise(clean, test.sigma), clean, test.sigma / 255) for clean in pictures)
        report = score_cases(method, cases, ssim=False)
    else:
        folder = data / test.folder
        report = evaluate(method, folder, sigma=test.sigma, blind=test.blind, ssim=False, limit=limit)
    worst = min(each.psnr for each in report.scores)
    return {"psnr": report.psnr, "worst": worst, "noisy": report.noisy_psnr, "pictures": len(report.scores)}


def main(
    *,
    data: Path,
    model: str = "fast",
    rows: tuple[str, ...] = (),
    peers: Path | None = None,
    precision: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    limit: int | None = None,
    results: Path | None = None,
) -> None:
    """Print the mean PSNR of one model on each test.

    Parameters
    ----------
    rows
        The rows to run, such as cbsd68-25, 'set12-*', '*-blind', '*-clean' or cc15. It can be repeated.
    peers
        The folder with FFDNet's .onnx files, to score it beside the model wherever sigma is given.
    limit
        Score only the first so many pictures of each set.
    results
        A JSON file that keeps finished scores, so that the command resumes.
    """
    denoiser = degrain.load_model(model, device=device, threads=threads, precision=precision)
    methods = {f"{model} {weights_stamp(model)} {precision} {denoiser.device}": denoiser}
    if peers:
        methods["ffdnet"] = rivals.ffdnet(peers, threads or usable_cores())
    kept = Ledger(results).get if results else lambda key, measure: measure()

    lines = [["Set", "Noise", "Pictures", "Noisy", model, "Worst picture", *["FFDNet"] * bool(peers)]]
    for test in TESTS:
        if rows and not any(Path(test.name).match(pattern) for pattern in rows):
            continue
        folder = data / ("cbsd68" if test.folder == "buildings" else test.folder)
        if test.folder != "text" and not folder.is_dir():
            print(f"{test.name}: skipped, as {folder} is not there", file=sys.stderr)
            continue
        ours, *others = (
            kept(f"{key} {test.name} {limit}", partial(score, method, test, data, limit))
            for key, method in methods.items()
            if method is denoiser or (test.sigma and not test.blind)
        )
        print(f"{test.name}: {ours['psnr']:.3f}", file=sys.stderr)
        figures = [ours["noisy"], ours["psnr"], ours["worst"], *(other["psnr"] for other in others)]
        line = [test.folder, test.setting, str(ours["pictures"]), *(f"{figure:.2f}" for figure in figures)]
        lines.append(line + [""] * (len(lines[0]) - len(line)))
    print(markdown_table(lines))


if __name__ == "__main__":
    cyclopts.run(main)
