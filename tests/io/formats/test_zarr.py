"""OME-Zarr comes back as itself, with new pyramids and its labels exact."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import zarr
from image_files import convert, refusal, rms, save, scene
from microscope_files import stack
from zarr_stores import add_image, contents, describe, write_store

from degrain.batch import denoise_files
from degrain.errors import FileError
from degrain.io import open_image, read_record, write_pictures
from degrain.io.atomic import atomic_folder
from degrain.io.formats.zarr import boxes, pyramid, writer

pytestmark = pytest.mark.usefixtures("blur")
PLANES = stack(2, 2, 5)


def halved(values, axes):
    for axis in axes:
        pairs = np.array_split(values, range(2, values.shape[axis], 2), axis)
        values = np.stack([pair.mean(axis) for pair in pairs], axis)
    return values


def small_store(path, seed=0):
    return write_store(path, stack(2, seed=seed), "zyx", levels=1)


@pytest.mark.parametrize(
    ("version", "layout"),
    [(2, {"chunks": (1, 1, 1, 16, 32)}), (3, {"chunks": (1, 2, 2, 12, 32), "shards": (2, 2, 4, 24, 32)})],
)
def test_an_image_is_denoised_and_its_pyramid_rebuilt(tmp_path, version, layout):
    source = write_store(tmp_path / "a.ome.zarr", PLANES, "tczyx", version, halved="zyx", **layout)
    result = convert(source)
    assert (result.target.name, result.notes) == ("a.denoised.ome.zarr", ())
    before, after = zarr.open_group(source, mode="r"), zarr.open_group(result.target, mode="r")
    attributes = dict(after.attrs)
    assert attributes.pop("degrain")["provenance"].startswith("Denoised by degrain")
    assert attributes == dict(before.attrs)
    assert contents(result.target / "labels") == contents(source / "labels")
    assert all(after[level].metadata == before[level].metadata for level in "012")
    assert rms(after["0"][..., 1:-1, 1:-1] / 65535, scene(24, 32, 1)[1:-1, 1:-1]) < 0.025
    for larger, smaller in "01", "12":
        np.testing.assert_array_equal(after[smaller], np.rint(halved(after[larger][:], (2, 3, 4))))


@pytest.mark.parametrize("chunks", [(1, 1, 1), (2, 1, 1), (1, 2, 3), (2, 2, 5)])
@pytest.mark.parametrize("room", [1, 3, 99])
def test_every_plane_returns_to_its_place_whatever_fits_in_memory(tmp_path, monkeypatch, chunks, room):
    for module in boxes, pyramid:
        monkeypatch.setattr(module, "BOX_BYTES", room * 8 * 1024 if module is pyramid else room * 24 * 32 * 2)
    source = write_store(tmp_path / "a.zarr", PLANES, "tczyx", levels=2, chunks=(*chunks, 24, 32))
    after = zarr.open_group(convert(source, strength=0).target, mode="r")
    np.testing.assert_array_equal(after["0"], PLANES)
    np.testing.assert_array_equal(after["1"], np.rint(halved(PLANES, (3, 4))))
    files = {}
    for number, block in enumerate(writer.blocks(source, room)):
        for plane in block:
            file = tuple(np.array(np.unravel_index(plane, PLANES.shape[:3])) // chunks)
            assert files.setdefault(file, number) == number
    assert sorted(plane for block in writer.blocks(source, room) for plane in block) == list(range(20))


def test_levels_that_are_no_whole_fraction(tmp_path):
    root = add_image(zarr.open_group(source := tmp_path / "a.zarr", mode="w"), scene(24, 32, 1), "yx", 1)
    root.create_array("1", shape=(10, 13), dtype="f8")
    describe(
        root,
        multiscales=[{"axes": ["y", "x"], "type": "nearest", "datasets": [{"path": "0"}, {"path": "1"}]}],
    )
    after = zarr.open_group(convert(source, strength=0).target, mode="r")
    areas = scene(24, 32, 1).repeat(10, 0).repeat(13, 1).reshape(10, 24, 13, 32)
    np.testing.assert_allclose(after["1"][:], areas.mean((1, 3)))
    assert after.attrs["ome"]["multiscales"][0]["type"] == "local_mean"


def test_axes_scale_and_names_reach_an_ome_tiff(tmp_path):
    result = convert(write_store(tmp_path / "a.zarr", PLANES, "tczyx", levels=1), "a.ome.tif", strength=0)
    np.testing.assert_array_equal(tifffile.imread(result.target), PLANES)
    with open_image(result.target) as file:
        (series,) = file.series
    assert (series.axes, series.channel_names) == ("TCZ", ("DAPI", "GFP"))
    assert series.pixel_size == dict.fromkeys("XYZ", 0.5)
    assert "dropped the labels" in result.notes[0]


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_a_consolidated_plate_in_another_type(tmp_path, version):
    root = zarr.open_group(source := tmp_path / "plate.zarr", mode="w", zarr_format=version)
    describe(root, plate={"wells": [{"path": "A/1"}, {"path": "B/1"}]})
    fields = dict(zip(("A/1/0", "B/1/0"), stack(2, 2, dtype=np.uint8), strict=True))
    for name, planes in fields.items():
        add_image(root.create_group(name), planes, "cyx", 2)
    zarr.consolidate_metadata(source)
    with open_image(source) as file:
        pictures = (
            replace(picture, pixels=picture.pixels / np.float32(2)) for picture in map(file.read, range(4))
        )
        write_pictures(tmp_path / "b.zarr", pictures, source=source, record="made")
    after = zarr.open_group(tmp_path / "b.zarr", mode="r", use_consolidated=True)
    for name, planes in fields.items():
        np.testing.assert_array_equal(after[name]["0"], planes / 2)
        np.testing.assert_array_equal(after[name]["1"], halved(planes / 2, (1, 2)))
    assert read_record(tmp_path / "b.zarr") == "made"


def test_a_store_streams_in_parts_that_fit_in_memory(tmp_path, monkeypatch):
    planes, room = stack(60), 6 * 24 * 32 * 2
    source = write_store(tmp_path / "a.zarr", planes, "zyx", levels=2, chunks=(20, 24, 32))
    read, write, events = zarr.Array.__getitem__, zarr.Array.__setitem__, []

    def reading(array, box):
        events.append(("read", (values := read(array, box)).nbytes))
        return values

    def writing(array, box, values):
        events.append(("write", values.nbytes))
        write(array, box, values)

    monkeypatch.setattr(zarr.Array, "__getitem__", reading)
    monkeypatch.setattr(zarr.Array, "__setitem__", writing)
    for module in boxes, pyramid:
        monkeypatch.setattr(module, "BOX_BYTES", room)
    convert(source, threads=1)
    assert max(size for _, size in events) == room
    first_write = events.index(("write", room))
    assert ("read", room) in events[first_write:]


def test_a_store_is_one_picture_of_a_folder_and_is_known_again(tmp_path):
    source, target = small_store(tmp_path / "in" / "a.zarr"), tmp_path / "in" / "out" / "a.zarr"
    save(tmp_path / "in" / "b.png")

    def run(folder="out", **options):
        return list(denoise_files(tmp_path / "in", tmp_path / "in" / folder, **options))

    assert [result.status for result in run() + run()] == ["written"] * 2 + ["skipped"] * 2
    assert [result.source for result in run("other")] == [source, tmp_path / "in" / "b.png"]
    zarr.open_array(source / "0")[0] = 5
    assert "before it changed" in run()[0].error
    assert run(overwrite=True)[0].status == "written"
    assert zarr.open_array(target / "0")[0].max() == 5
    assert sorted(path.name for path in target.parent.iterdir()) == ["a.zarr", "b.png"]
    zarr.open_group(target).create_group("my own work")
    assert "never replaced" in run(overwrite=True)[0].error


def test_in_place_and_from_within(tmp_path, monkeypatch):
    source = small_store(tmp_path / "a.zarr")
    monkeypatch.chdir(source)
    assert [result.target.name for result in denoise_files(".")] == ["a.denoised.zarr"]
    monkeypatch.chdir(tmp_path)
    assert [r.status for _ in range(2) for r in denoise_files("a.zarr/", "a.zarr/", overwrite=True)] == [
        "written",
        "skipped",
    ]
    assert contents(source / "0") == contents(tmp_path / "a.denoised.zarr" / "0")


def test_nothing_else_is_ever_replaced(tmp_path):
    source, mine = small_store(tmp_path / "a.zarr"), save(tmp_path / "mine.zarr" / "photo.png")
    add_image(zarr.open_group(tmp_path / "plate.zarr").create_group("0"), stack(), "yx", 1)
    before = contents(tmp_path)
    for start, end in (
        (source, mine.parent),
        (source, source / "b.zarr"),
        (tmp_path / "plate.zarr/0", tmp_path / "plate.zarr"),
    ):
        assert [result.status for result in denoise_files(start, end, overwrite=True)] == ["failed"]
    assert contents(tmp_path) == before


def test_a_later_run_clears_a_draft_away_and_the_earlier_one_fails(tmp_path):
    with (
        pytest.raises(FileError, match="another run"),
        atomic_folder(tmp_path / "a.zarr", overwrite=True) as first,
    ):
        with atomic_folder(tmp_path / "a.zarr", overwrite=True) as second:
            (second / ".zgroup").touch()
        first.mkdir(parents=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["a.zarr", ".zgroup"]


def test_what_cannot_be_denoised_is_refused(tmp_path):
    source = small_store(tmp_path / "a.zarr")
    assert "labels" in refusal(source / "labels" / "cells")
    zarr.create_array(tmp_path / "plain.zarr", data=stack(2))
    assert "plain arrays" in refusal(tmp_path / "plain.zarr")
    shutil.copytree(source, outside := tmp_path / "b.zarr")
    describe(zarr.open_group(outside), multiscales=[{"datasets": [{"path": "../a.zarr/0"}]}])
    assert "inside" in refusal(outside)
    (source / "0/c/0/0/0").write_bytes(b"torn")
    assert "damaged" in refusal(source)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.zarr", "b.zarr", "plain.zarr"]
