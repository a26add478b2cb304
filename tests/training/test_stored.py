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

import degrain
from degrain.noise import white_profile
from degrain.training.loop import train
from degrain.training.publish import export_run
from degrain.training.recipe import load_recipe
from degrain.training.run_folder import CHECKPOINT, read_checkpoint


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
    assert export_run(tmp_path, tmp_path / "model").arguments == stored["record"]["arguments"]
    assert degrain.denoise(np.eye(16), model=tmp_path / "model").shape == (16, 16)


def test_a_shipped_recipe_starts_from_it_and_keeps_its_shape(stored, data, tmp_path):
    changes = {"network.start": str(tmp_path), "schedule.steps": 1, "data.batch": 4, "data.patch": 64}
    record = train(load_recipe("fast", changes), data / "photos", tmp_path / "next")
    assert record.arguments == stored["record"]["arguments"]
