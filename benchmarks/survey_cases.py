"""Draws one case of the survey: a scene, its noise, their share of the frame, and how they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from survey_noise import COLOUR_ONLY, NOISE_FREE, NOISES, Exposure
from survey_scenes import SCENES, TONED_PRINT, Floats, blurred, log_uniform, photo, tinted, turned

Choice = TypeVar("Choice")

DTYPES = {"uint8": 3, "uint16": 3, "int16": 0.7, "int32": 0.3, "float32": 2.3, "float64": 0.7}
FRAMES = {"whole": 6.5, "small subject": 1, "uneven": 1, "inset": 0.75, "padded": 0.75}
"""A small subject lies in a dark field with the same kind of noise. Uneven noise grows across the frame, an
inset is the one noisy part of a clean picture, and padding is constant."""


@dataclass(frozen=True)
class Case:
    noisy: NDArray
    reference: Floats
    """Not rounded, but clipped where the picture is, as nothing recovers a blown highlight."""
    expected: Floats
    """The mean of many such noisy pictures. It is the reference, unless the noise was clipped."""
    labels: dict[str, str]

    @property
    def noise_free(self) -> bool:
        return self.labels["noise"] == NOISE_FREE


def draw_case(seed: int, index: int, pictures: Sequence[Path] = ()) -> Case:
    """Depends on nothing but its arguments. Clean `pictures` supply about a quarter of the scenes."""
    random = np.random.default_rng([seed, index])
    scenes = SCENES | ({"own picture": (partial(photo, files=pictures), 6)} if pictures else {})
    content = _pick(random, {name: weight for name, (_, weight) in scenes.items()})
    while True:
        scene = scenes[content][0](random, tuple(random.integers(192, 257, 2))).astype(np.float64)
        kinds = {
            name: weight for name, (_, weight) in NOISES.items() if scene.ndim == 3 or name != COLOUR_ONLY
        }
        noise, frame = _pick(random, kinds), _pick(random, FRAMES)
        if noise == NOISE_FREE and frame in ("uneven", "inset"):
            frame = "whole"
        exposure, share = _exposed(random, scene, noise, frame)
        if _shows_something(exposure):
            break
    if content == TONED_PRINT:
        exposure = _toned(random, exposure)

    noisy, reference, expected, storage = _stored(random, exposure, np.dtype(_pick(random, DTYPES)))
    labels = {
        "content": content,
        "colour": "colour" if noisy.ndim == 3 else "grey",
        "noise": noise,
        "level": exposure.level,
        "frame": frame,
        "share": f"{share:.0%}",
        "dtype": noisy.dtype.name,
        "storage": storage,
        "range": f"{noisy.min():.5g} to {noisy.max():.5g}",
    }
    if noise == NOISE_FREE:
        reference = expected = noisy.astype(np.float64)
    return Case(noisy, reference, expected, labels)


def _shows_something(exposure: Exposure) -> bool:
    """A small part of a scene may be blank, or too dark to have caught any photons."""
    subject = np.broadcast_to(exposure.weight, exposure.noisy.shape) > 0
    return (
        np.ptp(exposure.reference[subject].clip(0, 1)) > 0.05
        and np.count_nonzero(exposure.noisy[subject]) > 100
    )


def _pick(random: Generator, weights: Mapping[Choice, float]) -> Choice:
    chances = np.array(list(weights.values()))
    return list(weights)[random.choice(len(chances), p=chances / chances.sum())]


def _exposed(random: Generator, scene: Floats, noise: str, frame: str) -> tuple[Exposure, float]:
    """Also returns the share of the frame that the noisy subject fills."""
    shape = scene.shape[:2]
    along, across = turned(
        shape, random.choice([0, random.uniform(0, 2 * np.pi)]), random.uniform(0.35, 0.65, 2)
    )
    distance = np.hypot(along, across) if random.random() < 0.4 else np.maximum(abs(along), abs(across))
    share = 1.0 if frame in ("whole", "uneven") else log_uniform(random, 0.05, 0.8)
    inside = distance <= np.quantile(distance, share)
    if scene.ndim == 3:
        inside, along = inside[..., None], along[..., None]

    if frame == "small subject":
        scene = scene * blurred(inside, 1)
    exposure = NOISES[noise][0](random, scene)
    noisy, reference = exposure.noisy, exposure.reference
    if frame == "padded":
        fill = random.choice([0, 0, 0, 1])
        noisy, reference = (np.where(inside, picture, fill) for picture in (noisy, reference))
        return replace(exposure, noisy=noisy, reference=reference, weight=inside), share
    if frame in ("uneven", "inset"):
        weight = (
            inside
            if frame == "inset"
            else log_uniform(random, 2, 10) ** ((along - along.max()) / np.ptp(along))
        )
        return replace(
            exposure, noisy=reference + weight * (noisy - reference), counts=None, weight=weight
        ), share
    return exposure, share


def _toned(random: Generator, exposure: Exposure) -> Exposure:
    sepia, cyanotype = np.array([1, 0.88, 0.7]), np.array([0.65, 0.85, 1])
    paper = (sepia if random.random() < 0.75 else cyanotype) ** random.uniform(0.4, 1.3)
    tone = partial(tinted, dark=random.uniform(0, 0.15) * paper**3, light=paper)
    noisy, reference = tone(exposure.noisy), tone(exposure.reference)
    return replace(
        exposure, noisy=noisy, reference=reference, counts=None, weight=np.atleast_3d(exposure.weight)
    )


def _stored(random: Generator, exposure: Exposure, dtype: np.dtype) -> tuple[NDArray, Floats, Floats, str]:
    """The picture in a dtype, its reference and expected values in those units, and the scaling's name."""
    noisy, reference = exposure.noisy, exposure.reference
    whole_numbers = dtype.kind != "f"
    top = min(np.iinfo(dtype).max, 2**20) if whole_numbers else np.inf
    low, high = min(0, noisy.min()), max(noisy.max(), reference.max())
    limits, offset = (-np.inf, np.inf), 0.0

    if exposure.counts and random.random() < 0.6:
        storage, gain = "counts", exposure.counts
        noisy = np.rint(noisy * gain) / gain
        fits = high * gain <= top
    else:
        if random.random() < 0.5:
            white = high if exposure.long_tailed else 1
            storage, gain = "nominal", (top if whole_numbers else 1) / white
            if whole_numbers or random.random() < 0.5:
                limits = (0, white)
        else:
            span = log_uniform(random, 100, top) if whole_numbers else log_uniform(random, 1e-6, 1e6)
            storage, gain = "scaled", span / (high - low)
            spare = min(top - span, 20 * span)
            offset = (
                random.choice([0, random.uniform(0 if dtype.kind == "u" else -spare, spare)]) - low * gain
            )
        # Rounding must neither be the noise nor hide it, nor turn a clean picture into a few flat steps.
        noise = np.std(noisy - reference)
        fits = not whole_numbers or gain * (noise or np.ptp(reference) / 64) >= 1
    if not fits:
        return _stored(random, exposure, np.dtype("uint16" if dtype == "uint8" else "float32"))

    clipped = exposure.clipped or noisy.min() < limits[0] or noisy.max() > limits[1]
    noisy, reference = (picture.clip(*limits) * gain + offset for picture in (noisy, reference))
    expected = reference + _bias(noisy, reference, exposure.weight) if clipped else reference
    if whole_numbers:
        noisy = np.rint(noisy).clip(np.iinfo(dtype).min, top)
    return noisy.astype(dtype), reference, expected, storage


def _bias(noisy: Floats, reference: Floats, weight: Floats | float) -> Floats:
    """The noise's mean among the values of the same channel, brightness and strength of noise."""
    brightness = np.searchsorted(np.quantile(reference, np.linspace(0, 1, 17)[1:-1]), reference)
    channel = np.arange(3) if noisy.ndim == 3 else 0
    groups = ((np.ceil(4.0 * weight).astype(int) * 16 + brightness) * 3 + channel).ravel()
    means = np.bincount(groups, (noisy - reference).ravel()) / np.bincount(groups).clip(1)
    return means[groups].reshape(noisy.shape)
