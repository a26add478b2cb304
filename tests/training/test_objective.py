import pytest
import torch
from perturbed_networks import SMALL, perturbed
from training_data import tiny_recipe

from degrain.training.objective import Objective


def objective_of(architecture, patch, batch):
    recipe = tiny_recipe(1, data__patch=patch, data__batch=batch, optimiser__precision="float32")
    return Objective(perturbed(architecture, **SMALL[architecture]), recipe, torch.device("cpu"))


@pytest.mark.parametrize("architecture", ["fast", "hdcnn"])
def test_a_lot_is_denoised_in_pieces_no_larger_than_a_batch(architecture):
    objective, noisy, sizes = objective_of(architecture, 64, 2), torch.rand(3, 1, 1, 64, 64), []
    whole = objective_of(architecture, 64, 4).infer(noisy)
    objective.network.register_forward_pre_hook(lambda network, inputs: sizes.append(len(inputs[0])))
    torch.testing.assert_close(objective.infer(noisy), whole, rtol=0, atol=1e-4)
    assert sizes == [2, 1] and (whole - noisy).std() > 1e-3


def test_dtnet_denoises_the_larger_patches_of_noisy_pictures_tile_by_tile():
    objective, noisy = objective_of("dtnet", 48, 2), torch.rand(1, 1, 1, 96, 96)
    corner = (..., slice(48, 96), slice(48))
    torch.testing.assert_close(objective.infer(noisy)[corner], objective.infer(noisy[corner]))
