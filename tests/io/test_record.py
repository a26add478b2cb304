"""An output carries its record for exactly as long as it is untouched."""

import os

import numpy as np
import pillow_heif
import pytest
import tifffile
from image_files import XMP, camera_exif, noisy, save
from PIL import Image

from degrain.io import open_image, read_picture, read_record, write_pictures

pillow_heif.register_heif_opener()
every_format = pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])


def copy(source, name, record):
    target = source.with_name(name)
    with open_image(source) as file:
        write_pictures(target, map(file.read, range(file.plane_count)), source=source, record=record)
    return target


@every_format
def test_a_record_comes_back_and_changes_nothing_else(tmp_path, suffix):
    source = save(tmp_path / "a.jpg", exif=camera_exif(), xmp=XMP, comment="hello")
    plain, marked = copy(source, f"b.{suffix}", None), copy(source, f"c.{suffix}", "v1 abc:123")
    assert [read_record(path) for path in (source, plain, marked)] == [None, None, "v1 abc:123"]
    np.testing.assert_array_equal(Image.open(marked), Image.open(plain))
    Image.open(marked).verify()
    before, after = (read_picture(path).metadata for path in (plain, marked))
    assert (after.exif, after.xmp, after.native_only) == (before.exif, before.xmp, before.native_only)


@every_format
def test_the_sources_record_is_never_carried(tmp_path, suffix):
    first = copy(save(tmp_path / "a.png"), f"b.{suffix}", "the first")
    for name, record in ("c", "the second"), ("d", None):
        target = copy(first, f"{name}.{suffix}", record)
        assert read_record(target) == record
        assert b"the first" not in target.read_bytes()


@every_format
def test_any_change_voids_the_record(tmp_path, suffix):
    path = copy(save(tmp_path / "a.png"), f"b.{suffix}", "record")
    good = path.read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(0, len(good), 97)]
    for data in b"", good[:3], good[:-1], good[: len(good) // 2], good + b"more", *flipped:
        path.write_bytes(data)
        assert read_record(path) is None


def test_what_is_no_file_has_no_record(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    assert [read_record(tmp_path / name) for name in ("pipe.jpg", "absent.jpg", ".")] == [None] * 3


def test_a_record_leaves_a_stack_and_a_second_picture_where_readers_look(tmp_path):
    planes = np.stack([noisy(samples=1, seed=seed) for seed in range(5)])
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True)
    np.testing.assert_array_equal(tifffile.memmap(copy(tmp_path / "a.tif", "b.tif", "r"), mode="r"), planes)
    source = save(tmp_path / "a.jpg", format="MPO", save_all=True, append_images=[Image.fromarray(noisy())])
    with Image.open(source) as before, Image.open(copy(source, "b.jpg", "r")) as after:
        before.seek(1)
        after.seek(1)
        np.testing.assert_array_equal(before, after)
    assert read_record(tmp_path / "b.tif") == read_record(tmp_path / "b.jpg") == "r"
