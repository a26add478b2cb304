"""The true noise profile of an example: what the meter learns to read. `degrain.noise` has the layout."""

import torch
from torch import Tensor

from degrain.noise import LEVEL_FLOOR, PROFILE_SIZE
from degrain.training.synthesis.imaging import pool


def true_profiles(noise: Tensor) -> Tensor:
    """The level; brightness and colour noise at four scales, against white noise; and the unevenness."""

    def log_level(power: Tensor) -> Tensor:
        return 0.5 * torch.log(power + LEVEL_FLOOR**2)

    channels, power = noise.shape[2], noise.square()
    level = log_level(power.mean((1, 2, 3, 4)))
    unevenness = level - log_level(pool(power, 16).mean(2)).mean((1, 2, 3))
    greys, colours = [], []
    for _ in range(4):
        grey = noise.mean(2, keepdim=True)
        greys.append(log_level(grey.square().mean((1, 2, 3, 4)) * channels) - level)
        colours.append(log_level((noise - grey).square().mean((1, 2, 3, 4)) * 1.5) - level)
        noise = pool(noise, 2) * 2
    colours = [colour * (channels > 1) for colour in colours]
    return torch.stack([level, *greys[1:], *colours, unevenness, torch.ones_like(level)], 1)


def stated_profiles(sigma: Tensor) -> Tensor:
    """`degrain.noise.white_profile` for each example, without leaving the device."""
    level = 0.5 * torch.log(sigma.view(-1, 1).square() + LEVEL_FLOOR**2)
    return torch.nn.functional.pad(level, (0, PROFILE_SIZE - 1))
