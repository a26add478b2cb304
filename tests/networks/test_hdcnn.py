import pytest
import torch
from perturbed_networks import perturbed

from degrain.errors import InputError
from degrain.networks import build

# Depth, parameters and receptive radius of the grey network.
VARIANTS = {
    "nothing": (34, 1_280_513, 35),
    "fb": (30, 1_132_801, 31),
    "rvb": (12, 370_945, 13),
    "dilation": (34, 1_280_513, 34),
    "bn": (34, 1_270_913, 35),
    "db": (28, 1_058_561, 28),
}


def count(parameters):
    return sum(parameter.numel() for parameter in parameters)


@pytest.mark.parametrize("without", VARIANTS)
def test_depth_size_and_halo(without):
    network = build("hdcnn", 1, {"without": without})
    assert (len(network.layers()) + 1, count(network.parameters()), network.geometry.halo) == VARIANTS[
        without
    ]


@pytest.mark.parametrize(
    ("channels", "trainable", "fused"), [(1, 1_280_513, 1_182_785), (3, 1_282_819, 1_185_091)]
)
def test_fused_size(channels, trainable, fused):
    network = perturbed("hdcnn", channels)
    convolutions = network.graphs()["float"].convolutions
    # Layers 32 and 33 have neither BN nor a bias, so theirs are zeros that do not count.
    used = [tensor for kernel, bias, _ in convolutions for tensor in (kernel, bias) if tensor.any()]
    assert count(network.parameters()) == trainable
    assert count([*used, *network.last.parameters()]) == fused


@pytest.mark.parametrize("without", ["nothing", "rvb"])
def test_halo_is_the_receptive_radius(without):
    network = perturbed("hdcnn", without=without).double().requires_grad_(False)
    noisy = torch.rand(1, 1, 9, 81, dtype=torch.float64, requires_grad=True)
    network(noisy)[0, 0, 4, 40].backward()
    reach = noisy.grad[0, 0].any(0).nonzero() - 40
    assert (-reach.min(), reach.max()) == (network.geometry.halo, network.geometry.halo)


@pytest.mark.parametrize("without", ["nothing", "bn"])
def test_fused_equals_unfused(without):
    network = perturbed("hdcnn", 3, without=without).double()
    noisy = torch.rand(2, 3, 11, 14, dtype=torch.float64)
    with torch.no_grad():
        expected = network(noisy)
        assert (expected - noisy).std() > 0.01
        torch.testing.assert_close(network.graphs()["float"](noisy), expected, rtol=0, atol=1e-10)


def test_starts_as_the_identity_unless_asked_for_the_papers_start():
    noisy = torch.rand(2, 1, 8, 8)
    assert torch.equal(build("hdcnn", 1, {})(noisy), noisy)
    assert not torch.equal(build("hdcnn", 1, {"init": "paper"})(noisy), noisy)


@pytest.mark.parametrize(
    ("architecture", "channels", "arguments", "named"),
    [
        ("hdcnm", 1, {}, "hdcnm"),
        ("hdcnn", 2, {}, "1 or 3"),
        ("hdcnn", 1, {"without": "relu"}, "relu"),
        ("hdcnn", 1, {"depth": 3}, "depth"),
        ("dtnet", 1, {"layers": 0}, "layers"),
        ("dtnet", 1, {"global_residual": "no"}, "global_residual"),
    ],
)
def test_wrong_options_are_named(architecture, channels, arguments, named):
    with pytest.raises(InputError, match=named):
        build(architecture, channels, arguments)
