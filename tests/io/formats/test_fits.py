"""FITS comes back as itself, with its headers, and whatever is no picture untouched."""

import gzip

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from image_files import convert, noisy, refusal, rms, scene
from microscope_files import stack

from degrain.batch import denoise_files
from degrain.io import open_image, read_record

pytestmark = [
    pytest.mark.usefixtures("blur"),
    pytest.mark.filterwarnings("error::astropy.utils.exceptions.AstropyWarning"),
]
SKY = {
    "CTYPE1": "RA---TAN",
    "CTYPE2": "DEC--TAN",
    "CRVAL1": 202.47,
    "CRVAL2": 47.2,
    "CDELT1": -1e-4,
    "CDELT2": 1e-4,
}
IMAGE = noisy(25, 33, 1, np.uint16)


def observation(path, **options):
    flags = np.random.default_rng(0).integers(0, 999, IMAGE.shape, np.int16)
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=np.arange(5.0))])
    units = [fits.ImageHDU(IMAGE, fits.Header(SKY)), fits.ImageHDU(flags, name="DQ"), table]
    units += [
        fits.ImageHDU(stack(4, dtype=np.float32), name="CUBE"),
        fits.ImageHDU(IMAGE / 7, name="SCI_ERR"),
    ]
    fits.HDUList([fits.PrimaryHDU(header=fits.Header({"OBSERVER": "Ada"})), *units]).writeto(path, **options)
    return path


@pytest.mark.parametrize("name", ["a.fits", "a.fit", "a.fits.gz"])
def test_pictures_are_denoised_and_all_else_is_kept(tmp_path, name):
    source = observation(tmp_path / name, checksum=True)
    result = convert(source, strength=0.9)
    assert (result.target.name, result.notes) == (
        name.replace("a", "a.denoised", 1),
        ("not denoised: DQ, SCI_ERR",),
    )
    assert result.target.read_bytes()[:2] == source.read_bytes()[:2]
    with fits.open(source) as before, fits.open(result.target, checksum=True) as after:
        after.verify("exception")
        assert [hdu.verify_checksum() for hdu in after] == [1] * 6
        for old, new in zip(before, after, strict=True):
            kept = [
                card.image
                for card in new.header.cards
                if card.keyword not in ("HISTORY", "CHECKSUM", "DATASUM")
            ]
            assert kept == [card.image for card in old.header.cards][:-2]
        for exact in 2, 3, 5:
            assert before[exact].data.tobytes() == after[exact].data.tobytes()
        assert rms(after[1].data[1:-1, 1:-1] / 65535, scene(25, 33, 1)[1:-1, 1:-1]) < 0.025
        assert rms(after["CUBE"].data[:, 1:-1, 1:-1], scene(24, 32, 1)[1:-1, 1:-1]) < 0.025
        assert WCS(after[1].header).wcs.compare(WCS(before[1].header).wcs)
        assert after[1].header["HISTORY"][0].endswith("model fast, strength 0.9")
    assert [result.status for result in denoise_files(tmp_path, strength=0.9)] == ["skipped"]


def test_the_record_lapses_with_an_edit_and_is_replaced_by_a_second_pass(tmp_path):
    once = convert(observation(tmp_path / "a.fits")).target
    twice = convert(once, "twice.fits").target
    assert None is not read_record(twice) != read_record(once)
    assert len(fits.getheader(twice)["HISTORY"]) == len(fits.getheader(once)["HISTORY"]) + 1
    fits.setval(twice, "OBSERVER", value="Bob")
    assert read_record(twice) is None


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_every_type_is_read_as_astropy_does_and_written_back(tmp_path, dtype):
    values = noisy(25, 33, 1).astype(dtype)
    fits.writeto(source := tmp_path / "a.fits", values)
    with open_image(source) as file:
        np.testing.assert_array_equal(file.read(0).pixels, values, strict=True)
    assert convert(source, strength=0).target.read_bytes()[2880:] == source.read_bytes()[2880:]


def test_scaled_integers_keep_their_scale_and_their_blanks(tmp_path):
    stored = (IMAGE // 4).astype(np.int16)
    stored[3:5, 7] = -1
    hdu = fits.PrimaryHDU(stored)
    hdu.header.update(BSCALE=0.01, BZERO=-20, BLANK=-1)
    hdu.writeto(source := tmp_path / "a.fits")
    assert convert(source, "same.fits", strength=0).target.read_bytes()[2880:] == source.read_bytes()[2880:]
    with fits.open(convert(source).target, do_not_scale_image_data=True) as (hdu,):
        np.testing.assert_array_equal(hdu.data == -1, stored == -1)
        assert rms(hdu.data[8:-1, 1:-1] * 4.0 / 65535, scene(25, 33, 1)[8:-1, 1:-1]) < 0.025


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_another_type_keeps_the_values_and_the_blanks(tmp_path, kind, scale):
    stored = (IMAGE // 256).astype(np.int16)
    stored[3, 7] = 0
    hdu = kind(stored)
    hdu.header.update(BSCALE=scale, BLANK=0)
    hdu.writeto(source := tmp_path / "a.fits")
    floats = fits.getdata(convert(source, dtype="float32", strength=0).target)
    np.testing.assert_array_equal(floats, np.where(stored, stored * scale, np.nan))
    assert fits.getheader(tmp_path / "a.denoised.fits", 1)["BITPIX"] == -32
    if scale == 1:
        with open_image(convert(source, "b.fits", dtype="uint16", strength=0).target) as file:
            np.testing.assert_array_equal(file.read(0).pixels, stored.astype(np.uint16), strict=True)
            assert file.read(0).no_data == 0


@pytest.mark.parametrize("values", [IMAGE, stack(2, dtype=np.float32)])
def test_tile_compression_is_kept_and_loses_nothing_more(tmp_path, values):
    fits.CompImageHDU(values, fits.Header(SKY)).writeto(source := tmp_path / "a.fits.fz", checksum=True)
    result = convert(source, strength=0)
    with fits.open(result.target, checksum=True) as (_, hdu):
        assert (result.target.name, type(hdu)) == ("a.denoised.fits.fz", fits.CompImageHDU)
        np.testing.assert_array_equal(hdu.data, fits.getdata(source))
        assert {key: hdu.header[key] for key in SKY} == SKY


def test_a_bayer_mosaics_colours_are_not_mixed(tmp_path):
    levels = np.tile([[0, 1], [2, 3]], (13, 17))[:25, :33]
    fits.writeto(source := tmp_path / "a.fits", IMAGE / 65535 + levels, fits.Header({"BAYERPAT": "RGGB"}))
    clean = fits.getdata(convert(source).target) - levels
    assert rms(clean[2:-3, 2:-3], scene(25, 33, 1)[2:-3, 2:-3]) < 0.03


@pytest.mark.parametrize(
    ("shape", "types", "axes"),
    [
        ((4,), {"CTYPE3": "FREQ"}, "Z"),
        ((3,), {}, "C"),
        ((4,), {"CTYPE3": "TIME"}, "T"),
        ((2, 1, 4), {"CTYPE5": "STOKES"}, "CZ"),
    ],
)
def test_a_cubes_axes(tmp_path, shape, types, axes):
    fits.writeto(source := tmp_path / "a.fits", stack(*shape), fits.Header(types))
    np.testing.assert_array_equal(fits.getdata(convert(source, strength=0).target), stack(*shape))
    with tifffile.TiffFile(convert(source, "a.tif", strength=0).target) as tiff:
        assert tiff.series[0].axes == f"{axes}YX"
        np.testing.assert_array_equal(tiff.asarray(), stack(*shape).squeeze())


@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_denoised_is_refused(tmp_path):
    source = tmp_path / "a.fits"
    fits.ImageHDU(IMAGE, name="SEGMENTATION").writeto(source)
    assert "only masks" in refusal(source)
    fits.writeto(source, np.arange(9.0), overwrite=True)
    assert "no picture" in refusal(source)
    data = observation(source, overwrite=True).read_bytes()
    for end in 3000, 6000, 9000, len(data) - 5000:
        source.write_bytes(data[:end])
        assert "short" in refusal(source)
    source.write_bytes(gzip.compress(data)[:-99])
    assert "short" in refusal(source)
