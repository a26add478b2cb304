from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from perturbed_networks import SMALL, export, noisy_batch, perturbed

from degrain.backends.cpu import onnxruntime
from degrain.errors import FileError, ModelError
from degrain.networks import build
from degrain.networks.hdcnn import FusedHDCNN
from degrain.networks.storage import load_network
from degrain.training.export.graphs import count_macs

pytestmark = pytest.mark.filterwarnings("error")


def export_small(folder, **options):
    return export(perturbed("hdcnn", **SMALL["hdcnn"]), folder, "hdcnn", SMALL["hdcnn"], **options)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def steps_at_run_time(graph, scratch):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(scratch / "folded.onnx")
    onnxruntime.InferenceSession(graph, options)
    folded = onnx.load(scratch / "folded.onnx", load_external_data=False)
    return Counter(node.op_type for node in folded.graph.node)


def test_hdcnn_is_stored_once_in_trainable_form_and_runs_as_34_convolutions(tmp_path):
    network, folder = perturbed("hdcnn").train(), tmp_path / "model"
    card = export(network, folder, "hdcnn", {})
    assert network.training
    assert (card.parameters, card.macs_per_pixel, card.geometry.halo) == (1_280_513, 1_180_800, 35)
    assert sum(map(len, contents(folder).values())) < 2.2 * card.parameters
    assert steps_at_run_time(folder / "float.onnx", tmp_path) == {"FusedConv": 33, "Conv": 1, "Sub": 1}
    assert b".py" not in (folder / "float.onnx").read_bytes()
    torch.testing.assert_close(load_network(folder).state_dict(), network.state_dict(), rtol=1e-3, atol=1e-7)


def test_dtnet_with_8_bit_weights_takes_about_a_byte_each(tmp_path):
    network = perturbed("dtnet", 3, layers=1)
    card = export(network, tmp_path / "model", "dtnet", {"layers": 1}, weight_bits=8)
    assert sum(map(len, contents(tmp_path).values())) < 1.15 * card.parameters
    assert "Cast" not in steps_at_run_time(tmp_path / "model/float.onnx", tmp_path)
    noisy = torch.from_numpy(noisy_batch(1, 3, 48, 48))
    with torch.no_grad():
        error = load_network(tmp_path / "model")(noisy) - network(noisy)
        assert error.std() < 0.05 * (network(noisy) - noisy).std()


def test_dtnets_multiply_adds_include_attention_and_the_dynamic_filter():
    assert count_macs(build("dtnet", 3, {}).eval()) * 48 * 48 == pytest.approx(8.529e9, rel=1e-4)


def test_dtnet_gets_integer_products_unless_it_follows_the_papers_equations(tmp_path):
    for name, changes in {"default": {}, "paper": {"global_residual": False}, "one": {"layers": 1}}.items():
        arguments = {"layers": 2} | changes
        card = export(perturbed("dtnet", 1, **arguments), tmp_path / name, "dtnet", arguments)
        assert ("int8" in card.graphs) == (name == "default")
    steps = steps_at_run_time(tmp_path / "default/int8.onnx", tmp_path)
    assert steps["DynamicQuantizeMatMul"] + steps["MatMulIntegerToFloat"] == 6


@pytest.mark.parametrize("arguments", [{"gated": False}, {}])
def test_the_int8_graph_of_fast_runs_on_integers_and_shares_the_weights(tmp_path, arguments):
    card = export(perturbed("fast", 3, **arguments), tmp_path / "model", "fast", arguments)
    assert card.graphs.keys() == {"float", "int8", "meter"}
    assert sum(map(len, contents(tmp_path).values())) < 2.2 * card.parameters
    steps = steps_at_run_time(tmp_path / "model/int8.onnx", tmp_path)
    assert steps["QLinearConv"] > 3 * steps["Conv"]
    assert steps["QLinearMul"] == (0 if arguments else 12)
    assert (steps["QuantizeLinear"], steps["DequantizeLinear"]) == (3, 1)  # the heads and the tail alone


def test_weights_on_their_grid_are_stored_in_a_byte_each_without_loss(tmp_path):
    network = perturbed("fast", 3)
    network.round_weights()
    card = export(network, tmp_path, "fast", {})
    assert (tmp_path / card.weights).stat().st_size < 1.3 * card.parameters
    name = "trunk.encoder.0.filters.weight"
    stored = load_network(tmp_path).get_parameter(name)
    torch.testing.assert_close(stored, network.get_parameter(name), rtol=1e-6, atol=0)


@pytest.mark.parametrize("fault", [0.01, np.nan])
def test_a_graph_that_disagrees_fails_and_leaves_the_earlier_model(tmp_path, monkeypatch, fault):
    export_small(tmp_path / "model")
    before, forward = contents(tmp_path), FusedHDCNN.forward
    monkeypatch.setattr(FusedHDCNN, "forward", lambda self, noisy: forward(self, noisy) + fault)
    with pytest.raises(ModelError, match="float graph and PyTorch differ"):
        export_small(tmp_path / "model", family="new")
    assert contents(tmp_path) == before


def test_only_a_model_or_an_empty_folder_is_replaced(tmp_path):
    folder = tmp_path / "modèle [1]"
    folder.mkdir()
    export_small(folder)
    assert export_small(folder, family="again").family == "again"
    (folder / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for target, cause in (
        (folder, "notes.txt"),
        (tmp_path, "not a model"),
        (folder / "notes.txt", "cannot write"),
    ):
        with pytest.raises(FileError, match=cause):
            export_small(target)
    assert contents(tmp_path) == before


def test_arguments_that_do_not_describe_the_network_are_refused(tmp_path):
    with pytest.raises(ModelError, match="is not a hdcnn"):
        export(build("hdcnn", 1, {"without": "rvb"}), tmp_path / "model", "hdcnn", {})
