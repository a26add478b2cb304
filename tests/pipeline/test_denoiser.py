"""The array API around a stand-in network. What needs real weights is in test_quality.py."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stand_ins import blur_denoiser, make_card

import degrain
from degrain.errors import InputError, ModelError
from degrain.noise import profile_level, white_profile
from degrain.pipeline import running
from degrain.pipeline.controls import LUMA_WEIGHTS

DTYPES = ["u1", "i1", "u2", "i2", ">u2", "u4", "i4", "u8", "i8", "f2", "f4", ">f4", "f8", "g"]


def noisy(shape, dtype=np.float32, low=0.0, high=1.0, sigma=0.05, seed=0):
    ramp = np.linspace(0.2, 0.8, shape[1]).reshape(-1, *[1] * (len(shape) - 2))
    values = (ramp + np.random.default_rng(seed).normal(0, sigma, shape)).clip(0, 1)
    return (low + values * (high - low)).astype(dtype)


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.sampled_from(DTYPES),
    st.sampled_from([1, 3]),
    st.sampled_from([None, 0.01, 3]),
    st.integers(0, 3),
)
@pytest.mark.filterwarnings("error")
def test_any_array_comes_back_in_its_shape_and_dtype(height, width, samples, dtype, channels, sigma, kind):
    dtype, shape, random = np.dtype(dtype), (height, width, *samples), np.random.default_rng(kind)
    if kind == 0:  # every value that the dtype has, NaN and the extremes included
        image = np.frombuffer(random.bytes(np.prod(shape) * 8), "f8" if dtype.itemsize > 8 else dtype)
        with np.errstate(invalid="ignore"):
            image = image[: np.prod(shape)].reshape(shape).astype(dtype)
    else:
        image = noisy(shape, dtype, *[(0, 1), (0, 100), (90, 110)][kind - 1])
    image.flags.writeable = False
    result = blur_denoiser(channels, alignment=8)[0](image, sigma=sigma)
    assert (result.shape, result.dtype) == (shape, dtype)
    assert not np.shares_memory(result, image)
    np.testing.assert_array_equal(np.isfinite(result), np.isfinite(image))
    if samples in ((2,), (4,)):
        np.testing.assert_array_equal(result[..., -1], image[..., -1])


@given(st.integers(-30, 30), st.floats(-1000, 1000), st.sampled_from([np.float32, np.float64]))
def test_the_result_does_not_depend_on_the_units(exponent, offset, dtype):
    denoiser, _ = blur_denoiser()
    picture, gain = noisy((40, 50), np.float64) + 3 + abs(offset), 7 * 10.0**exponent
    result = denoiser((picture * gain).astype(dtype)) / gain
    if not 0 < gain * picture.mean() < 2:  # that would be an ordinary 0..1 picture
        np.testing.assert_allclose(result, denoiser(picture), atol=2e-3)
    assert np.abs(result - picture).mean() > 0.02


@pytest.mark.parametrize(
    ("dtype", "offset"), [(np.int64, -(2**52)), (np.uint32, 2**32 - 2000), (np.float64, 1e12)]
)
def test_large_offsets_cost_no_precision(dtype, offset):
    denoiser, _ = blur_denoiser()
    picture = noisy((40, 50), np.int64, 500, 1500)
    result = denoiser((picture + int(offset)).astype(dtype))
    np.testing.assert_allclose(result - dtype(offset), denoiser(picture), atol=1.01)


def test_ordinary_pictures_reach_the_network_at_their_nominal_scale():
    picture = noisy((64, 64), np.uint8, 0, 255)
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
    picture = noisy((64, 64), np.uint8, 0, 255)
    denoiser(picture, sigma=sigma)
    [(batch, profile)] = backend.calls
    assert profile_level(profile) * 255 == pytest.approx(seen, rel=1e-3)
    assert batch.std() * 255 == pytest.approx(picture.std() * seen / sigma, rel=1e-3)


def test_nothing_to_do_gives_a_copy_without_running_the_network():
    denoiser, backend = blur_denoiser(3)
    picture = noisy((30, 30, 3))
    for options in [{"sigma": 0}, {"strength": 0}, {"luma": 0, "chroma": 0}]:
        np.testing.assert_array_equal(denoiser(picture, **options), picture)
    assert np.isnan(denoiser(np.full((30, 30), np.nan))).all()
    assert not backend.calls


def test_controls_split_the_noise_into_luma_and_chroma():
    denoiser, _ = blur_denoiser(3)
    picture = noisy((40, 40, 3))

    def removed(**controls):
        return picture - denoiser(picture, **controls)

    np.testing.assert_allclose(removed(strength=0.3), 0.3 * removed(), atol=1e-6)
    np.testing.assert_allclose(removed(luma=0) + removed(chroma=0), removed(), atol=1e-6)
    np.testing.assert_allclose(removed(luma=0) @ LUMA_WEIGHTS, 0, atol=1e-6)
    np.testing.assert_allclose(np.ptp(removed(chroma=0), axis=2), 0, atol=1e-6)
    assert removed(luma=0).std() > 0.02


def test_a_grey_picture_has_only_luma():
    denoiser, _ = blur_denoiser()
    picture = noisy((40, 40))
    np.testing.assert_array_equal(denoiser(picture, chroma=0), denoiser(picture))
    np.testing.assert_array_equal(denoiser(picture, luma=0), picture)


@pytest.mark.parametrize("shape", [(40, 40), (40, 40, 3)])
def test_weights_of_either_kind_take_grey_and_colour(shape):
    picture = noisy(shape)
    (grey, grey_backend), (colour, colour_backend) = blur_denoiser(1), blur_denoiser(3)
    np.testing.assert_allclose(grey(picture), colour(picture), atol=1e-6)
    assert {batch.shape[1] for batch, _ in grey_backend.calls} == {1}
    assert {batch.shape[1] for batch, _ in colour_backend.calls} == {3}


def test_rgb_with_equal_channels_runs_as_grey():
    denoiser, backend = blur_denoiser(1)
    grey = noisy((40, 40), np.uint8, 0, 255)
    np.testing.assert_array_equal(denoiser(np.dstack([grey] * 3)), np.dstack([denoiser(grey)] * 3))
    assert len(backend.calls) == 2


def test_axes_can_be_in_any_order():
    denoiser, _ = blur_denoiser(3, threads=2)
    stack = np.stack([noisy((20, 24, 4), seed=seed) for seed in range(5)])
    expected = denoiser(stack, axes="TYXS")
    np.testing.assert_array_equal(
        denoiser(stack.transpose(3, 2, 0, 1), axes="sxty"), expected.transpose(3, 2, 0, 1)
    )
    np.testing.assert_array_equal(expected[2], denoiser(stack[2]))


def test_each_channel_of_a_stack_has_one_scale_and_each_plane_its_own_noise():
    denoiser, backend = blur_denoiser()
    dim = np.stack([noisy((64, 64), np.uint16, 100, 300 + 100 * z, 0.02 * (z + 1)) for z in range(3)])
    denoiser(np.stack([dim, dim * 8]), axes="CZYX")
    gains = [
        batch.std() / plane.std() for (batch, _), plane in zip(backend.calls, [*dim, *dim * 8], strict=True)
    ]
    np.testing.assert_allclose(gains, np.repeat([gains[0], gains[0] / 8], 3), rtol=1e-4)
    levels = [profile_level(profile) for _, profile in backend.calls]
    assert levels[2] > 3 * levels[0]


def test_a_plane_unlike_the_samples_is_still_denoised():
    denoiser, _ = blur_denoiser()
    flash = noisy((64, 64), np.uint16, 3000, 6000)
    for samples in ([noisy((64, 64), np.uint16, 0, 300)] * 2, [np.zeros((64, 64), np.uint16)] * 2):
        np.testing.assert_array_equal(denoiser.prepare(samples).denoise(flash), denoiser(flash))


@pytest.mark.parametrize("shape", [(90, 120), (90, 120, 3)])
def test_a_region_equals_that_part_of_the_whole(shape):
    denoiser, _ = blur_denoiser(3, alignment=8)
    picture = noisy(shape, np.float64, 100, 900)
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


def test_a_stretched_grey_plane_keeps_its_mean_whatever_the_network_does():
    picture = noisy((50, 60), np.float64, 100, 900)
    picture[3, 4], picture[20, 20] = np.nan, 1e6
    dimming = degrain.Denoiser.from_backend(
        lambda batch, profile: batch * 0.9, make_card(takes_profile=False)
    )
    result = dimming(picture)
    assert np.nanmean(result) == pytest.approx(np.nanmean(picture), abs=1e-3)
    assert np.nanmax(np.abs(result - picture)) > 20


def test_noise_is_measured_on_the_picture_and_not_on_its_padding():
    denoiser, backend = blur_denoiser()
    picture = np.full((1200, 1600), np.nan, np.float32)
    picture[:, :800] = 0
    picture[500:760, 650:950] = noisy((260, 300), low=5000, high=6000)
    assert denoiser.estimate_noise(picture) == pytest.approx(50, rel=0.15)
    assert backend.measured[0].shape[1:] == (1, 64, 64)


def test_threads_share_one_denoiser():
    denoiser, _ = blur_denoiser(threads=2)
    pictures = [noisy((200, 200), seed=seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(denoiser, pictures)), [denoiser(p) for p in pictures])


@pytest.mark.parametrize(("shape", "axes"), [((300, 300), None), ((2, 99, 99), "ZYX"), ((9, 20, 20), "ZYX")])
def test_progress_rises_to_one(shape, axes):
    shares = []
    blur_denoiser(threads=2)[0](noisy(shape), axes=axes, progress=shares.append)
    assert len(shares) > 1
    assert shares == sorted(shares)
    assert shares[-1] == 1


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
        degrain.Denoiser.from_backend(lambda batch, profile: batch * np.nan, card)(noisy((20, 20)))


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros((0, 5)), {}, "empty"),
        (np.zeros(5), {}, "two axes"),
        (np.zeros((9, 20, 20)), {}, "ambiguous"),
        (np.zeros((2, 9, 9, 3)), {}, "ambiguous"),
        (np.zeros((9, 9), bool), {}, "not of bool"),
        (np.zeros((9, 9), complex), {}, "not of complex"),
        ("photo.jpg", {}, "denoise_files"),
        (None, {}, "not of object"),
        ([[1, 2], [3]], {}, "rectangular"),
        (np.zeros((9, 9)), {"axes": "ZYX"}, "one letter for each"),
        (np.zeros((9, 9)), {"axes": "ZX"}, "Y and X once"),
        (np.zeros((9, 9, 5)), {"axes": "YXS"}, "1 to 4"),
        *[(np.zeros((9, 9)), {"sigma": bad}, "sigma") for bad in (-1, np.nan, np.inf, "25")],
        *[
            (np.zeros((9, 9)), {name: bad}, name)
            for name in ("strength", "luma", "chroma")
            for bad in (2, np.nan)
        ],
    ],
)
def test_bad_input_gets_one_line_with_the_cause(image, options, cause):
    with pytest.raises(InputError, match=cause) as caught:
        blur_denoiser()[0](image, **options)
    assert "\n" not in str(caught.value)


def test_importing_degrain_loads_no_heavy_library():
    code = "import sys, degrain; print({'numpy', 'onnxruntime', 'pyvips', 'torch'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
