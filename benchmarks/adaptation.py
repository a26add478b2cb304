"""Measures what `degrain train` gains over the shipped model on noise that it was not trained for.

    python benchmarks/adaptation.py --out runs/adaptation
    python benchmarks/adaptation.py --out runs/stack --stack two-photon.tif

The first adapts to 16-bit grey versions of some of scikit-image's samples, and scores on others. The second
adapts to the first half of a noisy stack's frames, which show one scene, and scores on the second half.
"""

from functools import partial
from pathlib import Path

import cyclopts
import numpy as np
import skimage.data
import tifffile
from ledger import markdown_table
from skimage.color import rgb2gray
from skimage.filters import gaussian

import degrain
from degrain.evaluate import evaluate
from degrain.training.export import export_run
from degrain.training.loop import train
from degrain.training.recipe import Recipe, load_recipe

SAMPLES = {
    "train": ("astronaut", "brick", "grass", "coins", "rocket", "moon", "immunohistochemistry"),
    "test": ("camera", "chelsea", "coffee"),
}


def spikes(shape, chance):
    """Independent in each pixel: Gaussian noise, with one pixel in a hundred far too bright or dark."""
    return chance.normal(0, 0.03, shape) + (chance.random(shape) < 0.01) * chance.choice([-0.5, 0.5], shape)


def streaks(shape, chance):
    """Correlated: noise smeared along the rows, as by a slow amplifier."""
    return gaussian(chance.normal(0, 0.25, shape), (0, 6))


def write_pairs(folder: Path, names, noise) -> None:
    chance = np.random.default_rng(len(names))
    for name in names:
        picture = getattr(skimage.data, name)()
        clean = 0.2 + 0.6 * (rgb2gray(picture) if picture.ndim == 3 else picture / 255)
        for half, values in ("clean", clean), ("noisy", clean + 0.6 * noise(clean.shape, chance)):
            (folder / half).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / half / f"{name}.tif", (values.clip(0, 1) * 65535).astype(np.uint16))


def psnr_without_reference(results, frames) -> float:
    """Of each frame's result against the mean of the other frames, less the noise left in that mean."""
    others = len(frames) - 1
    error = np.mean(np.square(results - (frames.sum(0) - frames) / others))
    return 10 * np.log10(frames.max() ** 2 / (error - frames.var(0, ddof=1).mean() / others))


def on_a_stack(stack: Path, recipe: Recipe, out: Path) -> list[list[str]]:
    seen, unseen = np.array_split(tifffile.imread(stack), 2)
    (out / "noisy").mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(out / "noisy" / "stack.tif", seen, photometric="minisblack")
    train(recipe, out / "noisy", out / "run")
    export_run(out / "run", out / "run" / "model")

    def score(denoise) -> float:
        results = np.array([denoise(frame) for frame in unseen], float)
        return psnr_without_reference(results, unseen.astype(float))

    blurs = (partial(gaussian, sigma=sigma, preserve_range=True) for sigma in np.arange(0.5, 6, 0.25))
    models = (degrain.load_model(model).denoise for model in ("fast", out / "run" / "model"))
    scores = score(np.copy), max(map(score, blurs)), *map(score, models)
    return [["Noisy", "Best Gaussian blur", "Shipped", "Adapted"], [f"{score:.2f}" for score in scores]]


def on_samples(recipe: Recipe, out: Path) -> list[list[str]]:
    lines = [["Noise", "Noisy", "Shipped", "From pairs", "From noisy pictures alone", "Seconds a run"]]
    for noise in spikes, streaks:
        folder = out / noise.__name__
        for part, names in SAMPLES.items():
            write_pairs(folder / part, names, noise)
        models, seconds = ["fast"], []
        for name, data in ("pairs", folder / "train"), ("alone", folder / "train" / "noisy"):
            if (noise, name) == (streaks, "alone"):
                continue  # training refuses noise that neighbours share
            seconds.append(train(recipe, data, folder / name).seconds)
            export_run(folder / name, folder / name / "model")
            models.append(folder / name / "model")
        reports = [evaluate(degrain.load_model(model), folder / "test", ssim=False) for model in models]
        scores = [reports[0].noisy_psnr, *(report.psnr for report in reports)]
        cells = [f"{score:.2f}" for score in scores] + ["refused"] * (noise is streaks)
        lines.append([noise.__name__, *cells, " and ".join(f"{s:.0f}" for s in seconds)])
    return lines


def main(*, out: Path, stack: Path | None = None, steps: int = 500) -> None:
    """Print the PSNR on held-out pictures before and after adapting. The same command resumes."""
    recipe = load_recipe("adapt", {"schedule.steps": steps, "schedule.minutes": None})
    print(markdown_table(on_a_stack(stack, recipe, out) if stack else on_samples(recipe, out)))


if __name__ == "__main__":
    cyclopts.run(main)
