"""Integer results keep local means, and results can have another type."""

import numpy as np
import pytest
from stand_ins import blur_denoiser, noisy_ramp

import degrain
from degrain.errors import InputError
from degrain.pipeline.rounding import Dither, store


def rounded(values, dtype):
    store(values, out := np.empty(values.shape, dtype))
    return out


def block_means(values, side=32):
    return values.reshape(-1, side, values.shape[1] // side, side).mean(axis=(1, 3))


@pytest.mark.parametrize(
    ("dtype", "black"), [("u1", 0), ("u1", 100), ("u2", 0), ("u2", 60000), ("i2", -900), ("i8", 2**40)]
)
def test_every_patch_keeps_its_mean_and_no_value_moves_by_a_whole_count(dtype, black):
    values = black + np.kron([[0.03, 0.3, 0.5, 0.97], [1.25, 3, 7.7, 20.4]], np.ones((64, 64)))
    result = rounded(values, dtype)
    np.testing.assert_allclose(block_means(result - values), 0, atol=0.01)
    assert np.abs(result - values).max() < 1


def test_above_its_shadows_an_8_bit_picture_is_rounded_to_the_nearest():
    values = np.tile(np.linspace(0, 255, 500), (20, 1))
    lit = values > 30
    np.testing.assert_array_equal(rounded(values, np.uint8)[lit], np.rint(values[lit]))


def test_a_colour_picture_of_8_bits_is_dithered_only_if_most_of_it_is_dark():
    photo = np.tile(np.linspace(0, 200, 500)[:, None] * [1, 0.9, 0.7], (20, 1, 1))
    np.testing.assert_array_equal(rounded(photo, np.uint8), np.rint(photo))
    photo[:, :320] = 0.3, 0.1, 1.2
    np.testing.assert_allclose(rounded(photo, np.uint8)[:, :320].mean(axis=(0, 1)), photo[0, 0], atol=0.01)


def test_a_part_rounds_as_in_the_whole_and_values_without_noise_stay():
    random = np.random.default_rng(0)
    values = random.integers(1, 65535, (1, 300, 300), np.uint16)
    noise = random.uniform(-1, 1, values.shape).astype(np.float32)
    noise[:, 50:] = 0
    dither, whole, part = Dither.of(values[0]), np.empty_like(values), np.empty_like(values[:, 7:40, 13:50])
    dither.subtract(values, noise.copy(), whole, 0, 0)
    dither.subtract(values[:, 7:40, 13:50], noise[:, 7:40, 13:50], part, 7, 13)
    np.testing.assert_array_equal(part, whole[:, 7:40, 13:50])
    np.testing.assert_array_equal(whole[:, 50:], values[:, 50:])


def test_no_pattern_builds_up_in_the_sum_of_a_stack():
    counts = np.random.default_rng(0).poisson(0.3, (64, 32, 32)).astype(np.uint16)
    planes = np.empty_like(counts)
    for plane, out in zip(counts[:, None], planes[:, None], strict=True):
        Dither.of(plane[0]).subtract(plane, plane - np.float32(0.3), out, 0, 0)
    assert planes.mean(axis=0).std() < 0.1


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_counts_under_one_photon_keep_their_mean(dtype):
    counts = np.random.default_rng(0).poisson(0.3, (128, 128)).astype(dtype)
    assert degrain.denoise(counts).mean() == pytest.approx(counts.mean(), rel=0.02)


@pytest.mark.parametrize(("source", "wanted"), [("u2", "f4"), ("u1", "i4"), ("f4", "u1"), ("i2", "u1")])
def test_another_type_has_the_same_units_by_every_way_in(source, wanted):
    denoiser, _ = blur_denoiser()
    image = noisy_ramp((40, 50), source, high=200)
    result = denoiser(image, dtype=wanted)
    assert result.dtype == wanted
    np.testing.assert_allclose(result, denoiser(image, dtype=float), atol=1e-3 if wanted == "f4" else 1)
    np.testing.assert_allclose(denoiser(image), denoiser(image, dtype=float), atol=1)
    np.testing.assert_array_equal(denoiser.prepare([image]).denoise(image, dtype=wanted), result)


def test_alpha_keeps_its_values_in_another_type():
    image = noisy_ramp((20, 30, 4), np.uint8, high=255)
    np.testing.assert_array_equal(blur_denoiser()[0](image, dtype=np.float32)[..., 3], image[..., 3])


@pytest.mark.parametrize(
    ("value", "dtype", "cause"),
    [
        (np.uint16(256), "uint8", "cannot hold"),
        (np.int8(-1), "uint16", "cannot hold"),
        (np.float32(4000), "uint8", "cannot hold"),
        (np.float32("nan"), "uint8", "NaN"),
        (np.uint8(1), bool, "integers or floats"),
        (np.uint8(1), "nonsense", "integers or floats"),
    ],
)
def test_a_type_without_room_is_refused(value, dtype, cause):
    with pytest.raises(InputError, match=cause):
        blur_denoiser()[0](np.full((8, 8), value), dtype=dtype)
