from types import SimpleNamespace

import pytest
import torch
from training_data import tiny_recipe

from degrain.errors import TrainingError
from degrain.networks import build
from degrain.training import compiling, loop
from degrain.training.data.examples import Examples
from degrain.training.data.profiles import true_levels, true_profiles, true_spectra
from degrain.training.objective import Objective
from degrain.training.run_folder import CHECKPOINT

NETWORKS = {
    "fast": {"widths": [8], "depths": [1], "refining": 0},
    "hdcnn": {"without": "rvb"},
    "dtnet": {"layers": 1},
}


@pytest.fixture(autouse=True)
def forget_compiled_code():
    yield
    torch.compiler.reset()


def losing_gradients(graph, inputs):
    """A faulty compiler, whose results are right."""
    return lambda *inputs: [x.detach() + 0 * x if x.requires_grad else x for x in graph(*inputs)]


def check(architecture):
    torch.manual_seed(0)
    network = build(architecture, 1, NETWORKS[architecture])
    side = {"fast": 64, "hdcnn": 16, "dtnet": 48}[architecture]
    clean, noise = torch.rand(2, 1, 1, side, side), 0.1 * torch.randn(2, 1, 1, side, side)
    levels, faint = true_levels(noise, None), torch.full((2, 1, 1, 1, 1), 1e-3)
    truth = true_profiles(noise), torch.ones(2, 1), levels, true_spectra(noise, levels), faint
    examples = Examples(clean + noise, clean, *truth, has_target=torch.ones(2, 1, 1, side // 8, side // 8))
    objective = Objective(network, tiny_recipe(1, optimiser__precision="float32"), torch.device("cpu"))
    before = {name: value.clone() for name, value in network.state_dict().items()}
    compiling.compile_and_check(objective, examples)
    return before, network.state_dict()


@pytest.mark.parametrize("architecture", NETWORKS)
def test_compiled_gradients_are_the_eager_ones_and_checking_changes_nothing(architecture, monkeypatch):
    monkeypatch.setitem(compiling.COMPILERS, "cpu", "aot_eager")
    monkeypatch.setattr(compiling, "TOLERANCE", 1e-3)
    monkeypatch.setattr(compiling, "NUDGES_ALLOWED", 0)
    torch.testing.assert_close(*check(architecture), rtol=0, atol=0)


@pytest.mark.parametrize("architecture", ["hdcnn", "dtnet"])
def test_lost_gradients_are_caught_behind_a_last_layer_of_zeros(architecture, monkeypatch):
    monkeypatch.setitem(compiling.COMPILERS, "cpu", losing_gradients)
    with pytest.raises(TrainingError, match="gradients are wrong"):
        check(architecture)


def test_a_run_that_compiles_wrongly_does_not_start(data, tmp_path, monkeypatch):
    monkeypatch.setitem(compiling.COMPILERS, "cpu", losing_gradients)
    recipe = tiny_recipe(1, network__arguments=NETWORKS["fast"])
    with pytest.raises(TrainingError, match="--no-compile"):
        loop.train(recipe, data, tmp_path, device="cpu")
    assert not (tmp_path / CHECKPOINT).exists()
    assert loop.train(recipe, data, tmp_path, device="cpu", compiled=False).step == 1


def test_compiling_is_not_charged_to_the_budget(data, tmp_path, monkeypatch):
    compilations = []

    def taking_an_hour(graph, inputs):
        compilations.append(graph)
        return graph

    monkeypatch.setitem(compiling.COMPILERS, "cpu", taking_an_hour)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: 3600.0 * len(compilations)))
    record = loop.train(tiny_recipe(2, network__arguments=NETWORKS["fast"]), data, tmp_path, device="cpu")
    assert compilations and (record.step, record.seconds) == (2, 0)
