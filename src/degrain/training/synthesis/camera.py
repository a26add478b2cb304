"""A camera's noise: born on a Bayer sensor, then demosaiced, colour-corrected, smoothed and sharpened.

Only the noise goes through the mosaic and the filters. The scene stays as it is, so the network learns to
remove noise and not to undo the camera's rendering.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from degrain.training.synthesis.draws import Draws
from degrain.training.synthesis.imaging import blur, luma, rms

GAMMA = 2.2


def sensor_noise(scene: Tensor, level: Tensor, draws: Draws) -> Tensor:
    """The noise, of about this RMS, that a plain raw converter would leave in an RGB scene."""
    toe = draws.log_uniform(0.002, 0.05)
    black = toe ** (1 / GAMMA)
    span = (1 + toe) ** (1 / GAMMA) - black
    lifted = scene.clamp(0, 1) * span + black
    light = lifted**GAMMA - toe

    saturation = draws.uniform(1.0, 2.1)
    balance = draws.uniform(1.2, 2.6, channels=3)
    balance[:, :, 1] = 1
    raw = torch.lerp(luma(light), light, 1 / saturation) / balance
    sites = _bayer_sites(scene.shape[-1], scene.device)
    variance = (raw * sites).sum(2, keepdim=True).clamp_min(0) + draws.log_uniform(3e-4, 0.05)
    mosaic = draws.normal(variance.shape)
    # Dark frames have heavier tails than a Gaussian.
    mosaic = mosaic * torch.exp(
        draws.sometimes(0.3, draws.uniform(0, 0.35), 0) * draws.normal(variance.shape)
    )
    noise = _demosaic(mosaic * variance.sqrt(), sites, draws) * balance
    noise = torch.lerp(luma(noise), noise, saturation)

    noise = noise * (level / rms(noise * lifted ** (1 - GAMMA) / (GAMMA * span)))
    return (((light + noise).clamp_min(0) + toe) ** (1 / GAMMA) - lifted) / span


def process_noise(noise: Tensor, scene: Tensor, draws: Draws) -> Tensor:
    """What a camera's own noise reduction, tone curve and sharpening leave of the noise, at any strength."""
    grain = luma(noise)
    colour = noise - grain
    brightness = luma(scene)
    # Noise reduction backs off near edges.
    edges = blur((brightness - blur(brightness, draws.uniform(1, 2))).abs(), draws.uniform(0.7, 2))
    busy = edges / (edges + draws.log_uniform(0.003, 0.03))
    kept = draws.sometimes(0.8, draws.uniform(0, 0.9), 0) * busy

    grain = torch.lerp(blur(grain, draws.log_uniform(0.4, 2.2)), grain, kept + 0.5 * draws.uniform() ** 3)
    grain = grain + draws.sometimes(0.7, draws.uniform(0, 1.5), 0) * (
        grain - blur(grain, draws.uniform(0.7, 2))
    )
    # Smoothing works on a few pixels at a time, so broad mottle survives it.
    grain = grain + draws.sometimes(0.6, draws.uniform(0, 2), 0) * blur(grain, draws.log_uniform(1.5, 6))
    # Coring flattens weak grain and leaves isolated specks.
    core = draws.sometimes(0.3, draws.uniform(0, 1.2), 0) * rms(grain)
    grain = grain - 0.7 * torch.clamp(grain, -core, core)
    # Sharpening picks out the strongest grains, dark ones above all, and more so among details.
    peaks = F.softshrink(grain / rms(grain) - draws.uniform(0, 0.5), 1.8).clamp(-2, 2) * rms(grain)
    grain = grain + draws.sometimes(0.5, draws.uniform(0, 3), 0) * (0.3 + busy) * peaks

    fine, coarse = blur(colour, draws.log_uniform(0.5, 2.5)), blur(colour, draws.log_uniform(2, 9))
    fine = torch.lerp(fine, colour, kept * draws.uniform(0, 0.7))
    colour = fine + coarse * draws.sometimes(0.7, draws.log_uniform(0.3, 5), 0)
    colour = colour * (draws.log_uniform(0.25, 1.4) * rms(grain) / rms(colour))
    shoulder = 1 - draws.uniform(0, 0.8) * brightness.clamp(0, 1) ** 2
    # Vivid colours rest on few photons in their weakest channel.
    vividness = (scene.amax(2, keepdim=True) - scene.amin(2, keepdim=True)).clamp_max(0.5)
    gain = 1 + draws.sometimes(0.5, draws.uniform(0, 3), 0) * vividness
    return (grain + colour) * shoulder * gain * (1 + draws.sometimes(0.7, draws.uniform(0, 2), 0) * busy)


def ragged_edges(scene: Tensor, level: Tensor, draws: Draws) -> Tensor:
    """Noise misleads filters that follow edges, which moves each bit of an edge by a part of a pixel."""
    moves = blur(draws.normal((*scene.shape[:2], 2, *scene.shape[3:])), draws.log_uniform(0.4, 1.2))
    down, across = (moves / rms(moves)).split(1, 2)
    slope_down, slope_across = torch.gradient(scene, dim=(-2, -1))
    change = (down * slope_down + across * slope_across) * draws.sometimes(0.7, draws.uniform(0.05, 0.6), 0)
    # A strong edge is found for certain, so the error stops growing.
    limit = level * draws.uniform(1, 3)
    return torch.tanh(change / limit) * limit


def _bayer_sites(side: int, device: torch.device) -> Tensor:
    odd = torch.arange(side, device=device) % 2
    return ((odd[:, None] + odd) == torch.arange(3, device=device).view(3, 1, 1)).float()


def _demosaic(mosaic: Tensor, sites: Tensor, draws: Draws) -> Tensor:
    """Anything from bilinear to gradient-corrected and edge-directed interpolation."""

    def neighbours(plane: Tensor, axis: int, distance: int = 1) -> Tensor:
        return (plane.roll(distance, axis) + plane.roll(-distance, axis)) / 2

    correction = draws.sometimes(0.75, draws.uniform(0.6, 1), 0)
    across, down = (
        neighbours(mosaic, axis) + correction * (mosaic - neighbours(mosaic, axis, 2)) / 2
        for axis in (-1, -2)
    )
    slope_across, slope_down = ((mosaic.roll(1, axis) - mosaic.roll(-1, axis)).abs() for axis in (-1, -2))
    direction = draws.sometimes(0.5, (slope_down < slope_across).float(), 0.5)
    green = torch.lerp(torch.lerp(across, down, direction), mosaic, sites[1])
    others = (mosaic - correction * green) * sites[::2]
    for axis in (-1, -2):
        others = others + neighbours(others, axis)
    red, blue = (others + correction * green).split(1, 2)
    # Moving the result by a pixel gives the other three Bayer layouts.
    result = torch.cat([red, green, blue], 2)
    for axis in (-1, -2):
        result = draws.sometimes(0.5, result.roll(1, axis), result)
    return result
