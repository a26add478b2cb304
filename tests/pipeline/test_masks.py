"""What is not data stays as it is, and plays no part."""

import numpy as np
import pytest
from stand_ins import blur_denoiser, noisy_ramp

from degrain.core.stack import Plane
from degrain.pipeline import masks


def masked(shape, dtype, hidden_value):
    image, mask = noisy_ramp(shape, dtype, high=200), np.zeros(shape, bool)
    mask[:12, :15] = mask[30, 20] = True
    image[mask] = hidden_value
    return np.ma.array(image, mask=mask, fill_value=7, hard_mask=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32])
@pytest.mark.parametrize(("shape", "axes"), [((40, 50), None), ((40, 50, 3), None), ((40, 50, 2), "YXC")])
def test_the_mask_is_kept_and_what_lies_under_it_plays_no_part(dtype, shape, axes):
    denoiser, _ = blur_denoiser()
    image, other = masked(shape, dtype, 0), masked(shape, dtype, 101)
    result = denoiser(image, axes=axes)
    assert (result.dtype, result.fill_value, result.hardmask) == (dtype, 7, True)
    np.testing.assert_array_equal(result.mask, image.mask)
    assert not np.shares_memory(result.mask, image.mask)
    assert not result.data[image.mask].any()
    assert (result != image).mean() > 0.8
    np.testing.assert_array_equal(result.compressed(), denoiser(other, axes=axes).compressed())
    assert denoiser.estimate_noise(image, axes=axes) == denoiser.estimate_noise(other, axes=axes)


def test_planes_and_lists_of_them_keep_their_masks_too():
    denoiser, _ = blur_denoiser()
    image = masked((40, 50), np.uint16, 60000)
    prepared, expected = denoiser.prepare([image]), denoiser(image)
    for result in prepared.denoise(image), denoiser([image, image], axes="ZYX")[1]:
        np.testing.assert_array_equal(result.data, expected.data)
        np.testing.assert_array_equal(result.mask, image.mask)
    assert not prepared.removed(image)[image.mask].any()


@pytest.mark.parametrize("mask", [np.ma.nomask, True])
def test_a_mask_may_hide_nothing_or_everything(mask):
    image = np.ma.array(noisy_ramp((20, 20), np.uint8, high=255), mask=mask)
    result = blur_denoiser()[0](image)
    assert result.count() == image.count()
    assert np.array_equal(result.data, image.data) == bool(mask)


def test_a_masked_nan_is_no_obstacle_to_integers():
    image = masked((40, 50), np.float32, np.nan)
    assert blur_denoiser()[0](image, dtype=np.uint8).count() == image.count()


@pytest.mark.parametrize(("dtype", "marker"), [("u1", 0), ("u1", 255), ("i2", 0), ("f4", 0), ("f4", -9999)])
def test_no_data_stays_and_no_result_becomes_it(dtype, marker):
    near = np.array([marker - 3, marker + 3])
    noisy = np.array([[marker, *(near[(near > 0) & (near < 255)] if dtype == "u1" else near)]], dtype)
    clean = np.full_like(noisy, marker)
    clean[0, 0] = 50
    masks.restore(clean, Plane(noisy, "grey", no_data=marker))
    np.testing.assert_array_equal(np.sign(clean - np.float64(marker)), np.sign(noisy - np.float64(marker)))
    assert np.abs(clean - np.float64(marker)).max() <= 1
