"""DTNet's PSNR against its time, by how far its tiles overlap.

    python benchmarks/papers_overlap.py --data FOLDER

To choose a default from this, give it clean pictures that are in no test set.
"""

from pathlib import Path

import cyclopts
import numpy as np
from ledger import markdown_table

from degrain.evaluate import evaluate
from degrain.models.catalog import choose_model
from degrain.pipeline.denoiser import Denoiser, load_model


def main(
    *,
    data: Path,
    model: str = "dtnet",
    sigma: float = 25,
    overlaps: tuple[int, ...] = (0, 4, 8, 12, 16, 24, 36),
    grey: bool = True,
    device: str = "auto",
    limit: int | None = None,
) -> None:
    """Print a Markdown table with a row for each overlap, in pixels."""
    loaded, channels = load_model(model, device=device), 1 if grey else 3
    chosen = choose_model(loaded.models, channels, None)
    backend, card = loaded.runner.backend(chosen), chosen.card
    if (tile := card.geometry.tile) is None:
        raise SystemExit(f"{model} is tiled exactly, so it has no overlap to choose")
    backend(np.zeros((2, card.channels, tile, tile), np.float32))  # a first call is slower

    lines = [["Overlap", "Tiles over a pixel", "PSNR (dB)", "Seconds a picture"]]
    for overlap in overlaps:
        denoiser = Denoiser.from_backend(
            backend, card, device=loaded.device, threads=loaded.runner.threads, overlap=overlap
        )
        mean = evaluate(denoiser, data, sigma=sigma, blind=True, grey=grey, ssim=False, limit=limit).mean
        work = (tile / (tile - overlap)) ** 2
        lines.append([str(overlap), f"{work:.2f}", f"{mean.psnr:.3f}", f"{mean.seconds:.3g}"])
    print(markdown_table(lines))


if __name__ == "__main__":
    cyclopts.run(main)
