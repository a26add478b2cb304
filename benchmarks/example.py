"""Makes examples/noisy.jpg and the README's picture of it, before and after.

    python benchmarks/example.py

The photo is scikit-image's `astronaut`, with the noise of a Bayer sensor at a high ISO.
"""

from pathlib import Path

import numpy as np
import skimage.data
import torch
from PIL import Image

import degrain
from degrain.training.synthesis.camera import sensor_noise
from degrain.training.synthesis.draws import Draws

ROOT = Path(__file__).parent.parent

scene = torch.from_numpy(skimage.data.astronaut()[20:260, 110:350] / 255).float().permute(2, 0, 1)[None, None]
noisy = scene + sensor_noise(scene, torch.tensor(16 / 255), Draws(1, torch.Generator().manual_seed(1)))
pixels = (noisy[0, 0].permute(1, 2, 0).clamp(0, 1) * 255).round().byte().numpy()
Image.fromarray(pixels).save(ROOT / "examples/noisy.jpg", quality=95, subsampling=0)

before = np.asarray(Image.open(ROOT / "examples/noisy.jpg"))
pair = np.hstack([before, np.full((len(before), 3, 3), 255, np.uint8), degrain.denoise(before)])
Image.fromarray(pair.repeat(2, 0).repeat(2, 1)).save(ROOT / "docs/images/before-after.png", optimize=True)
