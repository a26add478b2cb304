import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from stand_ins import blur_denoiser, make_card, noisy_ramp

import degrain
from degrain.core.types import Geometry
from degrain.errors import InputError, ModelError
from degrain.noise import CELL, SPECTRUM_SIZE
from degrain.pipeline import calibration, noise_map, running


@pytest.mark.parametrize("shape", [(40, 40), (40, 40, 3)])
def test_weights_of_either_kind_take_grey_and_colour(shape):
    picture = noisy_ramp(shape)
    (grey, grey_backend), (colour, colour_backend) = blur_denoiser(1), blur_denoiser(3)
    np.testing.assert_allclose(grey(picture), colour(picture), atol=1e-6)
    assert {batch.shape[1] for batch, _ in grey_backend.calls} == {1}
    assert {batch.shape[1] for batch, _ in colour_backend.calls} == {3}


def test_rgb_with_equal_channels_runs_as_grey():
    denoiser, backend = blur_denoiser(1)
    grey = noisy_ramp((40, 40), np.uint8, 0, 255)
    np.testing.assert_array_equal(denoiser(np.dstack([grey] * 3)), np.dstack([denoiser(grey)] * 3))
    assert len(backend.calls) == 2


def test_no_float_copy_of_the_whole_picture_is_made(monkeypatch):
    monkeypatch.setattr(running, "TILE_PIXELS", 40_000)
    picture = np.random.default_rng(0).integers(0, 256, (1500, 2000, 3), np.uint8)
    denoiser = degrain.Denoiser.from_backend(lambda batch: batch / 2, make_card(3, takes_profile=False))
    tracemalloc.start()
    denoiser(picture)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * picture.nbytes


def test_weights_that_give_nan_are_reported():
    card = make_card(takes_profile=False)
    with pytest.raises(ModelError, match="not finite"):
        degrain.Denoiser.from_backend(lambda batch: batch * np.nan, card)(noisy_ramp((20, 20)))


def test_threads_share_one_denoiser():
    denoiser, _ = blur_denoiser(threads=2)
    pictures = [noisy_ramp((200, 200), seed=seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(denoiser, pictures)), [denoiser(p) for p in pictures])


def test_colour_weights_that_would_overlook_grey_noise_refuse_it():
    denoiser, _ = blur_denoiser(3, takes_profile=False)
    with pytest.raises(InputError, match="only colour pictures"):
        denoiser(noisy_ramp((40, 40)))


def test_each_tile_is_given_its_own_part_of_the_noise_map(monkeypatch):
    class Dividing:
        """Takes the height of each cell for its level, and removes just that."""

        tiles = 0

        def measure(self, image, limits):
            return [np.zeros((1, SPECTRUM_SIZE), np.float32), np.log(image[..., ::CELL, ::CELL] + 1)]

        def __call__(self, batch, spectrum, levels, limits):
            self.tiles += 1
            return batch + 1 - np.exp(levels[:, 1:-1, 1:-1]).repeat(CELL, 1).repeat(CELL, 2)

    monkeypatch.setattr(running, "TILE_PIXELS", 2000)
    monkeypatch.setattr(noise_map, "WINDOW", 64)
    monkeypatch.setattr(calibration, "FEW_COUNTS", np.inf)
    random, backend = np.random.default_rng(0), Dividing()
    picture = np.kron(random.random((12, 19)), np.ones((CELL, CELL))) + random.normal(0, 1e-4, (96, 152))
    card = make_card(1, Geometry(CELL, 2), takes_profile=False, takes_map=True)
    assert np.ptp(degrain.Denoiser.from_backend(backend, card)(picture)) < 0.01
    assert backend.tiles > 4
