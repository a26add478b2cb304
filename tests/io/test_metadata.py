"""Tags, orientation and colours survive, within a format and between formats."""

import struct
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
import tifffile
from image_files import XMP, camera_exif, convert, noisy, rms, save, shown, wide_gamut_profile
from PIL import Image, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from degrain.io import read_picture
from degrain.io.containers import boxes, exif
from degrain.io.formats import raw

pillow_heif.register_heif_opener()
pytestmark = pytest.mark.usefixtures("blur")
SUFFIXES = ["jpg", "png", "tif", "webp", "avif", "heic"]


def assert_camera_tags(path):
    with Image.open(path) as image:
        tags = image.getexif()
        photo, gps = tags.get_ifd(IFD.Exif), tags.get_ifd(IFD.GPSInfo)
        assert (tags[Base.Make], tags[Base.Model]) == ("Lumen", "L-7")
        assert (float(photo[Base.ExposureTime]), photo[Base.ISOSpeedRatings]) == (0.004, 12800)
        assert photo[Base.DateTimeOriginal] == "2024:05:06 07:08:09"
        assert gps[GPS.GPSLatitude] == (43, 28, 2.5)
        assert image.info["xmp"] == XMP


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_exif_gps_and_xmp_go_into_every_format_and_come_back(tmp_path, suffix):
    there = convert(save(tmp_path / "a.jpg", exif=camera_exif(), xmp=XMP), f"b.{suffix}")
    assert not [note for note in there.notes if "dropped" in note]
    for path in there.target, convert(there.target).target, convert(there.target, "c.jpg").target:
        assert_camera_tags(path)


def test_maker_notes_keep_their_offsets_or_are_named(tmp_path):
    source = save(tmp_path / "a.jpg", exif=camera_exif())
    assert Image.open(convert(source).target).info["exif"] == camera_exif()
    tiff = convert(source, "b.tif").target
    assert tiff.read_bytes().index(b"a note") == camera_exif()[6:].index(b"a note")
    assert convert(tiff).notes == ("dropped the maker notes",)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "pair",
    ["jpg jpg", "webp webp", "avif avif", "tif tif", "jpg png", "jpg tif", "tif jpg", "jpg avif", "avif jpg"],
)
def test_every_orientation_displays_the_same_way_up(tmp_path, orientation, pair):
    before, after = pair.split()
    options = {"compression": "tiff_lzw", "tiffinfo": {274: orientation}}
    if before != "tif":
        options = {"exif": camera_exif(orientation), "quality": 95}
    source = save(tmp_path / f"a.{before}", noisy(24, 32, sigma=0), **options)
    expected = shown(source)
    assert expected.shape == ((32, 24, 3) if orientation > 4 else (24, 32, 3))
    assert rms(shown(convert(source, f"b.{after}", strength=0).target), expected) < 3
    picture = read_picture(source)
    assert rms(picture.turned(picture.pixels), expected) < 3


def test_a_turned_heic_is_not_turned_twice(tmp_path):
    source = save(tmp_path / "a.heic", noisy(sigma=0), exif=camera_exif(6), quality=90)
    assert shown(source).shape == (64, 48, 3)
    for name in "b.heic", "b.jpg":
        assert rms(shown(convert(source, name, strength=0).target), shown(source)) < 3


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_profile_is_kept_byte_for_byte(tmp_path, suffix):
    profile = wide_gamut_profile()
    source = save(tmp_path / f"a.{suffix}", noisy(sigma=0), icc_profile=profile)
    for name in f"b.{suffix}", "c.png", "d.jpg":
        target = convert(source, name, strength=0).target
        assert Image.open(target).info["icc_profile"] == profile
        assert rms(shown(target), shown(source)) < 3


def test_a_profile_longer_than_a_jpeg_segment(tmp_path):
    profile = wide_gamut_profile() + np.random.default_rng(0).bytes(150_000)
    target = convert(save(tmp_path / "a.png", icc_profile=profile), "b.jpg").target
    assert Image.open(target).info["icc_profile"] == read_picture(target).metadata.icc == profile


def png_with(path, shape=(16, 16, 3), **chunks):
    info = PngImagePlugin.PngInfo()
    info.add_text("Author", "Ada")
    for kind, data in chunks.items():
        info.add(kind.encode(), data)
    return save(path, np.full(shape, 64, np.uint8), pnginfo=info)


def test_png_gamma_is_kept_or_becomes_a_profile(tmp_path):
    source = png_with(tmp_path / "linear.png", gAMA=struct.pack(">I", 100_000))
    assert Image.open(convert(source).target).info == {"gamma": 1.0, "Author": "Ada"}
    result = convert(source, "b.jpg", strength=0)
    assert result.notes == ("dropped the PNG text",)
    assert shown(result.target).mean() == pytest.approx(137, abs=1.5)  # A quarter of the light, in sRGB.


@pytest.mark.parametrize("name", ["b.jpg", "b.tif"])
def test_a_grey_pngs_gamma_becomes_a_profile(tmp_path, name):
    source = png_with(tmp_path / "linear.png", shape=(16, 16), gAMA=struct.pack(">I", 100_000))
    assert shown(convert(source, name, strength=0).target).mean() == pytest.approx(137, abs=1.5)


def test_hdr_colour_codes_are_kept_or_named(tmp_path):
    source = png_with(tmp_path / "pq.png", cICP=bytes([9, 16, 0, 1]))
    assert b"cICP\x09\x10\0\1" in convert(source).target.read_bytes()
    for name in "b.avif", "b.heic":
        assert b"nclx\0\x09\0\x10" in convert(convert(source, name).target).target.read_bytes()
    assert any("colours will look different" in note for note in convert(source, "b.jpg").notes)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_resolution_passes_through_every_format(tmp_path, suffix):
    there = convert(save(tmp_path / "a.png", dpi=(300, 150)), f"b.{suffix}").target
    assert Image.open(convert(there, "c.png").target).info["dpi"] == pytest.approx((300, 150), abs=0.02)


def test_iptc_passes_through_tiff_and_is_named_elsewhere(tmp_path):
    iptc = b"\x1c\x02\x05\x00\x05Title"
    tifffile.imwrite(tmp_path / "a.tif", noisy(), extratags=[(33723, 7, len(iptc), iptc)], metadata=None)
    jpeg = convert(tmp_path / "a.tif", "b.jpg").target
    assert IptcImagePlugin.getiptcinfo(Image.open(jpeg)) == {(2, 5): b"Title"}
    assert iptc in convert(jpeg, "c.tif").target.read_bytes()
    assert convert(jpeg, "d.png").notes == ("dropped the IPTC",)


def test_a_jpegs_second_picture_is_still_found(tmp_path):
    second = Image.fromarray(noisy(20, 30))
    source = save(tmp_path / "a.jpg", format="MPO", save_all=True, append_images=[second], comment="hello")
    result = convert(source)
    assert "not denoised" in result.notes[0]
    with Image.open(source) as before, Image.open(result.target) as after:
        assert after.info["comment"] == b"hello"
        before.seek(1)
        after.seek(1)
        np.testing.assert_array_equal(before, after)
    assert "dropped the data after the picture" in convert(source, "b.png").notes[1]


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_utf8_text_of_exif_3_is_kept_in_tiff(tmp_path, suffix):
    artist, source = "Zoë 山田", tmp_path / f"a.{suffix}"
    text = artist.encode() + b"\0"
    if suffix == "jpg":
        tag = exif.Tag(exif.UTF8, len(text), text)
        save(source, exif=exif.PREFIX + exif.build({315: tag, exif.EXIF: {42036: tag}}, "<"))
    else:
        tifffile.imwrite(source, noisy(), extratags=[(315, 2, 0, text)])
        source.write_bytes(
            source.read_bytes().replace(struct.pack("<HH", 315, 2), struct.pack("<HH", 315, 129))
        )
    there = convert(source, "b.tif").target
    for path in there, convert(there).target:
        with tifffile.TiffFile(path) as tiff:
            assert tiff.pages[0].tags[315].value == artist
        assert (
            suffix == "tif" or exif.parse(read_picture(path).metadata.exif)[0][exif.EXIF][42036].data == text
        )


def test_the_exif_boxes_of_a_cr3_are_joined():
    main, _ = exif.parse(camera_exif()[6:])
    parts = {b"CMT1": {271: main[271]}, b"CMT2": main[exif.EXIF], b"CMT4": main[exif.GPS]}
    data = b"\0\0\0\x0cftypcrx " + b"".join(
        boxes.packed(kind, exif.build(tags, "<")) for kind, tags in parts.items()
    )
    joined, _ = exif.parse(raw._exif(data, None)[0])
    assert joined[271].data == b"Lumen\0"
    assert (set(joined[exif.EXIF]), set(joined[exif.GPS])) == (set(main[exif.EXIF]), set(main[exif.GPS]))


def test_damaged_exif_is_carried_without_being_followed(tmp_path):
    looping = b"Exif\0\0II*\0\x08\0\0\0\x09\0" + struct.pack("<HHII", 34665, 4, 1, 8) + b"\xff" * 20
    plain = BytesIO()
    Image.fromarray(noisy()).save(plain, "JPEG")
    source = tmp_path / "a.jpg"
    source.write_bytes(b"\xff\xd8\xff\xe1" + (len(looping) + 2).to_bytes(2) + looping + plain.getvalue()[2:])
    assert looping in convert(source).target.read_bytes()
    assert tifffile.imread(convert(source, "b.tif").target).shape == (48, 64, 3)
