import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stand_ins import blur_denoiser, make_card, noisy_ramp

import degrain
from degrain.noise import profile_level, white_profile


@given(st.integers(-30, 30), st.floats(-1000, 1000), st.sampled_from([np.float32, np.float64]))
def test_the_result_does_not_depend_on_the_units(exponent, offset, dtype):
    denoiser, _ = blur_denoiser()
    picture, gain = noisy_ramp((40, 50), np.float64) + 3 + abs(offset), 7 * 10.0**exponent
    result = denoiser((picture * gain).astype(dtype)) / gain
    if not 0 < gain * picture.mean() < 2:  # that would be an ordinary 0..1 picture
        np.testing.assert_allclose(result, denoiser(picture), atol=2e-3)
    assert np.abs(result - picture).mean() > 0.02


@pytest.mark.parametrize(
    ("dtype", "offset"), [(np.int64, -(2**52)), (np.uint32, 2**32 - 2000), (np.float64, 1e12)]
)
def test_large_offsets_cost_no_precision(dtype, offset):
    denoiser, _ = blur_denoiser()
    picture = noisy_ramp((40, 50), np.int64, 500, 1500)
    result = denoiser((picture + int(offset)).astype(dtype))
    np.testing.assert_allclose(result - dtype(offset), denoiser(picture), atol=1.01)


def test_ordinary_pictures_reach_the_network_at_their_nominal_scale():
    picture = noisy_ramp((64, 64), np.uint8, 0, 255)
    very_noisy = np.float32(picture / 255 + np.random.default_rng(0).normal(0, 75 / 255, picture.shape))
    for image, peak in [(picture, 255), (picture.astype(np.uint16) * 257, 65535), (very_noisy, 1)]:
        denoiser, backend = blur_denoiser()
        denoiser(image, sigma=peak * 25 / 255)
        [(batch, profile)] = backend.calls
        np.testing.assert_allclose(batch[0, 0], image / peak, atol=1e-6)
        np.testing.assert_allclose(profile, white_profile(25 / 255), atol=1e-6)


@pytest.mark.parametrize(
    ("sigma_range", "sigma", "seen"), [((0, 75), 150, 75), ((25, 25), 10, 25), ((0, 75), 9, 9)]
)
def test_sigma_is_rescaled_into_the_models_range(sigma_range, sigma, seen):
    denoiser, backend = blur_denoiser(sigma_range=sigma_range)
    picture = noisy_ramp((64, 64), np.uint8, 0, 255)
    denoiser(picture, sigma=sigma)
    [(batch, profile)] = backend.calls
    assert profile_level(profile) * 255 == pytest.approx(seen, rel=1e-3)
    assert batch.std() * 255 == pytest.approx(picture.std() * seen / sigma, rel=1e-3)


def test_a_stretched_grey_plane_keeps_its_mean_whatever_the_network_does():
    picture = noisy_ramp((50, 60), np.float64, 100, 900)
    picture[3, 4], picture[20, 20] = np.nan, 1e6
    dimming = degrain.Denoiser.from_backend(lambda batch: batch * 0.9, make_card(takes_profile=False))
    result = dimming(picture)
    assert np.nanmean(result) == pytest.approx(np.nanmean(picture), abs=1e-3)
    assert np.nanmax(np.abs(result - picture)) > 20


def test_noise_is_measured_on_the_picture_and_not_on_its_padding():
    denoiser, backend = blur_denoiser()
    picture = np.full((1200, 1600), np.nan, np.float32)
    picture[:, :800] = 0
    picture[500:760, 650:950] = noisy_ramp((260, 300), low=5000, high=6000)
    assert denoiser.estimate_noise(picture) == pytest.approx(50, rel=0.15)
    assert backend.measured[0].shape[1:] == (1, 64, 64)
