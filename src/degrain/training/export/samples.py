"""The inputs that a network is traced and checked on."""

import numpy as np
import torch
from torch import Tensor

from degrain.core.types import Floats, round_up
from degrain.networks.base import Network
from degrain.noise import MAP_ALIGNMENT, METER_PATCH, NO_LIMIT, white_guide

TRACE_SIZE = (128, 128)
SAMPLE_SIGMA = 25 / 255


def trace_inputs(network: Network, role: str) -> dict[str, Tensor]:
    if role == "meter":
        inputs = meter_inputs(network, 2)
    else:
        size = aligned_size(network, TRACE_SIZE)
        inputs = {"image": noisy_picture(1, network.channels, *size)}
        guide = white_guide(network.guide, SAMPLE_SIGMA, *size)
        inputs |= {name: part[None] for name, part in zip(network.guide, guide, strict=True)}
    return {name: torch.from_numpy(part) for name, part in inputs.items()}


def meter_inputs(network: Network, size: int) -> dict[str, Floats]:
    """Of a shape that grows with `size`."""
    if not network.takes_map:
        return {"patches": noisy_picture(size, network.channels, METER_PATCH, METER_PATCH)}
    image = noisy_picture(1, network.channels, size * MAP_ALIGNMENT, 2 * size * MAP_ALIGNMENT)
    return {"image": image.clip(0.2, None), "limits": np.array([[0.2, NO_LIMIT]], np.float32)}


def aligned_size(network: Network, size: tuple[int, int]) -> list[int]:
    geometry = network.geometry
    return [geometry.tile or round_up(side, geometry.alignment) for side in size]


def noisy_picture(count: int, channels: int, height: int, width: int) -> Floats:
    """Ramps with an edge across them."""
    y, x = np.mgrid[:height, :width]
    clean = 0.2 + 0.3 * x / width + 0.3 * (x > 2 * y)
    noise = np.random.default_rng(0).normal(0, SAMPLE_SIGMA, (count, channels, height, width))
    return (clean + noise).astype(np.float32)
