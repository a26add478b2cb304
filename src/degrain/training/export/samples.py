"""The inputs that a network is traced and checked on."""

import numpy as np
import torch
from torch import Tensor

from degrain.core.types import Floats, round_up
from degrain.networks.base import Network
from degrain.noise import METER_PATCH, white_profile

TRACE_SIZE = (128, 128)
SAMPLE_SIGMA = 25 / 255


def trace_inputs(network: Network, role: str) -> dict[str, Tensor]:
    if role == "meter":
        return {"patches": torch.from_numpy(noisy_picture(2, network.channels, METER_PATCH, METER_PATCH))}
    inputs = {
        "image": torch.from_numpy(noisy_picture(1, network.channels, *aligned_size(network, TRACE_SIZE)))
    }
    if network.takes_profile:
        inputs["profile"] = torch.from_numpy(white_profile(SAMPLE_SIGMA))[None]
    return inputs


def aligned_size(network: Network, size: tuple[int, int]) -> list[int]:
    geometry = network.geometry
    return [geometry.tile or round_up(side, geometry.alignment) for side in size]


def noisy_picture(count: int, channels: int, height: int, width: int) -> Floats:
    """Ramps with an edge across them."""
    y, x = np.mgrid[:height, :width]
    clean = 0.2 + 0.3 * x / width + 0.3 * (x > 2 * y)
    noise = np.random.default_rng(0).normal(0, SAMPLE_SIGMA, (count, channels, height, width))
    return (clean + noise).astype(np.float32)
