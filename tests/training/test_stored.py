"""What release 0.1.0 wrote still opens.

`schema_1.json` holds a run's record and tensor shapes from that release, and what its network gave with the
values that `filled` makes.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from training_data import crops, with_noise

import degrain
from degrain.models.card import CARD_FILE, read_card
from degrain.models.catalog import WEIGHTS
from degrain.networks.storage import load_network
from degrain.noise import white_profile
from degrain.training.export import export_run
from degrain.training.loop import train
from degrain.training.recipe import load_recipe
from degrain.training.run_folder import CHECKPOINT, read_checkpoint

UNGATED = {
    "widths": [48, 96, 160],
    "depths": [1, 1, 2],
    "refining": 0,
    "gated": False,
    "local": False,
    "knee": None,
}


def filled(name, shape):
    values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-0.1, 0.1, shape)
    return torch.tensor(np.abs(values) if name.startswith("optimiser/") else values, dtype=torch.float32)


def sample_of(network):
    with torch.no_grad():
        result = network.eval()(filled("image", (1, 3, 16, 16)) + 0.5, torch.tensor(white_profile(0.1))[None])
    return result.flatten()[::97].tolist()


@pytest.fixture
def stored(tmp_path):
    stored = json.loads(Path(__file__).with_name("schema_1.json").read_text())
    tensors = {name: filled(name, shape) for name, shape in stored["shapes"].items()}
    safetensors.torch.save_file(tensors, tmp_path / CHECKPOINT, {"record": json.dumps(stored["record"])})
    return stored


def test_its_network_computes_what_it_did(stored, tmp_path):
    assert sample_of(read_checkpoint(tmp_path).network()) == pytest.approx(stored["sample"], abs=1e-5)


def test_its_run_carries_on_with_its_own_recipe_and_exports(stored, data, tmp_path):
    recipe = load_recipe(tmp_path, {"schedule.steps": stored["record"]["step"] + 1})
    assert train(recipe, data / "photos", tmp_path).step == stored["record"]["step"] + 1
    assert export_run(tmp_path, tmp_path / "model").arguments == UNGATED | stored["record"]["arguments"]


def test_a_card_that_leaves_arguments_out_opens_as_its_network(stored, tmp_path):
    network, folder = read_checkpoint(tmp_path).network().eval(), tmp_path / "model"
    network.round_weights()
    export_run(tmp_path, folder)
    card = json.loads((folder / CARD_FILE).read_text())
    (folder / CARD_FILE).write_text(json.dumps(card | {"arguments": stored["record"]["arguments"]}))
    assert sample_of(load_network(folder)) == pytest.approx(sample_of(network), abs=1e-4)

    (noisy,) = with_noise(crops(1))
    batch = torch.tensor(noisy / 255, dtype=torch.float32).permute(2, 0, 1)[None]
    with torch.no_grad():
        expected = 255 * network(batch, torch.tensor(white_profile(20 / 255))[None])[0].permute(1, 2, 0)
    result = degrain.load_model(folder, precision="float").denoise(noisy, sigma=20)
    assert np.mean(result != noisy) > 0.25
    assert np.mean(result == expected.clamp(0, 255).round().numpy()) > 0.95


@pytest.mark.parametrize("schema", ["", "schema = 2"])
def test_a_recipe_gets_the_default_network_of_its_schema(schema, data, tmp_path):
    (tmp_path / "mine.toml").write_text(
        f"{schema}\n[network]\narchitecture = 'fast'\n[data]\nbatch = 1\n[schedule]\nsteps = 1"
    )
    train(load_recipe(tmp_path / "mine.toml"), data / "photos", tmp_path / "run")
    shipped = read_card(WEIGHTS / "fast-colour").arguments
    assert read_checkpoint(tmp_path / "run").record.arguments == (shipped if schema else UNGATED)


def test_a_shipped_recipe_starts_from_it_and_keeps_its_shape(stored, data, tmp_path):
    changes = {"network.start": str(tmp_path), "schedule.steps": 1, "data.batch": 4, "data.patch": 64}
    record = train(load_recipe("fast", changes), data / "photos", tmp_path / "next")
    assert record.arguments == UNGATED | stored["record"]["arguments"]


@pytest.mark.parametrize("starts", [False, True])
def test_a_recipe_that_names_the_shipped_model_as_meter_and_teacher_still_runs(
    starts, stored, data, tmp_path
):
    (tmp_path / "mine.toml").write_text(
        "[network]\narchitecture = 'fast'\nmeter = 'fast'\nteacher = 'fast'\n"
        "[data]\nbatch = 1\n[schedule]\nsteps = 1"
    )
    recipe = load_recipe(tmp_path / "mine.toml", {"network.start": str(tmp_path)} if starts else {})
    assert train(recipe, data / "photos", tmp_path / "run").arguments["local"] != starts
