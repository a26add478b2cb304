import pytest
import torch

from degrain.networks import fast
from degrain.networks.fast import Fast, GatedBlock
from degrain.networks.int8 import Conv, Grid, without_rounding_noise
from degrain.noise import NO_LIMIT, white_guide


def guide(network, image, sigma=0.1):
    parts = white_guide(network.guide, sigma, *image.shape[2:])
    return [torch.from_numpy(part)[None].to(image.dtype) for part in parts]


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("depths", [(1, 1), (1, 1, 2), (2, 2, 3), (2, 3, 3), (3, 5, 6), (1, 0, 0)])
def test_the_halo_covers_the_receptive_field_and_no_smaller_one_would(depths, gated):
    torch.manual_seed(0)
    network = Fast(1, [8] * len(depths), depths, refining=depths[0] - 1, gated=gated).double().eval()
    network.trunk.grid.int8 = True  # which adds the last filter
    halo, cell = network.geometry.halo, network.geometry.alignment
    side = 2 * halo + 3 * cell
    image = torch.rand(1, 1, side, side, dtype=torch.double).mul(0.1).add(0.45).requires_grad_()
    first = halo + cell
    network(image, *guide(network, image))[..., first : first + cell, first : first + cell].sum().backward()
    rows = image.grad[0, 0].abs().sum(1).nonzero()
    assert halo - cell < max(first - rows.min(), rows.max() - (first + cell - 1)) <= halo


@pytest.mark.parametrize("gated", [False, True])
def test_training_sees_the_arithmetic_of_int8(gated, monkeypatch):
    monkeypatch.setattr(fast, "ROUNDING_NOISE", 0)
    torch.manual_seed(0)
    network, image = Fast(3, [16, 16], [1, 1], 0, gated=gated), torch.rand(1, 3, 32, 32)
    rounded = network.graphs()["int8"](image, *guide(network, image))
    assert (network(image, *guide(network, image)) - rounded).std() < 0.01 * (image - rounded).std()


def test_rounding_noise_is_filtered_from_smooth_parts_and_texture_is_kept():
    torch.manual_seed(0)
    clean, deviation = torch.full((1, 3, 64, 64), 0.5), torch.tensor(0.003)
    clean[..., 32:] = torch.rand(1, 3, 64, 32)
    rounded = clean + deviation * torch.randn_like(clean)
    filtered = without_rounding_noise(rounded, deviation)
    assert (filtered - clean)[..., :30].std() < 0.5 * deviation
    assert (filtered - rounded)[..., 34:].std() < 0.05 * deviation


def test_compiling_keeps_the_gradients():
    torch.manual_seed(0)
    block, features = GatedBlock(8), torch.randn(2, 8, 8, 8)
    eager, compiled = (
        torch.autograd.grad(run(features).square().sum(), list(block.parameters()))
        for run in (block, torch.compile(block, backend="aot_eager", fullgraph=True))
    )
    assert all(gradient.any() for gradient in eager)
    torch.testing.assert_close(compiled, eager)


def test_weights_fit_in_seven_bits_so_that_no_cpu_saturates():
    layer = Conv(8, 4, 3).eval()
    steps = layer.rounded_weight() / layer.weight.abs().amax((1, 2, 3), keepdim=True) * 63
    torch.testing.assert_close(steps, steps.round())
    assert 2 * 255 * steps.abs().max() < 2**15


def test_a_grid_passes_gradients_inside_its_range_and_pulls_back_what_overflows():
    values = torch.tensor([-1.0, 0.51, 9.0], requires_grad=True)
    rounded = Grid(1 / 32, 0)(values)
    rounded.sum().backward()
    assert rounded.tolist() == [0, 0.5, 255 / 32] and values.grad[:2].tolist() == [0, 1]
    assert 0 < values.grad[2] < 0.1


def test_the_meter_reads_each_picture_from_its_own_patches_in_any_order():
    torch.manual_seed(0)
    meter, patches = Fast(3, local=False).meter, torch.rand(6, 3, 64, 64) * torch.rand(6, 1, 1, 1)
    torch.testing.assert_close(meter(patches, 2)[1:], meter(patches[3:].flip(0)))


@pytest.mark.parametrize("depths", [(1, 1), (1, 1, 1), (1, 1, 1, 1)])
def test_the_result_follows_gain_and_offset(depths):
    torch.manual_seed(0)
    network = Fast(3, [8] * len(depths), depths).double().eval()
    image = torch.rand(1, 3, 32, 32, dtype=torch.double)
    result = network(image, *guide(network, image, 0.2))
    moved = network(image * 500 + 9000, *guide(network, image, 100))
    torch.testing.assert_close((moved - 9000) / 500, result, rtol=0, atol=1e-5)
    assert (result - image).std() > 1e-3


def test_the_mapper_reads_each_picture_from_its_own_views():
    torch.manual_seed(0)
    mapper, views = Fast(3).meter, torch.rand(4, 3, 64, 128) * torch.rand(4, 1, 1, 1)
    limits = torch.tensor([[-NO_LIMIT, NO_LIMIT]] * 4)
    (spectra, levels), (spectrum, own) = mapper(views, limits, 2), mapper(views[2:], limits[2:])
    torch.testing.assert_close((spectra[1:], levels[2:]), (spectrum, own), rtol=0, atol=1e-4)
    assert levels.shape == (4, 1, 8, 16)
