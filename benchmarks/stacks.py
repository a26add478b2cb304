"""What neighbouring planes gain on stacks, beside BM4D, and what a long stack costs.

    python benchmarks/stacks.py quality --stacks stacks --still set12/01.png --keep results
    python benchmarks/stacks.py length 500 5000

BM4D is in the `bench` extra. Speeds are of one thread, in CPU time.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cyclopts
import numpy as np
import tifffile
from files import run_command
from ledger import markdown_table

import degrain
from degrain.core.types import Pixels
from degrain.io import read_image

SIGMA = 25.0
ENDS = 2
"""So many planes at each end of a stack are not scored."""

app = cyclopts.App(help=__doc__)


@dataclass(frozen=True)
class Case:
    name: str
    noisy: Pixels
    reference: Pixels
    axes: str = "TYX"
    sigma: float = SIGMA
    peak: float = 255

    def psnr(self, result: Pixels) -> float:
        return float(10 * np.log10(self.peak**2 / np.mean((result - self.reference)[ENDS:-ENDS] ** 2)))


def with_noise(clean: Pixels) -> Pixels:
    return (clean + SIGMA * np.random.RandomState(0).randn(*clean.shape)).astype(np.float32)


def read_stack(path: Path) -> Pixels:
    stack = tifffile.imread(path)
    return stack / np.iinfo(stack.dtype).max * 255


def simulated_cases(stacks: Path, still: Path) -> list[Case]:
    scenes = {
        "filaments": read_stack(stacks / "filaments.tif"),
        "migration": read_stack(stacks / "migration.tif")[10:19, :128, :128],
        "still": np.stack([read_image(still).astype(float)] * 9),
        "rafting": read_stack(stacks / "rafting.tif"),
        "snowboard": read_stack(stacks / "snowboard.tif"),
    }
    return [
        Case(name, with_noise(x), x, "ZYX" if name == "filaments" else "TYX") for name, x in scenes.items()
    ]


def real_case(stacks: Path) -> Case:
    """The even frames, against the mean of the odd ones, which no method sees."""
    frames = tifffile.imread(stacks / "two-photon.tif").astype(np.float32)
    sigma = float(np.sqrt(frames[::2].var(0, ddof=1).mean()))
    return Case("two-photon", frames[::2], frames[1::2].mean(0), sigma=sigma, peak=4095)


def timed(method: Callable[[], Pixels]) -> tuple[Pixels, float]:
    start = time.process_time()
    return method(), time.process_time() - start


def bm4d_result(case: Case, keep: Path) -> tuple[Pixels, float]:
    """With its CPU seconds. It takes minutes, so it is run once."""
    if not (path := keep / f"{case.name}.npz").exists():
        import bm4d

        profile = bm4d.BM4DProfile()
        profile.num_threads = 1
        result, seconds = timed(lambda: bm4d.bm4d(np.moveaxis(case.noisy, 0, 2), case.sigma, profile))
        keep.mkdir(parents=True, exist_ok=True)
        np.savez(path, result=np.moveaxis(result, 2, 0), seconds=seconds)
    with np.load(path) as kept:
        return kept["result"], float(kept["seconds"])


def flash(denoise: Callable[[Pixels], Pixels], scene: Pixels, height: float) -> tuple[float, float]:
    """The shares of a flash that are found in its own frame, and at most in one beside it.

    Cells 9 pixels across light up, each in one frame. The result is compared with that of the same noise
    without them, inside their outermost pixels.
    """
    down, across = np.indices(scene.shape)
    distance = np.hypot(down % 43 - 21, across % 43 - 21)
    dark = with_noise(np.stack([scene] * 9))
    lit = dark.copy()
    lit[4, distance <= 4] += height
    shares = (denoise(lit) - denoise(dark))[:, distance <= 3].mean(1) / height
    return float(shares[4]), float(np.abs(shares[[3, 5]]).max())


@app.command
def quality(*, stacks: Path, still: Path, keep: Path, model: str = "fast") -> None:
    """Score each plane alone, BM4D, and planes with their neighbours. BM4D's results stay in `keep`."""
    denoiser = degrain.load_model(model, device="cpu", threads=1)
    denoiser(with_noise(np.zeros((2, 64, 64))), axes="TYX")
    rows, seconds, pixels = [], np.zeros(4), 0
    for case in [*simulated_cases(stacks, still), real := real_case(stacks)]:
        run = partial(denoiser, case.noisy, axes=case.axes, sigma=None if case is real else SIGMA)
        runs = [timed(partial(run, neighbours=False)), bm4d_result(case, keep), timed(run)]
        runs.append(runs[-1] if case is real else timed(partial(run, sigma=None)))
        rows.append([case.name, *(f"{case.psnr(result):.2f}" for result, _ in runs)])
        if case is not real:
            seconds, pixels = seconds + [taken for _, taken in runs], pixels + case.noisy.size
    rows.append(["Megapixels a core-second", *(f"{pixels / 1e6 / taken:.3g}" for taken in seconds)])
    rows.append(["Times BM4D's speed", *(f"{seconds[1] / taken:.0f}" for taken in seconds)])
    print(
        markdown_table([["PSNR, dB", "Alone", "BM4D", "With neighbours", "The same, no sigma"], *rows]),
        end="\n\n",
    )

    rows = []
    scenes = {"migration": read_stack(stacks / "migration.tif")[14, :128, :128], "still": read_image(still)}
    for name, scene in scenes.items():
        for height in 2 * SIGMA, 4 * SIGMA:
            run = partial(denoiser, axes="TYX", sigma=SIGMA)
            alone, _ = flash(partial(run, neighbours=False), scene, height)
            shares = alone, *flash(run, scene, height)
            rows.append([f"{height:.0f}, on {name}", *(f"{share:.1%}" for share in shares)])
    print(
        markdown_table([["Flash", "Its height, alone", "With neighbours", "In the frames beside"], *rows]),
        end="\n\n",
    )


@app.command
def length(*planes: int, side: int = 512, model: str = "fast") -> None:
    """Time the command on drifting 16-bit stacks of so many planes, and find its peak memory."""
    from skimage.data import camera

    scene, random = camera()[np.ix_(*[np.arange(side) % 512] * 2)], np.random.default_rng(0)
    rows = []
    for count in planes:
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch, "stack.tif")
            frames = (random.poisson(np.roll(scene, t, 1) / 4).astype(np.uint16) + 100 for t in range(count))
            shape = count, side, side
            tifffile.imwrite(
                source, frames, shape=shape, dtype=np.uint16, imagej=True, metadata={"axes": "TYX"}
            )
            seconds, cpu, peak = run_command(source, Path(scratch, "clean.tif"), model)
        rows.append([f"{count} x {side} x {side}", f"{seconds:.1f}", f"{cpu:.1f}", f"{peak:.0f}"])
    print(markdown_table([["Stack", "Seconds", "CPU seconds", "Peak MB"], *rows]), end="\n\n")


if __name__ == "__main__":
    sys.exit(app())
