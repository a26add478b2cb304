import itertools

import pytest
import torch
from perturbed_networks import perturbed
from torch.nn import functional as F

from degrain.errors import InputError
from degrain.networks import build
from degrain.networks.dtnet import cut_tokens, join_tokens
from degrain.networks.odconv import FilterEach, ODConv


@pytest.mark.parametrize(
    ("channels", "without", "parameters"),
    [
        (3, "nothing", 12_179_807),
        (1, "nothing", 12_177_501),
        (3, "odconv", 10_251_203),
        (3, "mdeb", 10_085_315),
    ],
)
def test_size_at_twelve_layers(channels, without, parameters):
    network = build("dtnet", channels, {"without": without})
    assert sum(parameter.numel() for parameter in network.parameters()) == parameters


@pytest.mark.parametrize("size", [(64, 64), (96, 96), (24, 96)])
def test_another_size_is_refused_with_the_tiles_named(size):
    network = build("dtnet", 1, {"layers": 1}).eval()
    for form in network, network.graphs()["float"]:
        with pytest.raises(InputError, match=f"48x48 pixels, not {size[0]}x{size[1]}"):
            form(torch.rand(1, 1, *size))


def test_tokens_are_pixel_unshuffled_cells():
    features = torch.randn(2, 64, 48, 48)
    assert torch.equal(cut_tokens(features), F.pixel_unshuffle(features, 2).flatten(2).transpose(1, 2))
    assert torch.equal(join_tokens(cut_tokens(features)), features)


@torch.no_grad()
def test_odconv_matches_its_definition():
    torch.manual_seed(0)
    layer = ODConv(3).double().eval()
    for tensor in *layer.parameters(), layer.norm.running_mean:
        tensor.normal_(std=0.5)
    maps = torch.randn(2, 4, 5, 3, dtype=torch.float64)

    expected = torch.zeros_like(maps)
    for sample, output in zip(maps, expected, strict=True):
        summary = layer.norm(layer.squeeze(sample.mean((0, 1)))[None])[0].relu()
        channel_gate, tap_gate = layer.channel_gate(summary).sigmoid(), layer.tap_gate(summary).sigmoid()
        mix = layer.mix(summary).softmax(0)
        for y, x, channel, k, i, j in itertools.product(*map(range, (4, 5, 3, 4, 3, 3))):
            if 0 <= y + i - 1 < 4 and 0 <= x + j - 1 < 5:
                weight = (
                    mix[k] * tap_gate[3 * i + j] * channel_gate[channel] * layer.bank[k, 3 * i + j, channel]
                )
                output[y, x, channel] += weight * sample[y + i - 1, x + j - 1, channel]
    torch.testing.assert_close(layer(maps), expected)


def test_the_filters_own_backward_pass_is_its_gradient():
    inputs = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((2, 4, 5, 3), (2, 9, 3))
    ]
    assert torch.autograd.gradcheck(FilterEach.apply, inputs)


@torch.no_grad()
@pytest.mark.parametrize("skip", ["input", "normalised"])
def test_attention_matches_pytorchs_own_with_positions_on_queries_and_keys(skip):
    network = perturbed("dtnet", layers=1, attention_skip=skip, init="paper")
    layer, tokens = network.encoder[0], torch.randn(1, 576, 256)
    reference = torch.nn.MultiheadAttention(256, 8, bias=False, batch_first=True)
    query, key, value, output = (linear.weight for linear in layer.attention.children())
    reference.load_state_dict({"in_proj_weight": torch.cat([query, key, value]), "out_proj.weight": output})
    normalised = layer.norm(tokens)
    placed = normalised + network.positions
    expected = reference(placed, placed, normalised)[0] + (tokens if skip == "input" else normalised)
    torch.testing.assert_close(layer.attend(tokens, network.positions), expected)


@torch.no_grad()
def test_without_the_global_residual_the_tail_gives_the_picture():
    noisy = torch.rand(1, 1, 48, 48)
    residual, direct = (
        perturbed("dtnet", layers=1, global_residual=switch)(noisy) for switch in (True, False)
    )
    torch.testing.assert_close(direct, noisy - residual)


@torch.no_grad()
@pytest.mark.parametrize("without", ["nothing", "odconv", "mdeb"])
def test_fused_equals_unfused_for_a_tile_alone_and_in_a_batch(without):
    network = perturbed("dtnet", 3, layers=1, without=without, init="paper")
    noisy = torch.rand(2, 3, 48, 48)
    expected, fused = network(noisy), network.graphs()["float"]
    torch.testing.assert_close(fused(noisy), expected, rtol=0, atol=1e-4)
    torch.testing.assert_close(fused(noisy[1:]), expected[1:], rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("architecture", "arguments"), [("dtnet", {"layers": 2}), ("hdcnn", {"without": "db"})]
)
def test_blocks_compile_whole_and_every_parameter_gets_a_gradient(architecture, arguments):
    graphs = []

    def record(graph, inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    network = build(architecture, 1, {"init": "paper", **arguments})
    for block in network.blocks():
        block.compile(fullgraph=True, backend=record)
    network(torch.rand(2, 1, 48, 48)).square().mean().backward()
    assert 1 <= len(graphs) <= len({type(block) for block in network.blocks()})
    assert all(parameter.grad.any() for parameter in network.parameters())
    assert all(matrix.ndim > 1 for matrix in network.hidden_matrices())
