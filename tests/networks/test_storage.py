import pytest
import torch
from perturbed_networks import SMALL, perturbed

from degrain.errors import InputError, ModelError
from degrain.models.catalog import WEIGHTS
from degrain.networks import build
from degrain.networks.storage import adapt_channels, load_network, pack, unpack


@pytest.mark.parametrize(("bits", "dtype", "error"), [(16, torch.float16, 2**-11), (8, torch.int8, 1 / 253)])
def test_each_row_of_a_large_matrix_keeps_its_digits(bits, dtype, error):
    matrix = torch.randn(256, 256) * torch.logspace(-3, 2, 256)[:, None]
    matrix[5] = 0
    packed = pack({"weight": matrix}, bits)
    assert packed["weight"].dtype == dtype
    assert ((unpack(packed)["weight"] - matrix).abs().amax(1) <= error * matrix.abs().amax(1)).all()


def test_values_that_halves_would_harm_are_exact():
    state = {
        "running_var": torch.logspace(-12, 12, 8192),
        "huge": torch.randn(64, 576) * 1e6,
        "tiny": torch.randn(64, 576) * 1e-7,
        "first": torch.randn(64, 1, 3, 3),
        "steps": torch.tensor(100_001),
    }
    torch.testing.assert_close(unpack(pack(state)), state, rtol=0, atol=0)


def test_a_diverged_network_is_not_stored():
    with pytest.raises(ModelError, match="bias is not finite"):
        pack({"bias": torch.tensor([1, torch.nan])})


@torch.no_grad()
@pytest.mark.parametrize("architecture", ["hdcnn", "dtnet"])
def test_a_colour_network_from_grey_weights_removes_the_noise_of_the_mean(architecture):
    grey, colour = perturbed(architecture, **SMALL[architecture]), build(architecture, 3, SMALL[architecture])
    colour.load_state_dict(adapt_channels(grey.state_dict(), colour))
    noisy = torch.rand(1, 3, 48, 48)
    mean = noisy.mean(1, keepdim=True)
    torch.testing.assert_close(colour.eval()(noisy), noisy - (mean - grey(mean)), rtol=0, atol=1e-4)
    torch.testing.assert_close(adapt_channels(colour.state_dict(), grey), grey.state_dict())


def test_weights_of_another_shape_are_refused():
    with pytest.raises(InputError, match="do not fit"):
        adapt_channels({"positions": torch.zeros(3, 3)}, build("dtnet", 1, SMALL["dtnet"]))


def test_a_network_is_loaded_by_its_models_name():
    assert [load_network("hdcnn", channels=count).channels for count in (None, 1, 3)] == [3, 1, 3]
    by_sigma, by_folder = load_network("hdcnn", channels=1, sigma=25), load_network(WEIGHTS / "hdcnn-grey-25")
    torch.testing.assert_close(by_sigma.state_dict(), by_folder.state_dict())
    with pytest.raises(ModelError, match="channels=3"):
        load_network("hdcnn-grey", channels=3)
