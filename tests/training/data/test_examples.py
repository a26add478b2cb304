import numpy as np
import pytest
import torch
from training_data import tiny_recipe

from degrain.noise import white_profile
from degrain.training.data.examples import ROLE_OF_KIND, ExampleMaker
from degrain.training.data.loading import load_samplers
from degrain.training.data.neighbours import neighbour_pair
from degrain.training.data.patches import PatchSampler
from degrain.training.data.profiles import stated_profiles, true_profiles
from degrain.training.data.sources import find_sources
from degrain.training.synthesis.draws import Draws


def draws(count):
    return Draws(count, torch.Generator().manual_seed(0))


def test_crops_are_the_eight_flips_and_rotations():
    picture = torch.arange(16.0).view(1, 4, 4)
    found = {tuple(crop.flatten().tolist()) for crop in PatchSampler([picture], [1]).crop(1, 4, draws(200))}
    turns = [torch.rot90(p, k, (1, 2)) for p in (picture, picture.mT) for k in range(4)]
    assert found == {tuple(turn.flatten().tolist()) for turn in turns}


def test_crops_stay_inside_one_picture_and_follow_the_weights():
    sampler = PatchSampler([torch.zeros(1, 3, 50), torch.ones(1, 40, 9)], [1, 3])
    stack = sampler.crop(2, 16, draws(1000)).flatten(1)
    assert (stack == stack[:, :1]).all()
    assert stack.mean() == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", sorted(ROLE_OF_KIND.keys() - {"noisy"}))
def test_each_kind_gives_finite_examples_with_about_unbiased_noise(kind, channels, data):
    recipe, generator = tiny_recipe(1, data__shapes=0.2), torch.Generator().manual_seed(0)
    samplers = load_samplers(find_sources(data), recipe.data, channels, generator)
    examples = ExampleMaker(samplers, recipe, channels, generator, None).make(kind, 24)
    assert examples.noisy.shape == examples.target.shape == (24, 2, channels, 64, 64)
    assert all(part.isfinite().all() for part in examples)
    noise = examples.noisy - examples.target
    assert (noise.std() > 0.01) == (kind != "clean")
    assert noise.mean().abs() <= 0.15 * noise.std()


def test_the_true_profile_of_white_noise_is_the_stated_one():
    stated = stated_profiles(torch.tensor([0.1]))
    measured = true_profiles(0.1 * draws(1).normal((1, 16, 3, 128, 128)))
    np.testing.assert_allclose(stated[0], white_profile(0.1), atol=1e-6)
    np.testing.assert_allclose(measured[0, :-1], stated[0, :-1], atol=0.03)


def test_a_neighbour_target_has_noise_independent_of_its_input():
    noise = draws(1).normal((4, 2, 3, 64, 64))
    given, target = neighbour_pair(noise, torch.zeros_like(noise), draws(4))
    assert given.shape == (4, 2, 3, 32, 32)
    assert abs((given * target).mean()) < 0.02 and target.std() == pytest.approx(1, abs=0.02)
