import pickle

import numpy as np
import pytest
from stand_ins import blur_denoiser, noisy_ramp

import degrain
from degrain.errors import InputError
from degrain.noise import profile_level


def test_a_plane_unlike_the_samples_is_still_denoised():
    denoiser, _ = blur_denoiser()
    flash = noisy_ramp((64, 64), np.uint16, 3000, 6000)
    for samples in ([noisy_ramp((64, 64), np.uint16, 0, 300)] * 2, [np.zeros((64, 64), np.uint16)] * 2):
        np.testing.assert_array_equal(denoiser.prepare(samples).denoise(flash), denoiser(flash))


@pytest.mark.parametrize("shape", [(90, 120), (90, 120, 3)])
def test_a_region_equals_that_part_of_the_whole(shape):
    denoiser, _ = blur_denoiser(3, alignment=8)
    picture = noisy_ramp(shape, np.float64, 100, 900)
    picture[:9] = 0
    prepared = denoiser.prepare([picture])
    whole = picture - prepared.denoise(picture)
    for top, left, height, width in [(0, 0, 90, 120), (3, 50, 41, 33), (0, 0, 4, 4), (89, 119, 1, 1)]:
        part = prepared.removed(picture, region=(top, left, height, width))
        difference = part - whole[top : top + height, left : left + width]
        assert np.ptp(difference[max(9 - top, 0) :] if height > 9 else difference) < 1e-3
        assert len(shape) == 2 or np.abs(difference).max() < 1e-3
    with pytest.raises(InputError, match="not inside"):
        prepared.removed(picture, region=(80, 0, 20, 20))


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("takes_profile", [True, False])
def test_a_refilled_buffer_gives_what_a_copy_gives(copies, takes_profile):
    denoiser, backend = blur_denoiser(takes_profile=takes_profile)
    buffer, noisier = noisy_ramp((64, 64), sigma=0.01), noisy_ramp((64, 64), sigma=0.1)
    of_copy, of_buffer = (denoiser.prepare([plane] * copies) for plane in (buffer.copy(), buffer))
    of_buffer.denoise(buffer)
    buffer[...] = noisier
    assert of_buffer.noise == of_copy.noise < 0.02
    np.testing.assert_array_equal(of_buffer.denoise(buffer), of_copy.denoise(noisier))
    np.testing.assert_array_equal(of_buffer.removed(buffer), of_copy.removed(noisier))
    if takes_profile:
        levels = [profile_level(profile) for _, profile in backend.calls]
        assert levels == pytest.approx([0.01, 0.1, 0.1, 0.1, 0.1], rel=0.25)


def test_a_photo_is_metered_once():
    denoiser, backend = blur_denoiser()
    photo = noisy_ramp((64, 64))
    prepared = denoiser.prepare([photo])
    assert prepared.noise > 0
    prepared.denoise(photo.copy())
    prepared.removed(photo, (0, 0, 9, 9))
    assert (len(backend.measured), len(backend.calls)) == (1, 2)
    denoiser(photo)
    assert len(backend.measured) == 2


def test_it_pickles_without_its_samples_or_the_place_of_the_shipped_weights():
    photo = noisy_ramp((256, 256, 3), np.uint16, 100, 900)
    prepared = degrain.load_model(device="cpu").prepare([photo])
    expected, packed = prepared.denoise(photo), pickle.dumps(prepared)
    assert len(packed) < photo.nbytes / 2
    assert b"models/weights" not in packed
    assert pickle.loads(packed).noise == prepared.noise
    np.testing.assert_array_equal(pickle.loads(packed).denoise(photo), expected)
    assert np.std(expected - photo.astype(float)) > 20
