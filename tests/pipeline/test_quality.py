"""What the shipped weights do to pictures that other denoisers get wrong."""

import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from skimage import data

import degrain
from degrain.evaluate import add_noise
from degrain.evaluate.metrics import psnr

FAMILIES = sorted({model.card.family for model in degrain.list_models()})
CONVOLUTIONAL = sorted({model.card.family for model in degrain.list_models() if not model.card.geometry.tile})
GREY = data.camera()[60:252, 160:352]
COLOUR = data.astronaut()[20:212, 130:322]


def gaussian(shape, sigma, seed=0):
    return np.random.default_rng(seed).normal(0, sigma, shape)


def to_bytes(values):
    return values.round().clip(0, 255).astype(np.uint8)


def gain(clean, noisy, **options):
    return psnr(clean, degrain.denoise(noisy, **options)) - psnr(clean, noisy)


def as_jpeg(pixels, quality):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


@pytest.fixture(scope="module", params=[GREY, COLOUR], ids=["grey", "colour"])
def scene(request):
    """A clean picture, its noisy 8-bit version, and the PSNR of that once denoised."""
    noisy = to_bytes(request.param + gaussian(request.param.shape, 15))
    full = psnr(request.param, degrain.denoise(noisy))
    assert full > psnr(request.param, noisy) + 4  # or doing nothing would match it
    return request.param, noisy, full


@pytest.mark.parametrize(
    ("dtype", "offset", "span"),
    [
        (np.uint16, 0, 4095),
        (np.uint16, 0, 500),
        (np.uint16, 0, 12000),
        (np.uint16, 30000, 1000),
        (np.int16, -1000, 2000),
        (np.int16, -32768, 65535),
        (np.int32, 0, 1000),
        (np.int64, 10**12, 1000),
        (np.float32, 0, 255),
        (np.float32, 0, 0.15),
        (np.float32, -1, 2),
        (np.float32, 0, 1e-9),
        (np.float64, 1e20, 1e12),
    ],
)
def test_any_range_is_denoised_like_the_full_one(scene, dtype, offset, span):
    clean, noisy, full = scene
    values = offset + noisy / 255 * span
    result = degrain.denoise((values if np.dtype(dtype).kind == "f" else values.round()).astype(dtype))
    assert result.dtype == dtype
    assert psnr(clean, (np.float64(result) - offset) / span * 255) > full - 0.5


def test_sixteen_bits_match_eight(scene):
    _, noisy, _ = scene
    deep = degrain.denoise(noisy * np.uint16(257))
    assert len(np.unique(deep)) > 5000
    assert np.abs(deep / 257 - degrain.denoise(noisy)).max() < 1.5


def test_very_dim_bytes_are_denoised_like_bright_ones(scene):
    clean, _, _ = scene
    dim = to_bytes((clean + gaussian(clean.shape, 30)) / 10).clip(0, 25)
    bright = degrain.denoise(dim * np.uint8(10), dtype=float) / 10
    assert psnr(clean / 10, degrain.denoise(dim, dtype=float)) > psnr(clean / 10, bright) - 0.5


@pytest.mark.parametrize("fault", ["hot pixels", "frame", "tilted frame"])
def test_hot_pixels_and_black_frames_do_not_set_the_scale(scene, fault):
    clean, noisy, _ = scene
    picture = 20000 + noisy * np.uint16(4)
    y, x = np.indices(clean.shape[:2])
    spoilt = {
        "hot pixels": np.random.default_rng(1).random(y.shape) < 0.002,
        "frame": (np.minimum(y, x) < 21) | (np.maximum(y, x) > 180),
        "tilted frame": (y + x / 5 < 45) | (x - y / 5 > 150),
    }[fault]
    faulty = picture.copy()
    faulty[spoilt] = 65535 if fault == "hot pixels" else 0
    result, reference = degrain.denoise(faulty), degrain.denoise(noisy)
    np.testing.assert_array_equal(result[spoilt], faulty[spoilt])
    assert (
        psnr(clean[~spoilt], (result[~spoilt] - 20000.0) / 4) > psnr(clean[~spoilt], reference[~spoilt]) - 0.5
    )


def test_very_bright_spots_do_not_flatten_the_rest():
    y, x = np.indices(GREY.shape)
    spots = 30000 * np.exp(-((y % 192 - 60) ** 2 + (x % 96 - 40) ** 2) / 4)
    noise = gaussian(GREY.shape, 15)
    result, reference = (degrain.denoise(GREY + extra + noise + 500) - extra - 500 for extra in (spots, 0))
    rest = spots < 1
    assert psnr(GREY, reference) > psnr(GREY, GREY + noise) + 4
    assert psnr(GREY[rest], result[rest]) > psnr(GREY[rest], reference[rest]) - 0.5


def test_nan_and_infinity_stay_and_spare_their_neighbours(scene):
    clean, noisy, _ = scene
    picture = np.float32(noisy / 255)
    holed = picture.copy()
    holed[40, 150], holed[150, 40] = np.nan, np.inf
    result, reference = degrain.denoise(holed), degrain.denoise(picture)
    np.testing.assert_array_equal(result[~np.isfinite(holed)], holed[~np.isfinite(holed)])
    near = np.zeros(clean.shape, bool)
    near[37:44, 147:154] = near[147:154, 37:44] = True
    near &= np.isfinite(holed)
    assert psnr(clean[near] / 255, result[near], 1) > psnr(clean[near] / 255, reference[near], 1) - 1


def test_floats_are_not_clipped():
    ramp = np.tile(np.linspace(-0.01, 4, 256, dtype=np.float32), (64, 1))
    result = degrain.denoise(ramp + np.float32(gaussian(ramp.shape, 0.01)))
    assert np.std(result - ramp) < 0.009
    assert result[:, 0].mean() < 0
    assert np.abs(result.mean(axis=0) - ramp[0]).max() < 0.02


@pytest.mark.parametrize(("photons", "offset"), [(3, 0), (20, 100), (300, 100)])
def test_mean_intensity_is_kept(photons, offset):
    signal = (data.cell()[200:456, 250:506] / 255) ** 3 * photons + photons / 40
    counts = np.float32(np.random.default_rng(0).poisson(signal) + offset)
    result = degrain.denoise(counts)
    assert np.std(result - signal) < np.std(counts - signal) / 3
    assert result.mean() - offset == pytest.approx(counts.mean() - offset, rel=0.001)


@pytest.mark.parametrize("family", CONVOLUTIONAL)
def test_tiles_leave_no_trace(family):
    picture = np.float32(np.linspace(0.1, 0.9, 700) + gaussian((32, 700), 0.05))
    untiled, tiled = (degrain.load_model(family, threads=threads, device="cpu") for threads in (1, 3))
    for turned in (picture, picture.T):
        shares = []
        np.testing.assert_allclose(tiled(turned, progress=shares.append), untiled(turned), atol=2e-3)
        assert len(shares) > 1


@pytest.mark.parametrize("family", FAMILIES)
def test_tiny_pictures_keep_their_shape(family):
    shapes = [
        (1, 1),
        (1, 1, 3),
        (7, 5),
        (7, 5, 3),
        (36, 36),
        (67, 66),
        (1, 100 if family == "dtnet" else 500),
    ]
    for shape in shapes:
        picture = to_bytes(128 + gaussian(shape, 25))
        result = degrain.denoise(picture, model=family, sigma=25)
        assert (result.shape, result.dtype) == (shape, np.uint8)
        assert result.std() < picture.std() or shape[:2] == (1, 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.float16, np.float32, np.float64])
def test_black_white_checkerboards_and_constants_are_unchanged(dtype):
    white = np.iinfo(dtype).max if np.dtype(dtype).kind != "f" else 1
    boards = [(np.indices((64, 64)) // cell).sum(axis=0) % 2 * white for cell in (1, 8)]
    for picture in [
        np.zeros((64, 64)),
        np.full((64, 64, 3), white),
        np.full((64, 64, 3), (3, 9, 5)),
        *boards,
    ]:
        for sigma in (None, white / 10):
            np.testing.assert_array_equal(degrain.denoise(picture.astype(dtype), sigma=sigma), picture)


def test_grey_saved_as_rgb_is_as_clean_and_untinted():
    noisy = to_bytes(GREY + gaussian(GREY.shape, 20))
    np.testing.assert_array_equal(
        degrain.denoise(np.dstack([noisy] * 3)), np.dstack([degrain.denoise(noisy)] * 3)
    )


@pytest.mark.parametrize("weights", ["fast-grey", "fast-colour"])
def test_weights_of_one_kind_clean_the_other_too(scene, weights):
    clean, noisy, _ = scene
    assert min(gain(clean, noisy, model=weights, sigma=sigma) for sigma in (None, 15)) > 4


@pytest.mark.parametrize(
    "photo",
    [
        data.coffee()[::2, ::2],
        data.camera(),
        data.grass()[:256, :256],
        pytest.param(
            data.camera()[256:, :256],
            marks=pytest.mark.xfail(strict=True, reason="a lawn with no sky beside it is taken for grain"),
        ),
    ],
    ids=["colour", "grey", "grass", "lawn"],
)
def test_a_sharpened_jpeg_with_no_noise_is_not_smeared(photo):
    from PIL import ImageFilter

    crisp = as_jpeg(np.asarray(Image.fromarray(photo).filter(ImageFilter.UnsharpMask(1, 120, 0))), 85)
    assert psnr(crisp, degrain.denoise(crisp)) > 38


def test_a_high_iso_photo_gets_clearly_cleaner():
    """Shot noise on a Bayer sensor, demosaiced bilinearly, with gamma and JPEG."""
    from scipy.ndimage import convolve

    y, x = np.indices(COLOUR.shape[:2]) % 2
    sites = np.dstack([(y == 0) & (x == 0), y != x, (y == 1) & (x == 1)]).astype(float)
    kernel = np.outer([1, 2, 1], [1, 2, 1])[..., None]

    def develop(light):
        return to_bytes((convolve(light * sites, kernel) / convolve(sites, kernel)) ** (1 / 2.2) * 255)

    light = (COLOUR / 255) ** 2.2 * 0.9 + 0.02
    noisy = as_jpeg(develop(np.random.default_rng(0).poisson(light * 120) / 120), 95)
    assert gain(develop(light), noisy) > 3


@pytest.mark.parametrize("factor", [1, 2])
def test_compressed_and_enlarged_noise_gets_clearly_cleaner(scene, factor):
    clean, _, _ = scene
    noisy = as_jpeg(to_bytes(clean + gaussian(clean.shape, 25)), 75)
    size = (192 * factor, 192 * factor)
    assert gain(*(np.asarray(Image.fromarray(p).resize(size, Image.BICUBIC)) for p in (clean, noisy))) > 3


def test_text_and_texture_with_little_noise_are_almost_unchanged():
    from PIL import ImageDraw

    page = Image.new("RGB", (256, 128), (250, 248, 240))
    for line in range(10):
        ImageDraw.Draw(page).text(
            (2, 12 * line), "Thin text, fine lines: |il1 0O8B " * 2, (25 * line, 20, 60)
        )
    for clean in (
        np.asarray(page),
        data.page()[:, :192],
        data.gravel()[:192, :192],
        data.brick()[:192, :192],
    ):
        assert psnr(clean, degrain.denoise(clean)) > 38
        assert psnr(clean, degrain.denoise(to_bytes(clean + gaussian(clean.shape, 2)))) > 37


@pytest.mark.parametrize("samples", [(), (3,)])
@pytest.mark.parametrize("sigma", [None, 10])
def test_flat_patches_keep_their_level(samples, sigma):
    levels = [2, 8, 20, 40, 128, 220]
    noisy = np.hstack([to_bytes(level + gaussian((128, 96, *samples), 10, level)) for level in levels])
    result = degrain.denoise(noisy, sigma=sigma)
    assert result[:, -88:].std() < 3
    for i, level in enumerate(levels):
        before, after = (p[8:-8, 96 * i + 8 : 96 * i + 88].mean(axis=(0, 1)) - level for p in (noisy, result))
        assert (np.abs(after) <= np.maximum(np.abs(before), 0.5)).all(), level


def test_noise_that_varies_over_the_picture_is_removed_everywhere(scene):
    clean, _, _ = scene
    clean = np.hstack([clean, clean[:, ::-1]])
    strength = np.linspace(3, 30, clean.shape[1]).reshape(-1, *[1] * (clean.ndim - 2))
    noisy = to_bytes(clean + gaussian(clean.shape, 1) * strength)
    result = degrain.denoise(noisy)
    quiet, *_, loud = (
        psnr(clean[:, x : x + 64], result[:, x : x + 64]) - psnr(clean[:, x : x + 64], noisy[:, x : x + 64])
        for x in range(0, 384, 64)
    )
    assert quiet > -0.5
    assert loud > 7


@pytest.mark.parametrize("shape", [(192, 192), (192, 192, 3)])
@pytest.mark.parametrize(
    ("dtype", "level", "sigma"), [(np.uint8, 128, 25), (np.uint8, 60, 4), (np.uint16, 900, 30)]
)
def test_pure_noise_comes_out_flat(shape, dtype, level, sigma):
    result = degrain.denoise((level + gaussian(shape, sigma)).round().astype(dtype))
    assert result.std() < sigma / 8
    assert abs(result.mean() - level) < sigma / 25


@pytest.mark.parametrize("sigma", [5, 25, 60])
def test_noise_is_estimated_in_the_images_units(scene, sigma):
    noisy = add_noise(scene[0], sigma)
    assert degrain.estimate_noise(noisy) == pytest.approx(sigma / 255, rel=0.15)
    assert degrain.estimate_noise(noisy * 4000 - 700) == pytest.approx(sigma / 255 * 4000, rel=0.15)


def test_noise_beyond_the_trained_range_is_removed():
    assert psnr(GREY / 255, degrain.denoise(add_noise(GREY, 150), sigma=150 / 255), 1) > 20


def test_a_picture_gives_the_same_result_alone_and_in_a_stack(scene):
    _, noisy, _ = scene
    axes = "TYXS"[: noisy.ndim + 1]
    stack = degrain.denoise(np.stack([noisy[::-1], noisy, noisy // 2, noisy]), axes=axes)
    np.testing.assert_array_equal(stack[1], stack[3])
    assert psnr(stack[1], degrain.denoise(noisy)) > 50


def test_every_model_runs_without_pytorch():
    code = f"""
import sys
sys.modules["torch"] = sys.modules["safetensors"] = sys.modules["onnx"] = None
import numpy as np, degrain
noisy = np.random.default_rng(0).normal(0.5, 0.1, (40, 40))
assert all(degrain.denoise(noisy, model=name).std() < 0.05 for name in {FAMILIES})
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_black_under_transparency_does_not_darken_the_edge_of_an_array():
    distance = np.hypot(*(np.mgrid[:96, :96] - 48))
    image = to_bytes(70 + gaussian((96, 96, 4), 12))
    image[..., 3] = 255
    image[distance >= 36] = 0
    result, edge = degrain.denoise(image), (distance > 34.5) & (distance < 36)
    assert result[edge, :3].std() < 6
    np.testing.assert_array_equal(result[distance >= 36], 0)
    assert result[edge, :3].mean() == pytest.approx(image[edge, :3].mean(), abs=1.5)


@pytest.mark.parametrize("sigma", [1, 25, 75])
@pytest.mark.parametrize("clean", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize(("family", "side"), [("fast", 192), ("dtnet", 48)])
def test_int8_is_as_good_as_float_on_deep_data(family, side, clean, sigma):
    clean = clean[:side, :side]
    noisy = add_noise(clean, sigma)
    rounded, exact = (
        psnr(clean / 255, degrain.load_model(family, device="cpu", precision=p)(noisy, sigma=sigma / 255), 1)
        for p in ("auto", "float")
    )
    assert rounded != exact
    assert rounded > exact - 0.1


@pytest.mark.parametrize("colour", [False, True])
def test_a_night_sky_over_a_black_skyline_is_cleaned_and_keeps_its_stars(colour):
    y, x = np.indices((256, 256))
    stars = 120 * np.exp(-((y % 40 - 20) ** 2 + (x % 48 - 20) ** 2) / 3)
    sky = y < 150 + 20 * np.sin(x / 30)
    clean = (18 + stars) * sky
    clean, sky = (np.dstack([part] * 3) if colour else part for part in (clean, sky))
    noisy = to_bytes(clean + gaussian(clean.shape, 8) * sky)
    result = degrain.denoise(noisy)
    assert psnr(clean[sky], result[sky]) > psnr(clean[sky], noisy[sky]) + 9
    assert result[clean > 100].mean() == pytest.approx(clean[clean > 100].mean(), rel=0.05)
    assert result[180:].max() == 0


def test_a_strength_of_two_makes_up_for_noise_that_is_taken_for_half_as_strong(scene):
    clean, noisy, _ = scene
    weak, doubled = (gain(clean, noisy, sigma=7.5, strength=strength) for strength in (1, 2))
    assert weak + 1 < doubled == pytest.approx(gain(clean, noisy, sigma=15), abs=0.02)
