import numpy as np
import pytest
from stand_ins import blur_denoiser, noisy_ramp

import degrain
from degrain.errors import InputError
from degrain.pipeline.controls import LUMA_WEIGHTS


def test_controls_split_the_noise_into_luma_and_chroma():
    denoiser, _ = blur_denoiser(3)
    picture = noisy_ramp((40, 40, 3))

    def removed(**controls):
        return picture - denoiser(picture, **controls)

    np.testing.assert_allclose(removed(strength=0.3), 0.3 * removed(), atol=1e-6)
    np.testing.assert_allclose(removed(luma=0) + removed(chroma=0), removed(), atol=1e-6)
    np.testing.assert_allclose(removed(luma=0) @ LUMA_WEIGHTS, 0, atol=1e-6)
    np.testing.assert_allclose(np.ptp(removed(chroma=0), axis=2), 0, atol=1e-6)
    assert removed(luma=0).std() > 0.02


def test_a_grey_picture_has_only_luma():
    denoiser, _ = blur_denoiser()
    picture = noisy_ramp((40, 40))
    np.testing.assert_array_equal(denoiser(picture, chroma=0), denoiser(picture))
    np.testing.assert_array_equal(denoiser(picture, luma=0), picture)


def test_a_strength_above_1_takes_the_noise_as_that_much_stronger():
    picture = noisy_ramp((64, 64), sigma=0.05)
    understated, doubled = (degrain.denoise(picture, sigma=0.025, strength=strength) for strength in (1, 2))
    np.testing.assert_allclose(doubled, degrain.denoise(picture, sigma=0.05), atol=0.005)
    assert np.diff(doubled, axis=0).std() < np.diff(understated, axis=0).std() / 3


def test_a_model_that_is_not_told_the_noise_refuses_that():
    denoiser, _ = blur_denoiser(takes_profile=False)
    with pytest.raises(InputError, match="cannot be above 1"):
        denoiser(noisy_ramp((20, 20)), strength=1.5)
