"""An open file says how its planes are arranged."""

import numpy as np
import pytest
import tifffile
from image_files import save

from degrain.io import Series, open_image


def series_of(path):
    with open_image(path) as file:
        return list(file.series)


def test_a_photo_is_one_plane_with_no_axes(tmp_path):
    assert series_of(save(tmp_path / "a.jpg")) == series_of(save(tmp_path / "a.tif")) == [Series()]


@pytest.mark.parametrize("truncate", [False, True])
def test_an_imagej_stack(tmp_path, truncate):
    metadata = {"axes": "TZCYX", "spacing": 700, "unit": "nm"}
    options = {"imagej": True, "truncate": truncate, "resolution": (0.01, 0.005), "metadata": metadata}
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((4, 3, 2, 8, 8), np.uint8), **options)
    (series,) = series_of(tmp_path / "a.tif")
    assert (series.axes, series.shape, series.planes) == ("TZC", (4, 3, 2), list(range(24)))
    assert series.pixel_size == pytest.approx({"X": 0.1, "Y": 0.2, "Z": 0.7})


def test_each_ome_image_has_its_own_axes_scale_and_names(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        metadata = {"axes": "CTYX", "PhysicalSizeX": 0.5, "Channel": {"Name": ["DAPI", "GFP"]}}
        writer.write(np.zeros((2, 5, 8, 8), np.uint8), metadata=metadata)
        writer.write(np.zeros((2, 8, 8, 3), np.uint8), metadata={"axes": "ZYXS"})
    assert series_of(tmp_path / "a.ome.tif") == [
        Series(list(range(10)), "CT", (2, 5), {"X": 0.5}, ("DAPI", "GFP")),
        Series([10, 11], "Z", (2,)),
    ]


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (4, [Series([0, 1, 2, 3], "TC", (2, 2), {}, ("a", "b"))]),
        (3, [Series([0, 2], "I", (2,), {}, ("a",)), Series([1], "", (), {}, ("b",))]),
    ],
)
def test_a_file_with_part_of_a_stack_describes_that_part(tmp_path, count, expected):
    xml = (
        '<OME><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8" SizeX="8" '
        'SizeY="8" SizeZ="1" SizeC="2" SizeT="9"><Channel Name="a"/><Channel Name="b"/>'
        f'<TiffData IFD="0" PlaneCount="{count}"/></Pixels></Image></OME>'
    )
    planes = np.zeros((count, 8, 8), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="minisblack", description=xml, metadata=None)
    assert series_of(tmp_path / "a.tif") == expected


def test_unknown_axes_get_distinct_letters(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 1, 5, 8, 8), np.uint8))
    (series,) = series_of(tmp_path / "a.tif")
    assert (series.shape, len(set(series.axes) - set("CSTXYZ"))) == ((2, 5), 2)
