import numpy as np
import pytest
import skimage.data
import torch
from scipy.ndimage import convolve1d, gaussian_filter

from degrain.training.data.neighbours import sampled_correlation
from degrain.training.data.patches import PatchSampler
from degrain.training.recipe import NoiseSettings

INDEPENDENT = {
    "white": lambda scene, chance: scene + chance.normal(0, 5, scene.shape),
    "a photon or two": lambda scene, chance: chance.poisson(scene / 100),
    "clipped": lambda scene, chance: (scene + chance.normal(0, 20, scene.shape)).clip(90, 180),
    "blank": lambda scene, chance: 0 * scene,
}
SHARED = {
    "along rows": lambda noise: convolve1d(noise, [0.25, 0.5, 0.25], 1),
    "faintly, as in a scanning microscope": lambda noise: noise + 0.21 * np.roll(noise, 1, 1),
    "along columns": lambda noise: noise + 0.5 * np.roll(noise, 1, 0),
    "blurred": lambda noise: gaussian_filter(noise, 0.6),
    "enlarged": lambda noise: noise.repeat(2, 0).repeat(2, 1)[: len(noise), : noise.shape[1]],
    "sharpened": lambda noise: noise - 0.6 * np.roll(noise, 1, 1),
}


def is_shared(picture):
    sampler = PatchSampler([torch.tensor(picture / 255, dtype=torch.float32)[None]], [1])
    return abs(sampled_correlation(sampler)) > NoiseSettings().max_correlation


@pytest.mark.parametrize("scene", ["camera", "text", "brick"])
def test_noise_that_neighbours_share_is_found_and_no_other(scene):
    scene, chance = getattr(skimage.data, scene)().astype(float), np.random.default_rng(0)
    for with_noise in INDEPENDENT.values():
        assert not is_shared(with_noise(scene, chance))
    for shaped in SHARED.values():
        assert is_shared(scene + shaped(chance.normal(0, 20, scene.shape)))
