"""Times the whole `degrain` command, and finds its peak memory, on files from a thumbnail to a long stack.

    python benchmarks/files.py [--model NAME] [--repeats N] [CASE ...]

Prints a Markdown table. "In the denoiser" is `Denoiser.__call__` on the same pixels, already in memory, with
the model loaded. Needs the `dev` extra, and Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

CASES = {
    "thumbnail": ("JPEG thumbnail, 160 x 120", 1, 120, 160),
    "1mp": ("JPEG, 1 megapixel", 1, 816, 1224),
    "24mp": ("JPEG, 24 megapixels", 1, 4000, 6000),
    "100mp": ("JPEG, 100 megapixels", 1, 8165, 12248),
    "small": ("200 JPEGs, 320 x 240", 200, 240, 320),
    "stack50": ("16-bit stack, 50 x 512 x 512", 50, 512, 512),
    "stack500": ("16-bit stack, 500 x 512 x 512", 500, 512, 512),
}


def make_input(case: str, folder: Path, model: str, repeats: int) -> float:
    """Write a case's files, and return the seconds that the denoiser alone takes on their pixels."""
    import numpy as np
    import tifffile
    from PIL import Image
    from skimage.data import coffee

    import degrain
    from degrain.io import find_images, read_image

    _, count, height, width = CASES[case]
    random = np.random.default_rng(0)
    clean = np.asarray(Image.fromarray(coffee()).resize((width, height), Image.Resampling.BICUBIC))
    if case.startswith("stack"):
        pixels = np.stack([random.poisson(clean[..., 1] * 2.0).astype(np.uint16) + 100 for _ in range(count)])
        tifffile.imwrite(folder / "stack.tif", pixels, imagej=True, metadata={"axes": "ZYX"})
        axes = "ZYX"
    else:
        for number in range(count):
            rows = [
                (row + 8 * random.standard_normal(row.shape, np.float32)).clip(0, 255).astype(np.uint8)
                for row in clean
            ]
            Image.fromarray(np.stack(rows)).save(folder / f"{number}.jpg", quality=92)
        pixels, axes = np.stack([read_image(path) for path in find_images(folder)]), "TYXS"
    denoiser = degrain.load_model(model)
    denoiser(pixels[0, :64, :64])
    return min(timeit.repeat(lambda: denoiser(pixels, axes=axes), number=1, repeat=repeats))


def run_command(source: Path, target: Path, model: str) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes."""
    command = [
        Path(sys.executable).with_name("degrain"),
        source,
        "-o",
        target,
        "--model",
        model,
        "--overwrite",
    ]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"degrain failed on {source}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--model", default="fast")
    parser.add_argument("--repeats", type=int, default=1, help="keep the quickest of so many runs")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case: {', '.join(unknown)}")
    print("| Input | Command, s | In the denoiser, s | s per megapixel | Cores busy | Peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for case in options.cases or CASES:
        title, count, height, width = CASES[case]
        with tempfile.TemporaryDirectory() as scratch:
            source, target = Path(scratch, "in"), Path(scratch, "out")
            source.mkdir()
            # In a process of its own, because a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                alone = pool.submit(make_input, case, source, options.model, options.repeats).result()
            seconds, cpu, peak = min(
                run_command(source, target, options.model) for _ in range(options.repeats)
            )
        rate = seconds / (count * height * width / 1e6)
        print(
            f"| {title} | {seconds:.2f} | {alone:.2f} | {rate:.2f} | {cpu / seconds:.1f} | {peak:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
