"""Every picture of a TIFF is found, wherever its directory hangs."""

import struct
from itertools import pairwise

import numpy as np
import pytest
import tifffile
from image_files import convert, noisy, refusal
from PIL import Image

from degrain.io import read_image, read_planes

pytestmark = pytest.mark.usefixtures("blur")
PLANES = np.stack([noisy(samples=1, dtype=np.uint16, seed=seed) for seed in range(6)])


def pages_of(path):
    with tifffile.TiffFile(path) as tiff:
        return [page.asarray() for page in tiff.pages]


@pytest.mark.parametrize("shaped", [True, False])
@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("step", [4, 7])
def test_the_picture_below_a_thumbnail(tmp_path, shaped, marked, step):
    source, picture, thumbnail = tmp_path / "a.tif", noisy(dtype=np.uint16), noisy()[::step, ::step]
    with tifffile.TiffWriter(source, shaped=shaped) as writer:
        tags = [(274, 3, 1, 6), (315, 2, 0, "Ada")]
        writer.write(thumbnail, subifds=1, subfiletype=int(marked), extratags=tags)
        writer.write(picture)
    np.testing.assert_array_equal(read_image(source), picture)
    assert convert(source, source.name, overwrite=True, strength=0).notes == ()
    np.testing.assert_array_equal(tifffile.imread(source), picture)
    with tifffile.TiffFile(source) as tiff:
        assert [tiff.pages[0].tags[code].value for code in (274, 315)] == [6, "Ada"]
        np.testing.assert_array_equal(tiff.pages[0].pages[0].asarray(), thumbnail)


@pytest.mark.parametrize("shaped", [True, False])
@pytest.mark.parametrize("first", ["plane", "thumbnail"])
@pytest.mark.parametrize("chained", [False, True])
def test_a_stack_below_one_page(tmp_path, shaped, first, chained):
    pages = [PLANES[0, ::4, ::4]] * (first == "thumbnail") + list(PLANES)
    with tifffile.TiffWriter(source := tmp_path / "a.tif", shaped=shaped) as writer:
        for number, page in enumerate(pages):
            writer.write(page, subifds=None if number else len(pages) - 1)
    if chained:
        with tifffile.TiffFile(source, mode="r+") as tiff:
            below, file = tiff.pages[0].subifds, tiff.filehandle
            for offset, following in pairwise(below):
                file.seek(offset)
                file.seek(offset + 2 + 12 * int.from_bytes(file.read(2), "little"))
                file.write(following.to_bytes(4, "little"))
            tiff.pages[0].tags[330].overwrite(below[:1])
    np.testing.assert_array_equal(pages_of(convert(source, strength=0).target), PLANES)


@pytest.mark.parametrize("shaped", [True, False])
def test_a_stack_below_a_stack(tmp_path, shaped):
    with tifffile.TiffWriter(source := tmp_path / "a.tif", shaped=shaped) as writer:
        writer.write(PLANES, subifds=1)
        writer.write(PLANES[::-1])
    np.testing.assert_array_equal(pages_of(convert(source, strength=0).target), [*PLANES, *PLANES[::-1]])


def test_a_stacks_pyramid_is_no_further_planes(tmp_path):
    with tifffile.TiffWriter(source := tmp_path / "a.ome.tif") as writer:
        writer.write(PLANES, subifds=2, metadata={"axes": "ZYX"})
        for step in 2, 4:
            writer.write(PLANES[:, ::step, ::step], subfiletype=1)
    np.testing.assert_array_equal(tifffile.imread(convert(source, strength=0).target), PLANES)


def test_a_picture_below_that_is_cut_off_is_missed(tmp_path):
    with tifffile.TiffWriter(source := tmp_path / "a.tif") as writer:
        writer.write(PLANES[0, ::4, ::4], subifds=1)
        writer.write(PLANES[0])
    with tifffile.TiffFile(source) as tiff:
        (end,) = tiff.pages[0].subifds
    source.write_bytes(source.read_bytes()[:end])
    assert "cut short" in refusal(source)


def test_a_classic_scanimage_stack(tmp_path):
    with tifffile.TiffWriter(source := tmp_path / "a.tif", shaped=False) as writer:
        for plane in [*PLANES, *PLANES]:
            writer.write(plane, description="state.configPath='C:'\rstate.acq.numberOfFrames=12")
    target = convert(source, strength=0).target
    np.testing.assert_array_equal(list(read_planes(target)), [*PLANES, *PLANES])
    assert Image.open(target).tag_v2[270].startswith("state.configPath")


def test_a_metamorph_stack_has_one_page_for_all_its_planes(tmp_path):
    source = tmp_path / "a.stk"
    steps = (1, 2, 2451545, 0, 2451545, 0) * len(PLANES)
    tags = [(33628, 4, 2, (0, 0)), (33629, 5, len(steps) // 2, steps)]
    tifffile.imwrite(source, PLANES[0], extratags=tags, metadata=None)
    entry = struct.pack("<HHI", 33629, 5, len(steps) // 2)
    source.write_bytes(
        source.read_bytes().replace(entry, entry[:4] + struct.pack("<I", 6)) + PLANES[1:].tobytes()
    )
    np.testing.assert_array_equal(pages_of(convert(source, strength=0).target), PLANES)
