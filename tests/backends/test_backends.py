import dataclasses
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from perturbed_networks import SMALL, export, noisy_batch, perturbed

from degrain import backends
from degrain.backends import choose_device, cuda, open_backend
from degrain.backends.cuda import TorchBackend
from degrain.errors import InputError, MissingExtraError, ModelError
from degrain.models.card import read_card
from degrain.networks.storage import load_network
from degrain.noise import NO_LIMIT, SPECTRUM_SIZE, white_guide


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for architecture, arguments in SMALL.items():
        export(perturbed(architecture, 3, **arguments), root / architecture, architecture, arguments)
    return root


def on_cpu(folder, **options):
    return open_backend(folder, read_card(folder), device="cpu", **options)


def guide(folder, batch):
    return white_guide(read_card(folder).guide, 0.1, *batch.shape[2:])


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize("architecture", SMALL)
def test_both_backends_agree_on_a_batch(models, architecture, monkeypatch):
    monkeypatch.setattr(cuda, "PASS_PIXELS", 2 * 48 * 48)
    batch = noisy_batch(3, 3, 48, 48)[..., ::-1]
    expected = on_cpu(models / architecture, precision="float")(batch, *guide(models / architecture, batch))
    assert rms(expected - batch) > 1e-3
    result = TorchBackend.load(models / architecture, "cpu", half=False)(
        batch, *guide(models / architecture, batch)
    )
    np.testing.assert_allclose(result, expected, atol=1e-4)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("architecture", SMALL)
def test_half_precision_is_close(models, architecture, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    batch = noisy_batch(2, 3, 48, 48)
    result = TorchBackend.load(models / architecture, device)(batch, *guide(models / architecture, batch))
    assert result.dtype == np.float32
    assert (
        0
        < rms(
            result
            - on_cpu(models / architecture, precision="float")(batch, *guide(models / architecture, batch))
        )
        < 1e-3
    )


def test_auto_precision_takes_the_int8_graph(models):
    batch = noisy_batch(1, 3, 40, 56)
    rounded, exact = (
        on_cpu(models / "fast", precision=name)(batch, *guide(models / "fast", batch))
        for name in ("auto", "float")
    )
    assert 1e-5 < rms(rounded - exact) < 5e-3


def test_both_backends_measure_one_map(models):
    inputs = noisy_batch(1, 3, 64, 192), np.float32([[0.3, NO_LIMIT]])
    found = on_cpu(models / "fast").measure(*inputs)
    assert [part.shape for part in found] == [(1, SPECTRUM_SIZE), (1, 1, 8, 24)]
    for part, other in zip(found, TorchBackend.load(models / "fast", "cpu").measure(*inputs), strict=True):
        np.testing.assert_allclose(other, part, atol=1e-3)


def test_threads_share_a_backend(models):
    backend, batches = on_cpu(models / "hdcnn"), [noisy_batch(1, 3, 8 + size, 20) for size in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for batch, result in zip(batches, pool.map(backend, batches), strict=True):
            np.testing.assert_array_equal(result, backend(batch))


def test_a_live_network_is_followed_and_left_as_it_was():
    network, batch = perturbed("hdcnn", **SMALL["hdcnn"]).train(), noisy_batch(2, 1, 16, 16)
    backend, statistics = TorchBackend(network), network.first.norm.running_mean.clone()
    before = backend(batch)
    network.last.bias.data += 1
    np.testing.assert_allclose(backend(batch), before - 1, atol=1e-5)
    assert network.training
    assert torch.equal(network.first.norm.running_mean, statistics)


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_files_linked_from_an_installers_cache_load(models, tmp_path, link):
    for path in (models / "hdcnn").iterdir():
        cached = tmp_path / "cache" / path.name / "blob"
        cached.parent.mkdir(parents=True)
        shutil.copy(path, cached)
        getattr(tmp_path / path.name, link)(cached)
    batch = noisy_batch(1, 3, 9, 9)
    np.testing.assert_array_equal(on_cpu(tmp_path)(batch), on_cpu(models / "hdcnn")(batch))


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1000]),
    "altered": lambda path: path.write_bytes(path.read_bytes()[:-9] + b"123456789"),
}


@pytest.mark.parametrize("name", ["weights.safetensors", "float.onnx"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_in_one_line(models, tmp_path, name, damage, capfd):
    folder = shutil.copytree(models / "hdcnn", tmp_path / "model")
    DAMAGE[damage](folder / name)
    loaders = [on_cpu, load_network] if name == "weights.safetensors" else [on_cpu]
    for load in loaders:
        with pytest.raises(ModelError, match=name) as caught:
            load(folder)
        assert "\n" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_a_card_for_another_network_is_refused(models):
    card = dataclasses.replace(read_card(models / "hdcnn"), channels=1)
    with pytest.raises(ModelError, match="not the network that the card describes"):
        open_backend(models / "hdcnn", card, device="cpu")


def test_devices_are_chosen_or_refused(monkeypatch):
    monkeypatch.setattr(backends, "_has_nvidia_driver", lambda: True)
    monkeypatch.setattr(cuda, "count_gpus", lambda: 1)
    monkeypatch.setattr(cuda, "has_kernels", lambda index: True)
    assert [choose_device(name) for name in ("auto", "cpu", "cuda:0")] == ["cuda", "cpu", "cuda:0"]
    for name in "cuda:1", "cuda:", "gpu":
        with pytest.raises(InputError, match=name):
            choose_device(name)
    monkeypatch.setattr(cuda, "count_gpus", lambda: 0)
    assert choose_device("auto") == "cpu"
    monkeypatch.setattr(backends, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match="cuda"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("capability", "built", "runs"),
    [
        ((6, 1), "sm_75 sm_80 sm_120 compute_120", False),
        ((7, 0), "sm_75 sm_80", False),
        ((8, 9), "sm_75 sm_80", True),
        ((12, 0), "sm_80 sm_90", False),
        ((12, 0), "sm_80 compute_90", True),
        ((9, 0), "sm_90a", True),
    ],
)
def test_a_gpu_that_pytorch_was_not_built_for_is_passed_over(monkeypatch, capability, built, runs):
    monkeypatch.setattr(backends, "_has_nvidia_driver", lambda: True)
    monkeypatch.setattr(cuda, "count_gpus", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
    assert choose_device("auto") == ("cuda" if runs else "cpu")
    if not runs:
        with pytest.raises(InputError, match="not built for"):
            choose_device("cuda")


def test_telemetry_is_switched_off_in_a_runtime_that_was_loaded_first():
    script = (
        "import onnxruntime; onnxruntime.disable_telemetry_events = lambda: print('off');"
        "import degrain.backends.cpu"
    )
    quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=quiet).split() == [b"off"]


def test_without_a_driver_pytorch_is_never_imported(models):
    script = (
        "import os, sys; from degrain import backends; from degrain.models import card;"
        "backends._has_nvidia_driver = lambda: False;"
        "backends.open_backend(sys.argv[1], card.read_card(sys.argv[1]));"
        "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    unset = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}  # this process has set it already
    printed = subprocess.check_output([sys.executable, "-c", script, models / "fast"], env=unset)
    assert printed.split() == [b"False", b"1"]
