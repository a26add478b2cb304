import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from stand_ins import blur_denoiser, make_card, noisy_ramp

import degrain
from degrain.core.types import Geometry
from degrain.errors import ModelError
from degrain.pipeline import running
from degrain.pipeline.calibration import Calibration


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
    denoiser = degrain.Denoiser.from_backend(
        lambda batch, profile: batch / 2, make_card(3, takes_profile=False)
    )
    tracemalloc.start()
    denoiser(picture)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * picture.nbytes


def test_weights_that_give_nan_are_reported():
    card = make_card(takes_profile=False)
    with pytest.raises(ModelError, match="not finite"):
        degrain.Denoiser.from_backend(lambda batch, profile: batch * np.nan, card)(noisy_ramp((20, 20)))


def test_threads_share_one_denoiser():
    denoiser, _ = blur_denoiser(threads=2)
    pictures = [noisy_ramp((200, 200), seed=seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(denoiser, pictures)), [denoiser(p) for p in pictures])


@pytest.mark.parametrize("geometry", [Geometry(8, 2), Geometry(tile=24)])
def test_each_tile_is_given_what_the_calibration_says_of_its_place(monkeypatch, geometry):
    monkeypatch.setattr(running, "TILE_PIXELS", 2000)
    monkeypatch.setattr(Calibration, "profile_for", lambda self, tiles: tiles)
    picture, seen = noisy_ramp((96, 120)), []

    def network(batch, tiles):
        for tile, box in zip(batch, tiles, strict=True):
            np.testing.assert_array_equal(tile[0], picture[box.slices])
            seen.append(box)
        return batch

    degrain.Denoiser.from_backend(network, make_card(1, geometry, takes_profile=False))(picture)
    assert len(set(seen)) > 4
