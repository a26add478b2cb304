"""CZI, LIF, ND2 and LSM come back as OME-TIFF, with every scene and what is known of it."""

import struct
import sys
import zlib
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from image_files import convert, noisy, refusal, rms, scene
from microscope_files import stack, write_czi, write_lif, write_lsm, write_nd2

from degrain.batch import denoise_files
from degrain.io import open_image, read_image

pytestmark = pytest.mark.usefixtures("blur")
ZEN = """<Scaling><Items><Distance Id="X"><Value>2E-07</Value></Distance>
<Distance Id="Y"><Value>2E-07</Value></Distance><Distance Id="Z"><Value>1.5E-06</Value></Distance></Items>
</Scaling><Information><Image><Dimensions><Channels>
<Channel Name="DAPI &lt;{0}&gt; µ"><Color>#FF0000FF</Color></Channel>
<Channel Name="GFP"><Color>#FF00FF00</Color></Channel></Channels>
<T><Positions><Interval><Increment>4</Increment></Interval></Positions></T>
<S><Scenes><Scene Index="0" Name="A1"/><Scene Index="1" Name="B2"/></Scenes></S>
</Dimensions></Image></Information>"""
TIMES = (1, {"uiCount": 2, "dStart": 0.0, "dPeriod": 4000.0, "dDuration": 0.0})
POINTS = (2, {"Points": {"a": {"dPosX": 10.0, "dPosName": "A1"}, "b": {"dPosX": 30.0, "dPosName": "B2"}}})
DEPTHS = (4, {"uiCount": 3, "dZStep": 1.5})
PLANES = stack(2, 2, 3, 2)
"""Scenes, times, depths and channels."""


def images_of(path):
    """Each image's OME description, axes and pixels."""
    with tifffile.TiffFile(path) as tiff:
        described = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image")
        return [
            (image, series.axes, series.asarray())
            for image, series in zip(described, tiff.series, strict=True)
        ]


def values(image, element, attribute):
    return [found.get(attribute) for found in image.iterfind(f".//{{*}}{element}")]


def steps(image):
    names = ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")
    return [float(value) for name in names for value in values(image, "Pixels", name) if value]


def copied(source):
    return images_of(convert(source, strength=0).target)


def czi(path, **options):
    blocks = [(PLANES[at], dict(zip("STZC", at, strict=True))) for at in np.ndindex(PLANES.shape[:4])]
    return write_czi(path, blocks[::-1], ZEN, **options)


def lif(path):
    images = {name: ("TZCYX", planes) for name, planes in zip(("A1", "B2"), PLANES, strict=True)}
    return write_lif(path, images, {"X": 2e-7, "Y": 2e-7, "Z": 1.5e-6, "T": 4})


def nd2(path):
    frames = np.moveaxis(PLANES.swapaxes(0, 1), 3, 5).reshape(-1, 24, 32, 2)
    return write_nd2(path, frames, [TIMES, POINTS, DEPTHS], ["DAPI", "GFP"])


MAKERS = {"czi": czi, "lif": lif, "nd2": nd2, "lsm": lambda path: write_lsm(path, PLANES)}


@pytest.mark.parametrize(
    ("suffix", "size", "names", "channels"),
    [
        ("czi", 0.2, ["A1", "B2"], ["DAPI <{0}> µ", "GFP"]),
        ("lif", 0.2, ["A1", "B2"], ["Green", "Red"]),
        ("nd2", 0.25, ["A1", "B2"], ["DAPI", "GFP"]),
        ("lsm", 0.2, ["position 1", "position 2"], [None, None]),
    ],
)
def test_every_scene_keeps_its_planes_axes_scale_and_names(tmp_path, suffix, size, names, channels):
    source = MAKERS[suffix](tmp_path / f"a.{suffix}")
    images = copied(source)
    assert [image.get("Name") for image, _, _ in images] == names
    for (image, axes, planes), expected in zip(images, PLANES, strict=True):
        np.testing.assert_array_equal(planes.transpose([axes.index(axis) for axis in "TZCYX"]), expected)
        assert steps(image) == pytest.approx((size, size, 1.5, 4))
        assert values(image, "Channel", "Name") == channels
        assert image.findtext("{*}Description").startswith("Denoised by degrain")
    with open_image(source) as file:
        assert file.series[1].pixel_size == pytest.approx({"X": size, "Y": size, "Z": 1.5})


def test_a_folder_is_denoised_once(tmp_path):
    for suffix, make in MAKERS.items():
        make(tmp_path / f"{suffix}.{suffix}")
    results = list(denoise_files(tmp_path))
    assert [result.target.name for result in results] == [
        f"{name}.denoised.ome.tif" for name in sorted(MAKERS)
    ]
    for result in results:
        for _, _, planes in images_of(result.target):
            inside = np.s_[..., 1:-1, 1:-1]
            assert rms(planes[inside] / 65535, scene(24, 32, 1)[inside]) < 0.025
        assert str(tmp_path).encode() not in result.target.read_bytes()
    assert [result.status for result in denoise_files(tmp_path)] == ["skipped"] * 4


@pytest.mark.parametrize("suffix", MAKERS)
def test_a_file_that_is_cut_short_is_refused(tmp_path, suffix):
    source = MAKERS[suffix](tmp_path / f"a.{suffix}")
    data = source.read_bytes()
    for share in 0.3, 0.6, 0.9:
        source.write_bytes(data[: int(share * len(data))])
        assert "short" in refusal(source)


@pytest.mark.parametrize(
    ("suffix", "library"),
    {
        "czi": "czifile",
        "lif": "liffile",
        "nd2": "nd2",
        "fits": "astropy",
        "mrc": "mrcfile",
        "zarr": "zarr",
    }.items(),
)
def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch, suffix, library):
    for name in list(sys.modules):
        if name.startswith(f"degrain.io.formats.{suffix}"):
            monkeypatch.delitem(sys.modules, name)
        elif name.partition(".")[0] == library:
            monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setitem(sys.modules, library, None)
    source = tmp_path / f"a.{suffix}"
    source.mkdir() if suffix == "zarr" else source.write_bytes(b"data")
    assert "'science' extra" in refusal(source)


@pytest.mark.parametrize("compression", [0, 2, 5, 6])
@pytest.mark.parametrize("samples", [1, 3])
def test_a_czi_blocks_compression_and_colours(tmp_path, compression, samples):
    pixels = noisy(samples=samples, dtype=np.uint16)
    np.testing.assert_array_equal(
        read_image(write_czi(tmp_path / "a.czi", [(pixels, {})], "", compression)), pixels
    )


@pytest.mark.parametrize("numbered", [True, False])
def test_a_czi_mosaic_gives_its_tiles_with_their_places_and_no_pyramid(tmp_path, numbered):
    tiles = stack(3, 2)
    blocks = [
        (tiles[m, c], {"C": c, "X": 30 * m} | ({"M": m} if numbered else {})) for m, c in np.ndindex(3, 2)
    ]
    images = copied(write_czi(tmp_path / "a.czi", [*blocks, (tiles[0, 0], {"C": 0, "shrunk": 3})], ZEN))
    np.testing.assert_array_equal([planes for _, _, planes in images], tiles)
    assert [float(values(image, "Plane", "PositionX")[1]) for image, _, _ in images] == pytest.approx(
        [0, 6, 12]
    )
    assert values(images[0][0], "Channel", "Color") == [str(0x0000FFFF), str(0x00FF00FF)]


def test_a_czi_with_unlike_channels_and_a_missing_plane(tmp_path):
    grey, colour = stack(2, 2), noisy(24, 32)
    blocks = [(grey[t, z], {"T": t, "Z": z, "C": 0}) for t, z in [(0, 0), (0, 1), (1, 0)]]
    result = convert(
        write_czi(tmp_path / "a.czi", [*blocks, (colour, {"T": 0, "Z": 0, "C": 1})], ZEN), strength=0
    )
    grey[1, 1] = 0
    found = {values(image, "Channel", "Name")[0]: planes for image, _, planes in images_of(result.target)}
    np.testing.assert_array_equal(found["DAPI <{0}> µ"], grey)
    np.testing.assert_array_equal(found["GFP"], colour)
    assert "never acquired" in result.notes[0]


def test_one_part_of_a_split_czi_is_refused(tmp_path):
    assert "split" in refusal(czi(tmp_path / "a.czi", part=1))


def test_a_single_plane_can_become_a_photo(tmp_path):
    result = convert(write_czi(tmp_path / "a.czi", [(noisy(), {})]), "b.png", strength=0)
    np.testing.assert_array_equal(read_image(result.target), noisy())
    assert "cannot hold" in refusal(source := czi(tmp_path / "b.czi"), tmp_path / "c.png")
    assert "only FITS comes back as FITS" in refusal(source, tmp_path / "c.fits")


def test_lif_tiles_colour_spectra_and_interleaved_lines(tmp_path):
    planes, colour = stack(3, 2), noisy(24, 32)
    images = {
        "tiles": ("MCYX", planes),
        "photo": ("YXS", colour[..., ::-1].copy()),
        "spectrum": ("λYX", planes[:, 0].copy()),
        "lines": ("YCX", planes[0].swapaxes(0, 1).copy()),
        "curve": ("T", planes[0, 0, 0].copy()),
    }
    tiles = "".join(f'<Tile PosX="{1e-5 * n}" PosY="0"/>' for n in range(3))
    source = write_lif(
        tmp_path / "a.lif", images, {}, f'<Attachment Name="TileScanInfo">{tiles}</Attachment>'
    )
    result = convert(source, strength=0)
    found = images_of(result.target)
    assert [axes for _, axes, _ in found] == ["CYX"] * 3 + ["YXS", "CYX", "CYX"]
    for (_, _, pixels), expected in zip(found, [*planes, colour, planes[:, 0], planes[0]], strict=True):
        np.testing.assert_array_equal(pixels, expected)
    assert (found[2][0].get("Name"), float(values(found[2][0], "Plane", "PositionX")[0])) == (
        "tiles, tile 3",
        pytest.approx(20),
    )
    assert "dropped curve, which holds no picture" in result.notes


def test_an_xz_scan_keeps_its_true_steps_and_says_so(tmp_path):
    source = write_lif(tmp_path / "a.lif", {"cut": ("YZX", stack(3))}, {"X": 1e-7, "Y": 2e-7, "Z": 3e-7})
    ((image, axes, _),) = copied(source)
    assert (axes, steps(image)) == ("ZYX", pytest.approx([0.1, 0.3, 0.2]))
    assert "its Y axis is the microscope's Z" in image.findtext("{*}Description")


def test_an_nd2s_colours_are_stored_blue_first(tmp_path):
    source = write_nd2(tmp_path / "a.nd2", [noisy()[..., ::-1]], [], ["bright"])
    np.testing.assert_array_equal(read_image(source), noisy())


def test_an_nd2s_binary_layers_stay_exact(tmp_path):
    runs = struct.pack("<7I", 3, 32, 24, 1, 0, 0, 0) + struct.pack("<9I", 7, 0, 0, 0, 0, 0, 1, 0, 0)
    runs += struct.pack("<4I", 5, 1, 3, 4)
    chunks = {
        "CustomDataVar|BinaryMetadata_v1": {
            "BinaryMetadata_v1": {"a": {"FileTag": "cells", "Name": "Cells"}}
        },
        "CustomDataSeq|cells|1": bytes(4) + zlib.compress(runs),
    }
    source = write_nd2(tmp_path / "a.nd2", stack(3)[..., None], [DEPTHS], ["GFP"], chunks)
    _, (image, axes, masks) = images_of(convert(source).target)
    expected = np.zeros((3, 24, 32))
    expected[1, 5, 3:7] = 7
    assert (image.get("Name"), axes) == ("Cells", "ZYX")
    np.testing.assert_array_equal(masks, expected)


def test_an_nd2_that_was_stopped_early_says_so(tmp_path):
    result = convert(write_nd2(tmp_path / "a.nd2", stack(2)[..., None], [DEPTHS], ["GFP"]))
    assert "never acquired" in result.notes[0]
    assert [plane.any() for plane in tifffile.imread(result.target)] == [True, True, False]
