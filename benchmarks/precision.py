"""What int8 costs against float32, in dB, on 16-bit pictures from almost clean to very noisy.

python benchmarks/precision.py --data test
"""

from functools import partial
from pathlib import Path

import cyclopts
import numpy as np
from ledger import markdown_table

import degrain
from degrain.evaluate import Case, add_noise, score_cases
from degrain.io import find_images, read_image

SIGMAS = (0.5, 5, 15, 25, 50, 75)
PEAK = 2**16 - 1


def deep_case(path: Path, sigma: float, side: int | None) -> Case:
    clean = read_image(path)[:side, :side] * np.uint16(257)
    noisy = (add_noise(clean, sigma, clip=True) * PEAK).round().astype(np.uint16)
    return Case(path.name, noisy, clean, sigma / 255 * PEAK)


def main(*, data: Path, model: str = "fast", limit: int = 12, side: int | None = None) -> None:
    """Print the loss at each sigma, on the 0-255 scale.

    Parameters
    ----------
    data
        The folder with cbsd68 and set12.
    limit
        Score only the first so many pictures of each set.
    side
        Score only a square of this side at the top left, for slow models.
    """
    load = partial(degrain.load_model, model, device="cpu")
    methods = load(precision="float"), load(precision="auto")
    lines = [["Loss in dB at sigma", *map(str, SIGMAS)]]
    for kind, folder in {"colour": "cbsd68", "grey": "set12"}.items():
        lines.append([f"{model}, {kind}"])
        for sigma in SIGMAS:
            cases = [deep_case(path, sigma, side) for path in find_images(data / folder)[:limit]]
            exact, rounded = (score_cases(method, cases, ssim=False).psnr for method in methods)
            lines[-1].append(f"{exact - rounded:.3f}")
    print(markdown_table(lines))


if __name__ == "__main__":
    cyclopts.run(main)
