"""The survey's kinds of noise. They share no code with the noise that the trainer draws.

Each takes a scene and draws its own level. What an instrument does to the scene itself, such as smearing or
demosaicing it, is in the reference too: undoing that is not a denoiser's job.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy.ndimage import convolve, convolve1d
from scipy.signal import lfilter
from survey_scenes import Floats, blurred, log_uniform


@dataclass(frozen=True)
class Exposure:
    noisy: Floats
    reference: Floats
    """On the scene's scale, as `noisy` is."""
    level: str = ""
    counts: float | None = None
    """The detector's counts at white, where the picture can be stored as it was counted."""
    long_tailed: bool = False
    """Whether values above white hold much of the signal, so that nobody would clip them."""
    clipped: bool = False
    weight: Floats | float = 1.0
    """The share of its full strength that the noise has at each pixel."""


def grain(random: Generator, shape: tuple[int, ...], size: float) -> Floats:
    """Blurred white noise with a deviation of 1."""
    field = blurred(random.normal(size=shape), size)
    return field / field.std()


def _sigma(random: Generator, most: float) -> tuple[float, str]:
    # Under 2 of 255, what is left of a sample photo's own noise would count.
    sigma = log_uniform(random, 2, most)
    return sigma / 255, f"sigma {sigma:.2g}"


def _photons(random: Generator, least: float, most: float) -> tuple[float, str]:
    photons = log_uniform(random, least, most)
    return photons, f"{round(photons, 1 if photons < 10 else None)} photons"


def none(random: Generator, scene: Floats) -> Exposure:
    return Exposure(scene, scene)


def white(random: Generator, scene: Floats) -> Exposure:
    sigma, level = _sigma(random, 70)
    return Exposure(scene + random.normal(0, sigma, scene.shape), scene, level)


def shot(random: Generator, scene: Floats) -> Exposure:
    photons, level = _photons(random, 0.5, 3000)
    return Exposure(random.poisson(scene * photons) / photons, scene, level, photons, long_tailed=True)


def camera(random: Generator, scene: Floats) -> Exposure:
    """A sensor's raw counts: shot noise and read noise, above a black level."""
    photons, level = _photons(random, 10, 5000)
    read, gain = log_uniform(random, 1, 6), log_uniform(random, 0.7, 8)
    black = 5 * read + random.uniform(0, 100)
    electrons = random.poisson(scene * photons) + random.normal(black, read, scene.shape)
    level += f", read {read:.1f}"
    return Exposure(electrons / photons, scene + black / photons, level, photons * gain, long_tailed=True)


def film_grain(random: Generator, scene: Floats) -> Exposure:
    """Strongest in the midtones, and partly shared by the dye layers."""
    (sigma, level), size, shared = _sigma(random, 30), random.uniform(0.5, 1.3), random.random()
    field = grain(random, scene.shape, size)
    if scene.ndim == 3:
        field = (1 - shared) ** 0.5 * field + shared**0.5 * grain(random, (*scene.shape[:2], 1), size)
    tone = scene.clip(0, 1)
    noisy = scene + sigma * field * (0.4 + 1.2 * np.sqrt(tone * (1 - tone)))
    return Exposure(noisy, scene, f"{level}, size {size:.1f}")


def detector_lag(random: Generator, scene: Floats) -> Exposure:
    """A photomultiplier's pulses vary in height, and its amplifier smears them along the scan."""
    (photons, level), decay, resampled = (
        _photons(random, 1, 300),
        random.uniform(0.2, 0.7),
        random.random() < 0.5,
    )
    pulses = random.gamma(4 * random.poisson(scene * photons), 1 / 4) / photons

    def smeared(picture: Floats) -> Floats:
        if resampled:
            return convolve1d(picture, [decay / 2.5, 1 - decay / 1.25, decay / 2.5], axis=1)
        return lfilter([1 - decay], [1, -decay], picture, axis=1)

    return Exposure(smeared(pulses), smeared(scene), f"{level}, lag {decay:.1f}", long_tailed=True)


def speckle(random: Generator, scene: Floats) -> Exposure:
    """The intensity of coherent light, averaged over some looks, as in radar and ultrasound."""
    looks, size = round(log_uniform(random, 1, 12)), random.choice([0, 0.7, 1.1])
    intensity = np.mean(grain(random, (*scene.shape[:2], 2 * looks), size) ** 2, axis=2)
    noisy = (np.atleast_3d(scene) * intensity[..., None]).reshape(scene.shape)
    return Exposure(noisy, scene, f"{looks} looks, size {size}", long_tailed=True)


def hot_pixels(random: Generator, scene: Floats) -> Exposure:
    (sigma, level), rate = _sigma(random, 15), log_uniform(random, 2e-4, 5e-3)
    noisy, hot = scene + random.normal(0, sigma, scene.shape), random.random(scene.shape) < rate
    noisy[hot] = np.maximum(noisy[hot], random.uniform(0.6, 1, hot.sum()))
    return Exposure(noisy, scene, f"{level}, 1 in {1 / rate:.0f}")


def banding(random: Generator, scene: Floats) -> Exposure:
    """An offset for each row, each column or both, under white noise."""
    (sigma, level), share = _sigma(random, 30), random.uniform(0.2, 0.8)
    name, axes = [("rows", [0]), ("columns", [1]), ("rows and columns", [0, 1])][random.integers(3)]
    noisy = scene + random.normal(0, sigma, scene.shape)
    for axis in axes:
        noisy += random.normal(0, share * sigma, [n if i == axis else 1 for i, n in enumerate(scene.shape)])
    return Exposure(noisy, scene, f"{level}, {name} {share:.1f} of it")


def colour_blotches(random: Generator, scene: Floats) -> Exposure:
    """What a camera's own filter leaves: fine grain in brightness and coarse stains in colour."""
    (sigma, level), size = _sigma(random, 16), log_uniform(random, 1.5, 6)
    stains = grain(random, scene.shape, size)
    stains -= stains.mean(axis=2, keepdims=True)
    fine = random.uniform(0.4, 1.2) * grain(random, (*scene.shape[:2], 1), 0.5)
    return Exposure(scene + sigma * (stains + fine), scene, f"{level}, size {size:.1f}")


def _demosaiced(light: Floats) -> Floats:
    """Bilinear, from the one colour that a Bayer filter passes at each pixel."""
    y, x = np.indices(light.shape[:2])
    sites = (y % 2 + x % 2)[..., None] == np.arange(3)
    tent, cross = np.outer([1, 2, 1], [1, 2, 1]) / 4, np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
    planes = zip(np.moveaxis(light * sites, 2, 0), (tent, cross, tent), strict=True)
    return np.stack([convolve(plane, kernel, mode="mirror") for plane, kernel in planes], axis=2)


def camera_jpeg(random: Generator, scene: Floats) -> Exposure:
    """Sensor noise after white balance, demosaicing, a tone curve, sharpening and JPEG."""
    (photons, level), quality = _photons(random, 40, 2000), int(random.integers(75, 99))
    sharpening, read = random.uniform(0, 0.8), random.uniform(0.5, 2)
    if scene.ndim == 3:
        photons = photons / np.array([random.uniform(1.4, 2.2), 1, random.uniform(1.3, 2)])

    def developed(light: Floats) -> Floats:
        light = (_demosaiced(light) if light.ndim == 3 else light).clip(0, 1)
        toned = np.where(light < 0.018, 4.5 * light, 1.099 * light**0.45 - 0.099)  # Rec. 709
        return (toned + sharpening * (toned - blurred(toned, 1))).clip(0, 1)

    light = np.where(scene < 0.081, scene / 4.5, ((scene + 0.099) / 1.099) ** (1 / 0.45))
    noisy = developed((random.poisson(light * photons) + random.normal(0, read, scene.shape)) / photons)
    file = io.BytesIO()
    Image.fromarray(np.rint(255 * noisy).astype(np.uint8)).save(file, "JPEG", quality=quality)
    level += f", quality {quality}"
    return Exposure(np.asarray(Image.open(file)) / 255, developed(light), level, counts=255, clipped=True)


NOISE_FREE = "none"
COLOUR_ONLY = "colour blotches"

NOISES: dict[str, tuple[Callable[[Generator, Floats], Exposure], float]] = {
    NOISE_FREE: (none, 1.7),
    "white": (white, 1.5),
    "shot": (shot, 1.5),
    "camera": (camera, 1.5),
    "film grain": (film_grain, 1.5),
    "detector lag": (detector_lag, 1),
    "speckle": (speckle, 1),
    "hot pixels": (hot_pixels, 1),
    "banding": (banding, 1),
    COLOUR_ONLY: (colour_blotches, 1.5),
    "camera JPEG": (camera_jpeg, 1.5),
}
"""Each kind of noise, and how often it is drawn."""
