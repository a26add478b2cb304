"""Nothing is written over its source unless all of it is in the result."""

from pathlib import Path

import numpy as np
import pillow_heif
import psutil
import pytest
import tifffile
from image_files import convert, noisy, refusal, rms, save, shown
from PIL import Image

pillow_heif.register_heif_opener()
pytestmark = pytest.mark.usefixtures("blur")
VIDEO = b"\0\0\0\x10ftypmp42\0\0\0\0" + bytes(range(256)) * 4


def with_second_picture(path, **options):
    return save(path, save_all=True, append_images=[Image.fromarray(noisy(seed=1))], **options)


def with_video(path):
    path.write_bytes(save(path).read_bytes() + (len(VIDEO) + 8).to_bytes(4) + b"mpvd" + VIDEO)


def with_depth_map(path):
    data = save(path, noisy(samples=4)).read_bytes()
    path.write_bytes(data.replace(b"auxid:1", b"auxid:2").replace(b"auxiliary:alpha", b"auxiliary:depth"))


def with_pyramid(path):
    with tifffile.TiffWriter(path) as writer:
        writer.write(noisy(), subifds=1)
        writer.write(noisy()[::2, ::2])


def with_layers(path):
    tifffile.imwrite(path, noisy(), extratags=[(37724, 7, 6, b"layers")])


@pytest.mark.parametrize(
    ("name", "make", "lost"),
    [
        ("a.heic", with_second_picture, "every picture but the main one"),
        ("a.avif", with_second_picture, "every picture but the main one"),
        ("a.heic", with_video, "the motion photo's video"),
        ("a.png", with_video, "the data after the picture"),
        ("a.webp", with_video, "the data after the picture"),
        ("a.heic", with_depth_map, "the depth map or mattes"),
        ("a.avif", with_depth_map, "the depth map or mattes"),
        ("a.tif", with_pyramid, "the pyramid of smaller copies"),
        ("a.tif", with_layers, "the Photoshop layers"),
    ],
)
def test_what_would_be_dropped_keeps_the_source_from_being_replaced(tmp_path, name, make, lost):
    make(source := tmp_path / name)
    assert lost in refusal(source, source, overwrite=True)
    assert convert(source).notes == (f"dropped {lost}",)


def test_a_wrong_suffix_does_not_cost_the_second_picture(tmp_path):
    source = with_second_picture(tmp_path / "a.png", format="MPO")
    assert "second frame" in refusal(source, source, overwrite=True)


@pytest.mark.parametrize("suffix", ["mpo", "png", "webp", "tif"])
def test_a_file_whose_pictures_are_all_kept_is_replaced(tmp_path, suffix):
    source = with_second_picture(tmp_path / f"a.{suffix}")
    before = shown(source)
    convert(source, source.name, overwrite=True)
    assert Image.open(source).n_frames == 2
    assert 1 < rms(shown(source), before) < 20


@pytest.mark.parametrize("options", [{}, {"thumbnails": [16]}, {"tile_size": 64}])
@pytest.mark.parametrize("samples", [3, 4])
def test_tiles_alpha_and_thumbnails_are_no_further_pictures(tmp_path, options, samples):
    source = save(tmp_path / "a.heic", noisy(128, 128, samples), **options)
    assert convert(source, source.name, overwrite=True).notes == ()


def test_the_source_is_closed_before_it_is_replaced(tmp_path, monkeypatch):
    source, rename, held = tmp_path / "a.tif", Path.replace, []
    tifffile.imwrite(source, np.stack([noisy(samples=1)] * 5))

    def replace(draft, target):
        held.append([file.path for file in psutil.Process().open_files() if file.path == str(source)])
        return rename(draft, target)

    monkeypatch.setattr(Path, "replace", replace)
    convert(source, source.name, overwrite=True)
    assert held == [[]]
