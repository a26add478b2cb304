import numpy as np
from stand_ins import blur_denoiser, noisy_ramp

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
