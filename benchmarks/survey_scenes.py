"""The survey's clean pictures. They share no code with the scenes that the trainer draws.

A scene is HxW or HxWx3, with black at 0 and white at 1. Only lamps in linear light go above that.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from string import ascii_lowercase

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter, zoom
from skimage import data

from degrain.io import read_image

Floats = NDArray[np.floating]
Shape = tuple[int, int]
Scene = Callable[[Generator, Shape], Floats]


def _samples(*names: str) -> list[Path]:
    return [Path(data.__file__).parent / name for name in names]


PHOTOS = _samples("astronaut.png", "camera.png", "coffee.png", "motorcycle_left.png", "rocket.jpg")
TEXTURES = _samples("brick.png", "grass.png", "gravel.png")
SPECIMENS = _samples("cell.png", "hubble_deep_field.jpg", "ihc.png", "moon.png", "retina.jpg")


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def blurred(picture: NDArray, sigma: float) -> Floats:
    return gaussian_filter(picture.astype(np.float32), sigma, axes=(0, 1))


def grey(picture: Floats) -> Floats:
    return picture @ np.float32([0.299, 0.587, 0.114]) if picture.ndim == 3 else picture


def tinted(picture: Floats, dark: Sequence[float] | Floats, light: Sequence[float] | Floats) -> Floats:
    return np.add(dark, picture[..., None] * np.subtract(light, dark))


def turned(
    shape: Shape, angle: float, centre: Sequence[float] | Floats = (0.5, 0.5)
) -> tuple[Floats, Floats]:
    """Each pixel's place along and across a direction, from a centre given in shares of the frame."""
    y, x = np.indices(shape, np.float32)
    y, x = y - centre[0] * shape[0], x - centre[1] * shape[1]
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def clouds(random: Generator, shape: Shape, size: float) -> Floats:
    """A smooth field from 0 to 1 whose features are about `size` pixels across."""
    knots = random.random([int(side / size) + 2 for side in shape])
    return blurred(zoom(knots, np.divide(shape, knots.shape), order=1, mode="nearest"), min(size / 3, 8))


def _oval(random: Generator, shape: Shape, centre: Sequence[float] | Floats, radius: float) -> Floats:
    """The distance from an oval's centre, which is 1 on its rim."""
    along, across = turned(shape, random.uniform(0, np.pi), centre)
    return np.hypot(along, across * random.uniform(1, 1.8)) / radius


def _points(random: Generator, shape: Shape, heights: Floats, sigma: float) -> Floats:
    picture = np.zeros(shape)
    picture[tuple(random.integers(side, size=len(heights)) for side in shape)] = heights
    return blurred(picture, sigma) * 2 * np.pi * sigma**2


@lru_cache(maxsize=16)
def _channels(path: Path) -> list[Image.Image]:
    pixels = np.atleast_3d(read_image(path)).astype(np.float32)
    colours = pixels[..., : 3 if pixels.shape[2] >= 3 else 1]
    return [Image.fromarray(channel) for channel in np.moveaxis(colours / colours.max(), 2, 0)]


def photo(random: Generator, shape: Shape, files: Sequence[Path] = PHOTOS) -> Floats:
    """A crop at half size or less, which averages the file's own noise away. It may be under `shape`."""
    channels = _channels(files[random.integers(len(files))])
    whole = np.array(channels[0].size)
    size = np.minimum(shape[::-1], whole // 2)
    extent = size * random.uniform(2, (whole / size).min())
    corner = random.random(2) * (whole - extent)
    box = (*corner, *np.minimum(corner + extent, whole))
    crops = [channel.resize(size.tolist(), Image.Resampling.BICUBIC, box) for channel in channels]
    picture = np.stack(crops, axis=2).squeeze().clip(0, 1)
    return grey(picture) if random.random() < 0.25 else picture


def cells(random: Generator, shape: Shape) -> Floats:
    """Fluorescent bodies, nuclei and vesicles, as one channel or as three stains."""
    bodies, nuclei = np.zeros((2, *shape))
    radius, outline = log_uniform(random, 10, 50), 0.7 + 0.6 * clouds(random, shape, 16)
    for _ in range(random.integers(2, 4 + int(200 / radius))):
        distance = _oval(random, shape, random.uniform(0.1, 0.9, 2), radius)
        brightness = log_uniform(random, 0.2, 1)
        bodies += brightness * (distance * outline < 1)
        nuclei += brightness * (distance < 0.4)
    vesicles = _points(random, shape, random.uniform(0.3, 1.5, 400), 1) * bodies
    stains = [
        vesicles,
        0.6 * bodies * (0.4 + clouds(random, shape, 6)),
        nuclei * (0.5 + clouds(random, shape, 3)),
    ]
    picture = np.stack(stains, axis=2) if random.random() < 0.25 else sum(stains)
    picture = blurred(picture, random.uniform(0.7, 1.8))
    return picture / picture.max()


def filaments(random: Generator, shape: Shape) -> Floats:
    picture, steps = np.zeros(shape), 800
    for _ in range(random.integers(6, 60)):
        heading = random.uniform(0, 2 * np.pi) + np.cumsum(random.normal(0, 0.02, steps))
        path = random.random(2) * shape + np.cumsum(0.25 * np.c_[np.sin(heading), np.cos(heading)], axis=0)
        inside = path[((path >= 0) & (path < shape)).all(axis=1)].astype(int)
        np.add.at(picture, tuple(inside.T), log_uniform(random, 0.2, 1))
    picture = blurred(picture, random.uniform(0.9, 2)) + random.uniform(0, 3) * blurred(picture, 8)
    return picture / picture.max()


def night_sky(random: Generator, shape: Shape) -> Floats:
    """Stars of several pixels each and a faint glow, over a skyline that is wholly black."""
    heights, sigma = 0.03 * (1 + random.pareto(0.9, (3, random.integers(10, 120)))), random.uniform(0.9, 1.8)
    stars = [_points(random, shape, each, sigma) for each in heights]
    glow = random.choice([0, 0.05, 0.2]) * clouds(random, shape, 60) ** 2
    colours = [[1, 0.75, 0.55], [1, 1, 0.95], [0.7, 0.8, 1], [0.5, 0.6, 1]]
    picture = np.stack([*stars, glow], axis=2) @ colours
    skyline = random.uniform(0.5, 1) + 0.2 * clouds(random, shape, 30)[0]
    picture *= blurred(np.linspace(0, 1, shape[0])[:, None] < skyline, 0.7)[..., None]
    return (grey(picture) if random.random() < 0.5 else picture).clip(0, 1)


def radiograph(random: Generator, shape: Shape) -> Floats:
    """The beam that passes a limb with two bones, and beside it."""
    along, across = turned(shape, random.uniform(0, np.pi))

    def rod(offset: float, radius: float | Floats) -> Floats:
        return np.sqrt(np.maximum(0, radius**2 - (across - offset) ** 2))

    radius = random.uniform(50, 100)
    depth = rod(0, radius + 0.08 * along) * (0.9 + 0.2 * clouds(random, shape, 30))
    for offset in -0.35 * radius, 0.3 * radius:
        bone = 0.2 * radius * (1 + (along / 180) ** 2)
        depth += 3 * (rod(offset, bone) - rod(offset, 0.7 * bone) * (0.6 + 0.4 * clouds(random, shape, 3)))
    return blurred(np.exp(-random.uniform(1.5, 5) * depth / depth.max()), 0.8)


def text_page(random: Generator, shape: Shape) -> Floats:
    size, page = int(log_uniform(random, 18, 56)), Image.new("L", (2 * shape[1], 2 * shape[0]), 255)
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(size)
    for top in range(size, page.height - size, int(size * random.uniform(1.2, 1.8))):
        line = "".join(random.choice([*ascii_lowercase, *"eeeattoin,      "], 2 * page.width // size))
        pen.text((size, top), line.capitalize(), font=font, fill=0)
    paper = blurred(np.asarray(page.reduce(2)) / 255, random.uniform(0, 0.7))
    paper *= 1 - random.choice([0, 0.3]) * clouds(random, shape, 150)
    picture = tinted(paper, random.uniform(0, 0.3, 3), random.uniform(0.85, 1, 3))
    return grey(picture) if random.random() < 0.6 else picture


def screened(tones: Floats, pitch: float, angle: float) -> Floats:
    """One ink's halftone dots, drawn at twice the size so that their rims are soft."""
    fine = np.kron(tones, np.ones((2, 2)))
    along, across = turned(fine.shape, angle)
    paper = fine > 0.5 + (np.cos(np.pi * along / pitch) + np.cos(np.pi * across / pitch)) / 4
    return paper.reshape(len(tones), 2, -1, 2).mean(axis=(1, 3))


def dot_screen(random: Generator, shape: Shape) -> Floats:
    """A printed photo, or flat tints as in a comic."""
    pitch, angle = random.uniform(3.5, 9), random.choice([0, np.pi / 4, np.pi / 12])
    tones = photo(random, shape) if random.random() < 0.6 else np.ceil(4 * clouds(random, shape, 70)) / 4
    inks = np.moveaxis(np.atleast_3d(tones), 2, 0)
    dots = [screened(ink, pitch, angle + turn * np.pi / 6) for turn, ink in enumerate(inks)]
    return 0.08 + 0.85 * blurred(np.stack(dots, axis=2).squeeze(), random.uniform(0.3, 0.8))


def weave(random: Generator, shape: Shape) -> Floats:
    """Plain cloth or twill, with folds."""
    pitch, repeat = log_uniform(random, 2.5, 9), random.integers(2, 5)
    along, across = (
        (place + 6 * clouds(random, shape, 60)) / pitch for place in turned(shape, random.uniform(0, np.pi))
    )
    warp_on_top = (np.floor(along) + np.floor(across)) % repeat == 0
    relief = np.abs(np.sin(np.pi * np.where(warp_on_top, along, across)))
    shade = (0.4 + 0.6 * relief) * (0.5 + 0.5 * clouds(random, shape, 50))
    picture = blurred(tinted(warp_on_top, *random.uniform(0.2, 1, (2, 3))) * shade[..., None], 0.6)
    return grey(picture) if random.random() < 0.5 else picture


def gradient(random: Generator, shape: Shape) -> Floats:
    """A backdrop or a clear sky, with up to three flat shapes on it."""
    ramp = _oval(random, shape, random.uniform(-1, 2, 2), 1)
    picture = tinted((ramp - ramp.min()) / np.ptp(ramp), random.uniform(0, 0.4, 3), random.uniform(0.6, 1, 3))
    for _ in range(random.integers(4)):
        cover = blurred(_oval(random, shape, random.random(2), random.uniform(10, 60)) < 1, 0.7)
        picture += cover[..., None] * (random.random(3) - picture)
    return grey(picture) if random.random() < 0.5 else picture


def linear_light(random: Generator, shape: Shape) -> Floats:
    """A photo without its tone curve, unevenly lit, with lamps up to 100 times as bright as white."""
    picture = np.atleast_3d(photo(random, shape)) ** 2.2
    shape = picture.shape[:2]
    lighting = log_uniform(random, 2, 50) ** (clouds(random, shape, 100) - 0.7)
    lamps = _points(
        random, shape, np.full(random.integers(4), log_uniform(random, 3, 100)), random.uniform(1.5, 5)
    )
    return (picture * lighting[..., None] + lamps[..., None]).squeeze()


TONED_PRINT = "toned print"
"""Drawn grey: it takes its tone after the noise, as the grain lies in the silver."""

SCENES: dict[str, tuple[Scene, float]] = {
    "photo": (photo, 4),
    "texture": (partial(photo, files=TEXTURES), 1),
    "specimen": (partial(photo, files=SPECIMENS), 1.5),
    "cells": (cells, 1.5),
    "filaments": (filaments, 1),
    "night sky": (night_sky, 1),
    "radiograph": (radiograph, 1),
    "text page": (text_page, 1),
    "dot screen": (dot_screen, 1),
    "weave": (weave, 1),
    TONED_PRINT: (lambda random, shape: grey(photo(random, shape)), 1),
    "gradient": (gradient, 1),
    "linear light": (linear_light, 1),
}
"""Each kind of content, and how often it is drawn."""
