"""The type of an output, its quality, and values that are not data."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from image_files import convert, files_under, noisy, rms, save, shown
from PIL.PngImagePlugin import PngInfo

from degrain.batch import denoise_files
from degrain.errors import InputError
from degrain.io import read_image, read_picture

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def photons(rate, shape=(96, 96), dtype=np.uint16):
    return np.random.default_rng(0).poisson(rate, shape).astype(dtype)


def tiff(pixels, name="a.tif", **options):
    tifffile.imwrite(name, pixels, **options)
    return Path(name)


def refusal(source, target=None, **options):
    before = files_under(Path())
    (result,) = denoise_files(source, target, **options)
    assert files_under(Path()) == before
    return result.error


@pytest.mark.parametrize(("rate", "black", "dtype"), [(0.3, 0, "u2"), (3, 100, "u1")])
def test_a_few_photons_a_pixel_are_written_as_floats(rate, black, dtype):
    counts = photons(rate, dtype=dtype) + black
    result = convert(tiff(counts))
    clean = tifffile.imread(result.target)
    assert clean.dtype == np.float32
    assert "written as float32" in result.notes[0]
    assert clean.mean() - black == pytest.approx(counts.mean() - black, rel=0.02)
    assert 20 * np.log10(rms(counts, black + rate) / rms(clean, black + rate)) > 10


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (photons(200), {}),
        (noisy(sigma=0.008), {}),
        (photons(0.3) > 0, {"sigma": 0}),
        (photons(2), {"strength": 0}),
        (photons(2), {"dtype": "uint16"}),
    ],
)
def test_other_files_keep_their_type(blur, pixels, options):
    assert tifffile.imread(convert(tiff(pixels), **options).target).dtype == pixels.dtype


@pytest.mark.parametrize(
    "kind", [{"imagej": True}, {"ome": True, "compression": "zlib", "predictor": True}], ids=str
)
def test_one_dim_channel_makes_a_whole_stack_float_and_its_description_follows(blur, kind):
    counts = photons([[[500]], [[2]]], (3, 2, 40, 48))
    source = tiff(counts, metadata={"axes": "ZCYX"}, **kind)
    with tifffile.TiffFile(convert(source, source.name, overwrite=True).target) as file:
        series = file.series[0]
        assert (series.axes, series.dtype, series.kind) == ("ZCYX", np.float32, next(iter(kind)))
        assert 'Type="uint16"' not in file.pages.first.description
        np.testing.assert_allclose(series.asarray().mean((0, 2, 3)), [500, 2], rtol=0.05)


def test_a_lookup_table_gives_way_to_floats_but_not_in_place(blur):
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    source = tiff(photons(2, dtype=np.uint8), colormap=green, photometric="palette")
    assert "LUT" in refusal(source, source, overwrite=True)
    result = convert(source)
    assert read_image(result.target).dtype == np.float32
    assert "dropped the display colours (LUT)" in result.notes


def test_a_format_without_floats_stays_and_says_what_would_help(blur):
    source = save(Path("a.png"), photons(2))
    result = convert(source)
    assert read_image(result.target).dtype == np.uint16
    assert result.notes[0].endswith("write it as .tif")
    assert read_image(convert(source, "b.tif").target).dtype == np.float32


@pytest.mark.parametrize(
    ("name", "pixels", "dtype", "output", "factor"),
    [
        ("a.png", noisy(samples=4), "uint16", "a.denoised.png", 257),
        ("a.webp", noisy(), np.uint16, "a.denoised.tif", 257),
        ("a.png", noisy(samples=4), "float32", "a.denoised.tif", 1),
        ("a.tif", noisy(samples=1, dtype=np.uint16), "uint8", "a.denoised.tif", 1 / 257),
        ("a.tif", noisy(samples=1, dtype=np.float32), "uint16", "a.denoised.tif", 65535),
        ("a.tif", photons(100), "uint8", "a.denoised.tif", 1),
        ("a.tif", photons(1000, dtype=np.float32), "uint16", "a.denoised.tif", 1),
    ],
)
def test_a_photo_keeps_its_white_and_a_measurement_its_values(blur, name, pixels, dtype, output, factor):
    source = save(Path(name), pixels, lossless=True)
    result = convert(source, dtype=dtype, strength=0)
    before, after = read_picture(source), read_picture(output)
    assert (result.target.name, after.pixels.dtype) == (output, dtype)
    assert result.notes[0].startswith(f"written as {np.dtype(dtype)}")
    np.testing.assert_allclose(after.pixels, before.pixels * float(factor), atol=1)
    if before.alpha is not None:
        np.testing.assert_allclose(after.alpha / after.white, before.alpha / before.white, atol=1e-6)


def test_more_bits_hold_more_of_the_result(blur):
    assert len(np.unique(read_image(convert(save(Path("a.png")), dtype="uint16").target))) > 256


def test_a_type_that_cannot_be_had_is_refused(blur):
    assert "JPEG cannot hold uint16" in refusal(save(Path("a.png")), "b.jpg", dtype="uint16")
    assert "cannot hold the picture's values" in refusal(tiff(photons(1e6, dtype="i4")), dtype="uint16")
    with pytest.raises(InputError, match="one of uint8"):
        list(denoise_files("a.png", dtype=np.int64))


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif", "heic"])
def test_quality_sets_the_loss_of_a_lossy_format(blur, suffix):
    source = save(Path("a.png"), noisy(96, 128))
    low, high = (convert(source, f"{q}.{suffix}", quality=q, strength=0).target for q in (20, 80))
    assert low.stat().st_size < high.stat().st_size
    assert rms(read_image(low), shown(source)) > rms(read_image(high), shown(source)) > 0


def test_quality_says_where_it_does_nothing(blur):
    assert "lossless" in convert(save(Path("a.png")), quality=50).notes[0]


@pytest.mark.parametrize("option", [{"dtype": "uint16"}, {"axes": "yxc"}, {"quality": 50}], ids=str)
def test_each_option_is_part_of_the_record(blur, option):
    convert(source := save(Path("a.png")), **option)
    assert [result.status for result in denoise_files(source, **option)] == ["skipped"]
    assert "other settings" in refusal(source)


@pytest.mark.parametrize(
    ("dtype", "marker"), [("u1", "0"), ("u2", "30"), ("i2", "-9999"), ("f4", "-3.40282346639e+38")]
)
@pytest.mark.parametrize("shape", [(64, 64), (64, 64, 3)])
def test_no_data_is_exact_and_plays_no_part(blur, dtype, marker, shape):
    value, pixels = np.array(float(marker)).astype(dtype), photons(30, shape, dtype)
    pixels[:20, :25] = value
    source = tiff(pixels, photometric="rgb" if len(shape) == 3 else None, extratags=[(42113, "s", 0, marker)])
    with tifffile.TiffFile(convert(source).target) as file:
        clean = file.asarray()
        assert file.pages.first.tags[42113].value == marker
    np.testing.assert_array_equal(clean == value, pixels == value)
    assert clean[20, 1:25][pixels[20, 1:25] != value].mean() == pytest.approx(30, abs=3)


def test_no_result_becomes_no_data_in_a_picture_without_gaps(blur):
    source = tiff(
        np.where(photons(100) > 100, 110, 90).astype("u1") + photons(1, dtype="u1"),
        extratags=[(42113, "s", 0, "100")],
    )
    assert set(np.unique(read_image(convert(source, dtype="uint8").target))) & {99, 100, 101} == {99, 101}


def test_a_type_that_lacks_the_no_data_value_is_refused(blur):
    source = tiff(photons(30, dtype="i2"), extratags=[(42113, "s", 0, "-9999")])
    assert "no-data value" in refusal(source, dtype="uint16")


def test_a_background_colour_does_not_outlive_its_depth(blur):
    (info := PngInfo()).add(b"bKGD", bytes([0, 255] * 3))
    target = convert(save(Path("a.png"), pnginfo=info), dtype="uint16").target
    assert b"bKGD" in Path("a.png").read_bytes()
    assert b"bKGD" not in target.read_bytes()
