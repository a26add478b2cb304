import numpy as np
import pytest
import skimage.data
import torch
from scipy.ndimage import gaussian_filter, shift

from degrain.training.data.agreement import agreeing_cells, compare

PHOTO = skimage.data.camera()[60:316, 130:386].astype(float)
NOISES = {
    "white": lambda scene, chance: scene + chance.normal(0, 15, scene.shape),
    "shot": lambda scene, chance: chance.poisson(scene / 4) * 4,
    "blurred": lambda scene, chance: scene + gaussian_filter(chance.normal(0, 50, scene.shape), (0, 1, 1)),
    "streaks": lambda scene, chance: scene + gaussian_filter(chance.normal(0, 60, scene.shape), (0, 0, 6)),
    "spikes": lambda scene, chance: chance.normal(scene, 7) + 128 * (chance.random(scene.shape) < 0.01),
}
pytestmark = pytest.mark.parametrize("noise", NOISES)


def noisy(scenes, noise):
    return NOISES[noise](np.array(scenes).clip(0), np.random.default_rng(0))


def masks(planes):
    planes = torch.tensor(np.array(planes), dtype=torch.float32)[:, None] / 255
    return agreeing_cells(list(map(compare, planes, planes[1:])))


def used(planes):
    return [bool(mask.any()) for mask in masks(planes)]


def page(seed):
    letters = gaussian_filter(np.random.default_rng(seed).normal(size=(192, 192)), 1.2) > 0.1
    return 230 - 150 * np.pad(letters * (np.arange(192)[:, None] % 12 < 8), 32)


def test_a_still_scene_agrees_nearly_everywhere(noise):
    assert all(mask.float().mean() > 0.7 for mask in masks(noisy([PHOTO] * 3, noise)))


def test_a_flash_is_left_out_and_the_rest_is_kept(noise):
    lit = PHOTO.copy()
    lit[99:109, 67:77] += 100
    (mask,) = masks(noisy([PHOTO, lit], noise))
    assert not mask[6, 4] and mask.float().mean() > 0.7


def test_motion_and_a_change_of_focus_are_left_out(noise):
    moved = [shift(PHOTO, step, mode="mirror") for step in ((0, 0.7), (2, 0), (-9, 9))]
    for other in *moved, gaussian_filter(PHOTO, 2):
        assert used(noisy([PHOTO, PHOTO, other], noise)) == [True, False]


def test_cuts_and_pages_are_left_out(noise):
    others = [picture[:256, :256] for picture in (skimage.data.grass(), skimage.data.gravel())]
    assert used(noisy([PHOTO, PHOTO, *others], noise)) == [True, False, False]
    assert used(noisy([page(0), page(1)], noise)) == [False]


def test_noise_that_repeats_is_left_out(noise):
    first, second, third = noisy([PHOTO] * 3, noise)
    assert used([first, first, second, (second + third) / 2]) == [False, True, False]
    second[:64] = first[:64]
    (mask,) = masks([first, second])
    assert not mask[:4].any() and mask[4:].any()
    assert used([0 * first, 0 * first]) == [False]
