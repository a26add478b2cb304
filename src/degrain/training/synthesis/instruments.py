"""Noise whose level changes many times over within a picture: of photon counters, scanners and sensors.

Each kind returns the noisy stack, its target, and the noise's variance at each pixel up to one factor.
"""

import torch
from torch import Tensor

from degrain.training.synthesis import patterns, scenes
from degrain.training.synthesis.draws import Draws
from degrain.training.synthesis.imaging import blur, rms, to_8_bits, with_channels

Uneven = tuple[Tensor, Tensor, Tensor]


def counts(scene: Tensor, channels: int, draws: Draws) -> Uneven:
    """Linear light, from a twentieth of a photon a pixel to tens of thousands."""
    expected = _light(scene, channels, draws)
    mean = expected.mean((1, 2, 3, 4), keepdim=True).clamp_min(0.02)
    expected = expected * draws.sometimes(0.25, draws.log_uniform(0.04, 2) / mean, draws.log_uniform(3, 4000))
    counted = torch.poisson(expected, draws.generator)
    # A single-photon detector says only whether any arrived.
    binary = draws.chance(0.2) & (expected.mean((1, 2, 3, 4), keepdim=True) < 2)
    expected = torch.where(binary, 1 - torch.exp(-expected), expected)
    counted = torch.where(binary, counted.clamp_max(1), counted)

    analogue = draws.chance(0.7) & ~binary
    pulses = draws.sometimes(0.4, draws.uniform(0.2, 1), 0) * analogue
    counted = (counted + pulses * counted.sqrt() * draws.normal(counted.shape)).clamp_min(0)
    typical = expected.mean((1, 2, 3, 4), keepdim=True).sqrt()
    read = torch.minimum(draws.log_uniform(0.3, 12), typical * draws.log_uniform(0.05, 2)) * analogue
    noise = counted - expected + read * (draws.normal(counted.shape) + _stripes(counted, 0.12, draws))
    variance = expected * torch.where(binary, 1 - expected, 1 + pulses.square()) + read.square()
    noise = torch.where(binary, noise, _smeared(noise, 0.35, draws))

    noisy = expected + noise
    step = draws.log_uniform(0.05, 1) * rms(noise).clamp_max(1) * 1.5
    stored = torch.where(analogue & draws.chance(0.5), (noisy / step).round() * step, noisy)
    brightest = expected.amax((1, 2, 3, 4), keepdim=True)
    stored = draws.sometimes(0.3, stored.clamp_min(0), stored)
    clipped = torch.minimum(stored, brightest * draws.uniform(0.5, 1))
    stored = torch.where(draws.chance(0.1) & (brightest > 30), clipped, stored)
    noisy, target = stored, _with_clipping(expected, noisy, stored, draws)
    noisy = noisy + _impulses(variance.sqrt(), 0.1, draws) * analogue
    return noisy / (brightest + 1), target / (brightest + 1), variance


def speckle(scene: Tensor, channels: int, draws: Draws) -> Uneven:
    """The multiplicative noise of radar, ultrasound and laser light."""
    scene = draws.sometimes(0.4, _light(scene, channels, draws), with_channels(scene, channels)) + 0.002
    width = draws.sometimes(0.6, draws.uniform(0.4, 1.3), 0)
    waves = blur(draws.normal((*scene.shape[:2], 6, *scene.shape[3:])), width)
    waves = waves / rms(waves)
    # One, two or three looks, each the power of a complex wave.
    used = torch.arange(6, device=scene.device).view(-1, 1, 1) // 2 < draws.uniform(0, 3)
    few = (waves.square() * used).sum(2, keepdim=True)
    # For more, Wilson and Hilferty's cube turns a Gaussian into nearly a gamma variate.
    looks, grain = draws.log_uniform(3, 60), draws.sometimes(0.6, waves[:, :, :1], waves[:, :, :channels])
    factor = draws.sometimes(0.45, few, (1 - 1 / (9 * looks) + grain / (3 * looks.sqrt())).clamp_min(0) ** 3)
    factor = draws.sometimes(0.25, factor.sqrt(), factor)
    noisy = scene * factor / factor.mean((1, 2, 3, 4), keepdim=True)
    ceiling = scene.amax((1, 2, 3, 4), keepdim=True) * draws.sometimes(0.25, draws.uniform(1, 3), 1000)
    stored = torch.minimum(noisy, ceiling)
    return stored, scene + blur(stored - noisy, draws.uniform(4, 6)), scene.square()


def patchy(scene: Tensor, channels: int, draws: Draws) -> Uneven:
    """White noise or grain that differs from place to place, with stripes, blotches or hot pixels."""
    scene = with_channels(scenes.soften(scene, 0.35, draws), channels)
    night = patterns.spots(scene, draws) + scene * draws.log_uniform(0.02, 0.4) - draws.uniform(0, 0.05)
    scene = draws.sometimes(0.15, night.clamp(0, 1), scene)
    noise, is_white = draws.normal(scene.shape), draws.chance(0.75)
    noise = torch.where(is_white, noise, _smeared(noise, 1, draws))
    noise = noise / rms(noise)
    blotches = draws.normal(scene.shape)
    blotches = blur(blotches - blotches.mean(2, keepdim=True), draws.log_uniform(1.5, 7))
    noise = noise + blotches / rms(blotches) * draws.sometimes(0.3, draws.log_uniform(0.3, 3), 0)
    noise = noise + _stripes(scene, 0.3, draws)

    quieter = torch.where(is_white, patterns.quietened(scene, 0.5, draws), 1)
    level = draws.log_uniform(3, 45) / 255 * quieter / rms(noise)
    noisy = scene + noise * level
    hot = _impulses(level.expand_as(scene), 0.25, draws)
    in_bytes = draws.chance(0.5)
    stored = torch.where(in_bytes, to_8_bits(noisy), noisy)
    target = _with_clipping(scene, noisy, stored, draws)
    return torch.where(in_bytes, to_8_bits(noisy + hot), noisy + hot), target, level.square().expand_as(scene)


def toned(made: Uneven, draws: Draws) -> Uneven:
    """Some colour examples are one channel, tinted afterwards, as toned prints and false colours are."""
    channels, chosen = made[0].shape[2], draws.chance(0.15)
    tint = draws.uniform(channels=channels) ** draws.sometimes(0.7, draws.uniform(0.1, 0.5), 1)
    tint = tint / tint.amax(2, keepdim=True)
    noisy, target, variance = (torch.where(chosen, part[:, :, :1] * tint, part) for part in made)
    return noisy, target, variance


def _light(scene: Tensor, channels: int, draws: Draws) -> Tensor:
    """Linear light of about 0..1, with parts that may be hundreds of times dimmer."""
    scene = with_channels(scenes.soften(scene, 0.6, draws), channels)
    light = draws.sometimes(0.45, scenes.fluoresce(scene, draws), scene ** draws.uniform(1, 2.6))
    light = draws.sometimes(0.22, patterns.glowing_bodies(scene, draws), light)
    starry = light * draws.log_uniform(0.005, 0.5) + draws.log_uniform(0.002, 0.5)
    light = draws.sometimes(0.15, starry + patterns.spots(scene, draws), light)
    shade = patterns.regions(scene, draws, draws.log_uniform(0.5, 60))
    return light * draws.sometimes(0.25, draws.log_uniform(0.003, 0.3), 1) ** shade


def _smeared(noise: Tensor, share: float, draws: Draws) -> Tensor:
    """A scanning detector lags along its lines, and a scintillator or resampling spreads noise all round."""
    lag = draws.uniform(0.1, 0.72)
    trailing = sum((lag**k * noise.roll(k, -1) for k in range(1, 6)), noise) * (1 - lag)
    even = torch.lerp(noise, (noise.roll(1, -1) + noise.roll(-1, -1)) / 2, lag)
    lagged = draws.sometimes(0.5, even, trailing)
    spread = draws.sometimes(0.3, blur(noise, draws.uniform(0.4, 1.1)), lagged)
    return draws.sometimes(share, spread, noise)


def _stripes(like: Tensor, share: float, draws: Draws) -> Tensor:
    """Offsets of whole rows, columns or both, in units of the other noise."""
    offsets = [draws.normal((*like.shape[:-1], 1)) for _ in range(2)]
    rows, columns = (draws.sometimes(0.7, lines[:, :, :1], lines) for lines in offsets)
    both = rows * draws.log_uniform(0.15, 1) + columns.mT * draws.sometimes(
        0.25, draws.log_uniform(0.15, 1), 0
    )
    return both * draws.chance(share)


def _impulses(level: Tensor, share: float, draws: Draws) -> Tensor:
    """Hot pixels, and some dead ones."""
    luck = draws.sometimes(0.6, draws.normal(level[:, :, :1].shape), draws.normal(level.shape))
    threshold = draws.uniform(2.4, 3.5)
    signs = (luck > threshold).float() - (luck < -threshold) * draws.chance(0.3).float()
    return signs * level * draws.log_uniform(4, 25) * (0.5 + luck * 97 % 1) * draws.chance(share)


def _with_clipping(scene: Tensor, noisy: Tensor, stored: Tensor, draws: Draws) -> Tensor:
    """Intensities get measured, so the target keeps the shift in the mean that clipping causes."""
    ends = stored.amin((1, 2, 3, 4), keepdim=True), stored.amax((1, 2, 3, 4), keepdim=True)
    inside = scene.clamp(*ends)
    return inside + blur((stored - inside) - (noisy - scene), draws.uniform(2, 4))


KINDS = {"counts": counts, "speckle": speckle, "patchy": patchy}
IN_LINEAR_LIGHT = {"counts", "speckle"}
