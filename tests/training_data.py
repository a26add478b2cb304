"""Small folders of training pictures, and recipes shrunk to run on them in a second."""

import numpy as np
import skimage.data
from PIL import Image

from degrain.training.recipe import load_recipe

TINY = {
    "network.arguments": {"widths": [16, 16], "depths": [1, 1]},
    "data.patch": 64,
    "data.batch": 4,
    "data.views": 2,
    "data.shapes": 0,
    "schedule.warmup": 2,
}


def crops(count=6, side=96):
    photo = skimage.data.astronaut()
    return [photo[60 * i : 60 * i + side, 130 : 130 + side] for i in range(count)]


def write_folder(folder, pictures):
    folder.mkdir(parents=True)
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{index}.png")
    return folder


def with_noise(pictures, sigma=20):
    chance = np.random.default_rng(0)
    return [np.clip(p + chance.normal(0, sigma, p.shape), 0, 255).round().astype(np.uint8) for p in pictures]


def tiny_recipe(steps, **changes):
    budget = {"schedule.steps": steps, "schedule.minutes": None}
    return load_recipe("fast", TINY | budget | {key.replace("__", "."): v for key, v in changes.items()})
