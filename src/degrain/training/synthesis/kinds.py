"""The kinds of noise that are made from clean pictures. Each returns the noisy stack and its target."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from degrain.training.recipe import NoiseSettings
from degrain.training.synthesis import camera, scenes
from degrain.training.synthesis.draws import Draws
from degrain.training.synthesis.imaging import blur, enlarge, jpeg, luma, rms, to_8_bits, with_channels

Pair = tuple[Tensor, Tensor]


def white(scene: Tensor, settings: NoiseSettings, draws: Draws) -> tuple[Tensor, Tensor]:
    """The noisy stack and each example's sigma, on the 0..1 scale."""
    low, high = settings.sigma
    by_log = draws.log_uniform(max(low, high / 100, 1e-3), max(high, 1e-3))
    sigma = draws.sometimes(settings.log_sigma, by_log, draws.uniform(low, high)) / 255
    noisy = torch.addcmul(scene, sigma, draws.normal(scene.shape))
    return draws.sometimes(settings.clip, noisy.clamp(0, 1), noisy), sigma


def photo(scene: Tensor, channels: int, draws: Draws) -> Pair:
    """A camera's JPEG, or a developed raw file."""
    scene = scenes.through_lens(scenes.soften(with_channels(scene, 3), 0.85, draws), draws)
    scene = scenes.sharpen(scene, 0.4, draws)
    processed = draws.chance(0.75)
    level = torch.where(processed, draws.log_uniform(2, 12), draws.log_uniform(2, 40)) / 255
    noise = camera.sensor_noise(scene, level, draws)
    smoothed = camera.process_noise(noise, scene, draws)
    noise = torch.where(processed, smoothed * (level / rms(smoothed)), noise) * _unevenness(scene, 0.2, draws)
    noise = noise + camera.ragged_edges(scene, level, draws) * processed
    pair = with_channels(scene + noise, channels), with_channels(scene, channels)
    return _saved(*pair, torch.where(processed, draws.chance(0.85), draws.chance(0.2)), draws)


def filtered(scene: Tensor, channels: int, draws: Draws) -> Pair:
    """Noise with a past: film grain, or white noise that was blurred, sharpened, compressed or enlarged."""
    scene = with_channels(scenes.crispen(scenes.soften(scene, 0.45, draws), 0.3, draws), channels)
    noise = draws.normal(scene.shape)
    grain = noise.mean(2, keepdim=True)
    grain, colour = blur(grain, draws.log_uniform(0.3, 1.8)), blur(noise - grain, draws.log_uniform(0.3, 4))
    colour = colour / rms(colour) * draws.sometimes(0.8, draws.log_uniform(0.15, 1.8), 0)
    grain = grain - blur(grain, draws.uniform(1, 2.5)) * draws.sometimes(0.3, draws.uniform(0.3, 0.8), 0)
    shaped = draws.chance(0.6)
    noise = torch.where(shaped, grain / rms(grain) + colour, noise)
    noise = noise * draws.sometimes(0.3, draws.uniform(0.6, 1.4, channels=channels), 1)
    by_brightness = (scene + 0.05) ** draws.sometimes(0.4, draws.uniform(-0.4, 1), 0)
    noise = noise * by_brightness * _unevenness(scene, 0.5, draws)
    level = torch.where(shaped, draws.log_uniform(2, 25), draws.log_uniform(3, 50)) / 255
    return _saved(scene + noise * (level / rms(noise)), scene, draws.chance(0.5), draws, enlarged=0.25)


def prints(scene: Tensor, channels: int, draws: Draws) -> Pair:
    """A scan of film or of a print: grain in one layer, often toned, under the scanner's own noise."""
    scene = scenes.soften(scene, 0.5, draws)
    scene = with_channels(draws.sometimes(0.7, luma(scene), scene), channels)
    grain = blur(draws.normal(scene[:, :, :1].shape), draws.sometimes(0.85, draws.uniform(0.4, 1.5), 0))
    midtones = (4 * scene * (1 - scene) + 0.1).clamp_min(0.1) ** draws.sometimes(
        0.4, draws.uniform(0, 0.7), 0
    )
    grain = grain * midtones
    grainy = scene + grain * (draws.log_uniform(2.5, 25) / 255 / rms(grain))
    paper = draws.sometimes(0.8, draws.uniform(0.6, 1, channels=channels), 1)
    ink = draws.sometimes(0.4, draws.uniform(0, 0.25, channels=channels), 0)
    grainy, scene = ink + (paper - ink) * grainy, ink + (paper - ink) * scene
    noisy = grainy + draws.normal(scene.shape) * draws.sometimes(0.3, draws.log_uniform(0.5, 4), 0) / 255
    saved, _ = _saved(noisy, scene, draws.chance(0.4), draws, enlarged=0)
    return draws.sometimes(0.7, saved, noisy), scene


def shot(scene: Tensor, channels: int, draws: Draws) -> Pair:
    """Counted photons with a detector's own noise, mostly on dark, sparse scenes."""
    scene = with_channels(scenes.soften(scene, 0.6, draws), channels)
    scene = draws.sometimes(0.7, scenes.fluoresce(scene, draws), scene)
    photons = draws.log_uniform(4, 600)
    counts = torch.poisson(scene * photons, draws.generator)
    # A photomultiplier's pulses differ in height; a camera adds read noise, partly by the row.
    pulses = draws.sometimes(0.6, draws.uniform(0.2, 0.8), 0) * counts.sqrt() * draws.normal(scene.shape)
    rows = draws.sometimes(0.15, draws.uniform(0, 0.3), 0) * draws.normal((*scene.shape[:-1], 1))
    read = draws.sometimes(0.7, draws.log_uniform(0.003, 0.25), 0) * photons.sqrt()
    noise = ((counts + pulses).clamp_min(0) + read * (draws.normal(scene.shape) + rows)) / photons - scene
    # A scanning detector lags, which smears noise along the line.
    noise = torch.lerp(noise, noise.roll(1, -1), draws.sometimes(0.3, draws.uniform(0, 0.35), 0))
    noise = draws.sometimes(0.5, noise.mT, noise)
    offset = draws.sometimes(0.4, draws.uniform(-0.02, 0.15), 0)
    noisy, scene = scene + noise + offset, scene + offset
    stored = draws.sometimes(0.5, to_8_bits(noisy), noisy)
    # Intensities get measured, so the target keeps the shift in the mean that clipping causes.
    return stored, scene + blur(stored - noisy, draws.uniform(3, 5))


def clean(scene: Tensor, channels: int, draws: Draws) -> Pair:
    """No noise at all: the picture, compressed or not, is its own target."""
    scene = with_channels(scenes.crispen(scenes.soften(scene, 0.1, draws), 0.45, draws), channels)
    saved, _ = _saved(scene, scene, draws.chance(0.5), draws, enlarged=0)
    return saved, saved


def varied_pair(noisy: Tensor, scene: Tensor, share: float, draws: Draws) -> Pair:
    """A real pair, for this share with its noise weakened and another scene laid over it.

    A long run would otherwise learn a small set of pairs by heart.
    """
    if not share:
        return noisy, scene
    varied, other = draws.chance(share), scene.roll(1, 0)
    overlay = (other - other.mean((3, 4), keepdim=True)) * draws.uniform(-0.7, 0.7)
    new_scene = (scene + overlay * scene.mean((3, 4), keepdim=True).abs().sqrt()).clamp_(0, 1)
    new_noisy = to_8_bits(new_scene + (noisy - scene) * draws.uniform(0.5, 1.1))
    return torch.where(varied, new_noisy, noisy), torch.where(varied, new_scene, scene)


KINDS: dict[str, Callable[[Tensor, int, Draws], Pair]] = {
    "photo": photo,
    "filtered": filtered,
    "prints": prints,
    "shot": shot,
    "clean": clean,
}


def _unevenness(scene: Tensor, share: float, draws: Draws) -> Tensor:
    """A smooth gain on the noise, which differs within and between the views."""
    views, side = scene.shape[1], scene.shape[-1]
    corners = draws.normal((draws.count, views, 2, 2)) * 0.5 + draws.normal((draws.count, views, 1, 1))
    field = F.interpolate(corners, (side, side), mode="bilinear", align_corners=True)[:, :, None]
    return torch.exp(field * draws.sometimes(share, draws.uniform(0, 0.7), 0))


def _saved(noisy: Tensor, scene: Tensor, compressed: Tensor, draws: Draws, enlarged: float = 0.06) -> Pair:
    """As a file holds it: in 8 bits, perhaps JPEG, perhaps cropped off the block grid or enlarged since."""
    noisy = to_8_bits(noisy)
    quality = draws.sometimes(0.55, draws.uniform(88, 99), draws.uniform(68, 88))
    cropped = draws.chance(0.4)
    shifted = torch.where(cropped, noisy.roll((3, 5), (-2, -1)), noisy)
    coded = jpeg(shifted, quality, draws.chance(0.55), draws.chance(0.85))
    noisy = torch.where(compressed, torch.where(cropped, coded.roll((-3, -5), (-2, -1)), coded), noisy)
    if not enlarged:
        return noisy, scene
    factor = draws.sometimes(enlarged, draws.uniform(1.2, 2.4), 1)
    return to_8_bits(enlarge(noisy, factor)), enlarge(scene, factor).clamp_(0, 1)
