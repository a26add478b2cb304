"""Times a colour model on a GPU: through `denoise`, and the network alone on a picture that is already there.

python benchmarks/gpu.py --model fast
"""

import timeit
from functools import partial

import cyclopts
import numpy as np
import torch
from ledger import markdown_table
from papers import describe_hardware, eager_denoiser

import degrain
from degrain.models.catalog import choose_model
from degrain.networks.storage import load_network
from degrain.noise import white_guide


def milliseconds(call) -> str:
    return f"{min(timeit.repeat(call, number=1, repeat=4)) * 1e3:.1f}"


def main(
    *, model: str = "fast", device: str = "cuda", sides: tuple[int, ...] = (256, 512, 1024, 4096)
) -> None:
    """Print the best of four runs, in milliseconds."""
    denoiser = degrain.load_model(model, device=device)
    chosen = choose_model(denoiser.models, 3, None)
    eager = eager_denoiser(chosen, device)
    network = load_network(chosen.folder).to(device, memory_format=torch.channels_last).graphs()["float"]

    def alone(batch, guide):
        with torch.no_grad(), torch.autocast(device, torch.float16):
            return network(batch, *guide)[0, 0, 0, 0].item()

    lines = [
        [describe_hardware(device), "`denoise`", "Eager float32 PyTorch, the same tiles", "Network alone"]
    ]
    for side in sides:
        picture = np.random.default_rng(0).integers(64, 192, (side, side, 3), np.uint8)
        batch = torch.from_numpy(picture).to(device)[None].permute(0, 3, 1, 2) / 255
        parts = white_guide(chosen.card.guide, 25 / 255, side, side)
        guide = [torch.from_numpy(part)[None].to(device) for part in parts]
        calls = partial(denoiser, picture), partial(eager, picture), partial(alone, batch, guide)
        lines.append([f"{side}²", *map(milliseconds, calls)])
    print(markdown_table(lines))


if __name__ == "__main__":
    cyclopts.run(main)
