"""Depth, colour model and alpha survive, and a change of format converts them correctly."""

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from image_files import convert, noisy, refusal, rms, save, scene, shown
from PIL import Image

from degrain.batch import denoise_files
from degrain.io import Picture, read_image, read_picture, write_pictures

pillow_heif.register_heif_opener()


@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_16_bit_ramp_stays_16_bit_without_banding(tmp_path, suffix, samples):
    source, before = tmp_path / f"a.{suffix}", noisy(96, 128, samples, np.uint16, sigma=0.02)
    imagecodecs.imwrite(source, before)
    after = imagecodecs.imread(convert(source).target)
    assert (after.dtype, after.shape) == (np.uint16, before.shape)
    assert len(np.unique(after)) > 5000
    assert rms(after / 65535, scene(96, 128, samples)) < 0.01


@pytest.mark.parametrize("kind", ["rgba", "grey", "palette"])
def test_alpha_is_identical_and_leaves_no_dark_fringe(tmp_path, kind):
    y, x = np.mgrid[:96, :96]
    distance = np.hypot(y - 48, x - 48)
    alpha = np.where(distance < 36, 255, 0).astype(np.uint8)
    values = (
        np.random.default_rng(0).normal(70, 12, (96, 96, 1 if kind == "grey" else 3)).round().astype(np.uint8)
    )
    values[alpha == 0] = 0
    image = Image.fromarray(np.dstack([values, alpha]))
    (image.quantize(256) if kind == "palette" else image).save(tmp_path / "a.png")
    before = np.asarray(Image.open(tmp_path / "a.png").convert("RGBA"))
    after = np.asarray(Image.open(convert(tmp_path / "a.png").target).convert("RGBA"))
    np.testing.assert_array_equal(after[..., 3], alpha)
    np.testing.assert_array_equal(after[alpha == 0], before[alpha == 0])
    edge = (distance > 34.5) & (distance < 36)
    assert after[edge, :3].mean() == pytest.approx(before[edge, :3].mean(), abs=1.5)
    assert after[distance < 30, :3].std() < 0.6 * before[distance < 30, :3].std()


@pytest.mark.parametrize("suffix", ["webp", "avif", "heic", "tif"])
def test_alpha_is_identical_in_lossy_formats_too(tmp_path, blur, suffix):
    source = save(tmp_path / f"a.{suffix}", noisy(samples=4))
    before, after = (np.asarray(Image.open(path)) for path in (source, convert(source).target))
    np.testing.assert_array_equal(after[..., 3], before[..., 3])


def test_premultiplied_alpha_stays_so_in_tiff_and_is_undone_for_png(tmp_path, blur):
    pixels = np.dstack([noisy() // 2, np.full((48, 64), 128, np.uint8)])
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=["assocalpha"])
    with tifffile.TiffFile(convert(tmp_path / "a.tif", strength=0).target) as tiff:
        assert tiff.pages[0].extrasamples == (1,)
        np.testing.assert_array_equal(tiff.asarray(), pixels)
    assert rms(read_image(convert(tmp_path / "a.tif", "b.png", strength=0).target), noisy()) < 1.5


def test_jpeg_lays_transparency_on_white(tmp_path, blur):
    result = convert(save(tmp_path / "a.png", np.zeros((16, 16, 4), np.uint8)), "b.jpg")
    assert shown(result.target).min() == 255
    assert "transparency" in result.notes[0]


@settings(max_examples=60)
@given(
    st.sampled_from(["png 8", "png 16", "tif 8", "tif 16", "webp 8", "avif 8", "avif 10", "avif 12"]),
    st.integers(1, 20),
    st.integers(1, 20),
    st.integers(1, 4),
)
def test_lossless_formats_give_back_every_sample(tmp_path_factory, kind, height, width, count):
    suffix, depth = kind.split()[0], int(kind.split()[1])
    count = max(count, 3) if suffix == "webp" else count
    samples = np.random.default_rng(0).integers(
        0, 2**depth, (height, width, count), "u1" if depth == 8 else "u2"
    )
    picture = Picture.from_samples(samples, "grey" if count < 3 else "rgb", bits=depth if depth % 8 else None)
    folder = tmp_path_factory.mktemp("lossless")
    assert write_pictures(folder / f"a.{suffix}", [picture], source=folder) == []
    back = read_picture(folder / f"a.{suffix}")
    assert (back.colour, back.depth) == (picture.colour, depth)
    np.testing.assert_array_equal(back.samples, samples)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("webp", {"lossless": True}), ("heic", {"quality": -1, "chroma": 444, "matrix_coefficients": 0})],
)
def test_lossless_stays_lossless(tmp_path, blur, suffix, options):
    source = save(tmp_path / f"a.{suffix}", **options)
    np.testing.assert_array_equal(shown(convert(source, strength=0).target), noisy())


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif", "heic"])
def test_lossy_output_is_over_40_db_from_what_was_denoised(tmp_path, blur, suffix):
    from skimage.data import chelsea

    source = save(tmp_path / f"a.{suffix}", chelsea()[50:210, 100:260], quality=80)
    assert rms(shown(convert(source).target), shown(convert(source, "exact.png").target)) < 255 / 100


@pytest.mark.parametrize("suffix", ["jpg", "avif", "heic"])
def test_grey_stays_grey(tmp_path, blur, suffix):
    assert Image.open(convert(save(tmp_path / f"a.{suffix}", noisy(samples=1))).target).mode == "L"


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_deep_heic_keeps_its_depth(tmp_path, blur, mode):
    pixels = noisy(samples=len(mode), dtype=np.uint16) >> 6
    pillow_heif.from_bytes(f"{mode};10", (64, 48), pixels.tobytes()).save(tmp_path / "a.heic", quality=90)
    before, after = (read_picture(p) for p in (tmp_path / "a.heic", convert(tmp_path / "a.heic").target))
    assert after.bits == 10
    assert after.samples.mean() == pytest.approx(before.samples.mean(), rel=0.03)


def test_cmyk_stays_cmyk_or_is_converted_by_its_colours(tmp_path, blur):
    Image.new("CMYK", (32, 32), (230, 10, 10, 10)).save(tmp_path / "cyan.jpg")
    for name in "b.jpg", "b.tif":
        with Image.open(convert(tmp_path / "cyan.jpg", name, strength=0).target) as image:
            assert image.mode == "CMYK"
            assert rms(image, (230, 10, 10, 10)) < 2
    result = convert(tmp_path / "cyan.jpg", "b.png", strength=0)
    red, green, blue = shown(result.target)[0, 0]
    assert red < 80 < 140 < green < blue
    assert result.notes == ("CMYK became sRGB",)


@pytest.mark.parametrize(
    ("values", "name", "expected"),
    [
        (np.uint16([0, 257 * 100, 65535]), "b.webp", [0, 100, 255]),
        (np.float32([-0.01, 0.25, 1]), "b.png", [0, 16384, 65535]),
        (np.float32([-50, 0, 150]), "b.png", [0, 16384, 65535]),
        (np.float32([np.nan, 0.25, np.inf]), "b.png", [0, 16384, 65535]),
        (np.int16([-100, 0, 300]), "b.png", [0, 16384, 65535]),
        (np.int32([5, 70, 1000]), "b.png", [5, 70, 1000]),
    ],
)
def test_a_change_of_depth_is_right_and_is_named(tmp_path, blur, values, name, expected):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([values[None]] * 3), photometric="rgb")
    result = convert(tmp_path / "a.tif", name, strength=0)
    assert read_image(result.target)[0, :, 0].tolist() == expected
    assert values.dtype.name in result.notes[0]


def test_white_is_zero_is_kept_or_inverted(tmp_path, blur):
    tifffile.imwrite(tmp_path / "a.tif", noisy(samples=1), photometric="miniswhite")
    for name in "b.tif", "b.png":
        np.testing.assert_array_equal(
            shown(convert(tmp_path / "a.tif", name, strength=0).target), shown(tmp_path / "a.tif")
        )


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_black_and_white_comes_back_as_it_was(tmp_path, blur, suffix):
    pixels = noisy(samples=1) > 128
    after = Image.open(convert(save(tmp_path / f"a.{suffix}", pixels)).target)
    assert after.mode == "1"
    np.testing.assert_array_equal(after, pixels)


def test_what_a_format_cannot_hold_is_refused_before_any_work(tmp_path, blur):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([noisy(samples=1)] * 5))
    save(tmp_path / "wide.png", noisy(2, 17000))
    for name, cause in ("stack.tif", "5 planes"), ("wide.png", "16383 pixels"):
        (result,) = denoise_files(tmp_path / name, tmp_path / "out.webp")
        assert cause in result.error
    assert not blur.calls
    assert not (tmp_path / "out.webp").exists()


def test_raw_is_developed_to_a_16_bit_tiff(tmp_path, blur):
    matrix = [n for value in (1, 0, 0, 0, 1, 0, 0, 0, 1) for n in (value, 1)]
    tags = [(271, 2, 0, "Lumen"), (274, 3, 1, 6), (33421, 3, 2, (2, 2)), (33422, 1, 4, (0, 1, 1, 2))]
    tags += [(50706, 1, 4, (1, 4, 0, 0)), (50721, 10, 9, matrix), (50728, 5, 3, (1, 1) * 3)]
    tifffile.imwrite(tmp_path / "a.dng", noisy(samples=1, dtype=np.uint16), photometric="cfa", extratags=tags)
    result = convert(tmp_path / "a.dng")
    picture = read_picture(result.target)
    assert result.target.name == "a.denoised.tif"
    assert (picture.pixels.shape, picture.pixels.dtype) == ((64, 48, 3), np.uint16)
    assert picture.metadata.orientation == 1
    assert picture.metadata.icc
    assert b"Lumen" in picture.metadata.exif
    assert picture.pixels[48:].mean() > picture.pixels[:16].mean() > 20000
    misnamed = result.source.rename(tmp_path / "a.tif")
    assert "not replaced" in refusal(misnamed, misnamed, overwrite=True)
