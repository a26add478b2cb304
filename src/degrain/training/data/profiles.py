"""The truth about an example's noise: what meters learn to read. `degrain.noise` has the layouts."""

import torch
from torch import Tensor
from torch.nn import functional as F

from degrain.noise import CELL, LEVEL_FLOOR, PROFILE_SIZE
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


def true_levels(noise: Tensor, variance: Tensor | None) -> Tensor:
    """The RMS to expect in each cell: from a variance known up to a factor, or else from the cells around."""
    if variance is None:
        power = pool(noise.square().mean(2, keepdim=True), CELL)
        padded = F.pad(power.flatten(0, 1), (1, 1, 1, 1), mode="replicate")
        return F.avg_pool2d(F.avg_pool2d(padded, 2, 1), 2, 1).view(power.shape).sqrt()
    power, expected = (pool(part.mean(2, keepdim=True), CELL) for part in (noise.square(), variance))
    weights = 1 / (expected + 0.1 * expected.mean((1, 2, 3, 4), keepdim=True) + 1e-20)
    found, wanted = ((part * weights).sum((1, 2, 3, 4), keepdim=True) for part in (power, expected))
    return (expected * found / (wanted + 1e-20)).sqrt()


def by_pixel(cells: Tensor) -> Tensor:
    return cells.repeat_interleave(CELL, -1).repeat_interleave(CELL, -2)


def true_spectra(noise: Tensor, levels: Tensor) -> Tensor:
    def mean(stack: Tensor) -> Tensor:
        return stack.mean((1, 2, 3, 4)) + 1e-6

    unit = noise / by_pixel(levels + 0.1 * levels.mean((1, 2, 3, 4), keepdim=True) + 1e-12)
    unit = unit / mean(unit.square()).sqrt().view(-1, 1, 1, 1, 1)
    tails = -torch.log(mean(unit.abs()) / 0.798).clamp_min(-1.5) * (mean(unit.square()) > 0.5)
    across, down = (mean(unit.diff(dim=axis).square()) for axis in (-1, -2))
    # Against what the same noise would leave in the mean of a line if it were independent along it.
    rows, columns = (
        0.25
        * torch.log(mean(unit.mean(along, keepdim=True).diff(dim=other).square()) * unit.shape[-1] / steps)
        for along, other, steps in ((-1, -2, down), (-2, -1, across))
    )
    noisy = mean(unit.square()) > 0.5
    directions = torch.stack([tails, 0.5 * torch.log(down / across), rows * noisy, columns * noisy], 1)
    return torch.cat([true_profiles(unit / 10)[:, 1:8], directions, torch.ones_like(tails[:, None])], 1)
