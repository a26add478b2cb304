"""A bad file gets one line that names it and the cause, and nothing is written."""

import os
import struct
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from image_files import camera_exif, convert, noisy, refusal, save
from PIL import Image

from degrain.batch import denoise_files
from degrain.errors import FileError
from degrain.io import read_image

pillow_heif.register_heif_opener()
pytestmark = pytest.mark.usefixtures("blur")
SUFFIXES = ["jpg", "png", "tif", "webp", "avif", "heic"]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.jpg", b"", "empty"),
        ("a.png", b"<html>", "not a JPEG"),
        ("a.pgm", b"P5 1 1 255 x", "not a JPEG"),
        ("a.nef", b"II*\0" + bytes(9000), "RAW"),
    ],
    ids=["empty", "html", "pgm", "raw"],
)
def test_files_that_are_no_images(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    assert cause in refusal(tmp_path / name)


def test_a_missing_file_and_a_pipe(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.jpg")
    os.mkfifo(tmp_path / "pipe.jpg")
    assert "not a regular file" in refusal(tmp_path / "pipe.jpg")


@pytest.mark.parametrize("share", [0.02, 0.6, 0.97])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_truncated_file(tmp_path, suffix, share):
    path = save(tmp_path / f"a.{suffix}", noisy(96, 128))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert "cut short" in refusal(path)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"ome": True},
        {"metadata": None, "compression": "lzw"},
    ],
)
def test_a_truncated_stack_is_not_taken_for_a_shorter_one(tmp_path, options):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.stack([noisy(samples=1)] * 8), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "cut short" in refusal(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_flipped_bytes_never_raise(tmp_path, suffix):
    good = save(tmp_path / f"a.{suffix}", noisy(16, 16), exif=camera_exif(6)).read_bytes()
    random = np.random.default_rng(0)
    (tmp_path / "in").mkdir()
    for number in range(25):
        data = np.frombuffer(good, np.uint8).copy()
        data[random.integers(4, min(len(data), 600), 2)] = random.integers(0, 256, 2)
        (tmp_path / "in" / f"{number}.{suffix}").write_bytes(data)
    results = list(denoise_files(tmp_path / "in", tmp_path / "out"))
    assert len(results) == 25
    for result in results:
        assert result.error or read_image(result.target).size


def test_a_wrong_suffix_works_and_lossless_stays_lossless(tmp_path):
    result = convert(save(tmp_path / "a.jpg", format="PNG"))
    assert Image.open(result.target).format == "PNG"
    assert "despite its name" in result.notes[0]


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    png = bytearray(save(tmp_path / "a.png").read_bytes())
    png[16:24] = struct.pack(">II", 40_000, 40_000)
    png[29:33] = zlib.crc32(png[12:29]).to_bytes(4)
    (tmp_path / "a.png").write_bytes(png)
    with tifffile.TiffFile(save(tmp_path / "a.tif"), mode="r+") as tiff:
        for code in 256, 257:
            tiff.pages[0].tags[code].overwrite(40_000)
    for name in "a.png", "a.tif":
        assert "40000 x 40000 pixels is past the limit of 500 megapixels" in refusal(tmp_path / name)


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (noisy(), {"photometric": "cielab"}, "CIELAB"),
        (np.zeros((8, 8), np.complex64), {}, "integers or floats"),
        (np.zeros((8, 8, 5), np.uint8), {"metadata": {"axes": "YXC"}}, "channel axis"),
    ],
)
def test_tiffs_of_other_kinds(tmp_path, pixels, options, cause):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    assert cause in refusal(tmp_path / "a.tif")


def test_a_stack_is_not_one_picture(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 8, 8), np.uint8))
    with pytest.raises(FileError, match="5 planes"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("a.heic", "pillow_heif", "heic"), ("a.nef", "rawpy", "raw")]
)
def test_a_missing_extra_gets_the_install_command(tmp_path, monkeypatch, name, module, extra):
    (tmp_path / name).write_bytes(b"\0\0\0\x10ftypheic\0\0\0\0")
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"degrain.io.formats.{extra}", raising=False)
    assert f'pip install ".[{extra}]"' in refusal(tmp_path / name)
