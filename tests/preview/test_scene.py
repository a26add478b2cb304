"""What the server shows: the saved result, the right way up, in the right colours and range."""

from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from microscope_files import write_lif
from PIL import Image, ImageOps
from previewing import ask, choose, noisy_photo, save, shown, until, worst_difference, write_photo
from zarr_stores import write_store

from degrain.io import read_planes
from degrain.pipeline.denoiser import Denoiser
from degrain.preview.display import shrunk

CONTROLS = {"strength": 0.9, "luma": 0.35, "chroma": 1}


def saved(addresses, folder):
    return folder / save(addresses)["place"]


def on_screen(addresses, values):
    low, high = ask(addresses, "describe")["range"]
    grey = np.clip(np.nan_to_num((values.astype(float) - low) / (high - low)), 0, 1) * 255
    return np.dstack([grey.round()] * 3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_is_that_of_the_saved_file_the_right_way_up(start, tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    source = write_photo(tmp_path / "photo.png", 90, 131, exif=exif)
    addresses = start(source)
    region, crop = {"top": 7, "left": 41, "height": 50, "width": 33}, (41, 7, 74, 57)

    choose(addresses, **CONTROLS)
    before, after = (shown(addresses, layer, **region) for layer in ("before", "after"))

    result = saved(addresses, tmp_path)
    assert np.array_equal(before, ImageOps.exif_transpose(Image.open(source)).crop(crop))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(result)).crop(crop))
    assert worst_difference(after, expected) <= 1
    assert (after != expected).mean() < 0.001  # Ties may round the other way.
    assert (after != before).mean() > 0.2


def test_controls_layers_and_zoom_do_not_run_the_network_again(start, tmp_path, network_pixels):
    addresses = start(write_photo(tmp_path / "photo.png"))
    shown(addresses, "after")
    calls = len(network_pixels)

    choose(addresses, strength=0)
    assert np.array_equal(shown(addresses, "after"), shown(addresses, "before"))
    assert set(np.unique(shown(addresses, "noise"))) <= {127, 128}
    choose(addresses, strength=1, chroma=0)
    assert np.ptp(shown(addresses, "noise"), axis=2).max() <= 1
    assert shown(addresses, "after", step=4).shape == (24, 32, 3)
    assert len(network_pixels) == calls > 0


def test_only_the_region_that_is_asked_for_is_denoised(start, tmp_path, network_pixels):
    addresses = start(write_photo(tmp_path / "photo.jpg", 1500, 2000))
    shown(addresses, "after", top=700, left=900, height=60, width=60)
    assert 0 < sum(network_pixels) < 1500 * 2000 / 10


def test_the_noise_layer_is_what_was_taken_away(start, tmp_path):
    addresses = start(write_photo(tmp_path / "photo.png"))
    choose(addresses, **CONTROLS)
    before, after, noise = (shown(addresses, layer) for layer in ("before", "after", "noise"))
    gain = ask(addresses, "measure")["gain"]
    assert worst_difference(before, after) > 10
    expected = np.clip(127.5 + gain * (before.astype(float) - after), 0, 255)
    unclipped = (after > 0) & (after < 255)
    assert worst_difference(noise[unclipped], expected[unclipped]) <= gain / 2 + 0.51


def test_the_noise_found_is_in_the_units_of_the_file(start, tmp_path):
    tifffile.imwrite(tmp_path / "deep.tif", noisy_photo(128, 128) * np.uint16(257))
    assert ask(start(tmp_path / "deep.tif"), "measure")["noise"] == pytest.approx(15 * 257, rel=0.3)
    assert ask(start(tmp_path / "deep.tif", sigma=900), "measure")["noise"] == 900


@pytest.mark.parametrize(
    ("dtype", "offset", "gain", "needs_stretch"),
    [
        ("uint8", 0, 0.1, False),
        ("uint16", 0, 257, False),
        ("uint16", 100, 16, True),
        ("int16", -3000, 10, True),
        ("int32", 2**30, 1, True),
        ("float32", 0, 1 / 255, False),
        ("float32", -5e4, 1e3, True),
        ("float64", 1, 1e-10, True),
    ],
)
def test_any_values_get_a_sensible_range(start, tmp_path, dtype, offset, gain, needs_stretch):
    values = (noisy_photo()[..., 1] * float(gain) + offset).astype(dtype)
    if values.dtype.kind == "f":
        values[5, 5:7] = np.nan, np.inf
    tifffile.imwrite(tmp_path / "data.tif", values)
    addresses = start(tmp_path / "data.tif")

    assert ask(addresses, "describe")["stretched"] is needs_stretch
    before = shown(addresses, "before")
    assert worst_difference(before, on_screen(addresses, values)) <= 1
    assert before.std() > (4 if dtype == "uint8" else 40)
    result = tifffile.imread(saved(addresses, tmp_path))
    assert worst_difference(shown(addresses, "after"), on_screen(addresses, result)) <= 1


@pytest.mark.parametrize("layout", ["imagej", "time", "time inside depth", "bands"])
def test_each_plane_of_a_stack_is_that_of_the_saved_one(start, tmp_path, layout):
    planes = np.stack([noisy_photo(40, 48, seed)[..., 0] * (1 + seed % 5) ** 0.5 for seed in range(12)])
    stack = np.stack([planes * 2 + 100, planes[:, ::-1] * 11], axis=1).astype(np.uint16)
    if layout == "imagej":
        tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
        position = {"C": 1, "Z": 7}
    elif layout.startswith("time"):
        letters = "TZCYX" if layout == "time" else "ZTCYX"
        tifffile.imwrite(
            tmp_path / "stack.tif", stack.reshape(4, 3, 2, 40, 48), ome=True, metadata={"axes": letters}
        )
        position = {"C": 1, letters[0]: 2, letters[1]: 1}
    else:
        tifffile.imwrite(tmp_path / "stack.tif", stack, photometric="minisblack", planarconfig="separate")
        position = {"band": 1, "Q": 7}
    addresses = start(tmp_path / "stack.tif")
    choose(addresses, position=position)

    assert {axis["key"]: axis["at"] for axis in ask(addresses, "describe")["axes"]} == position
    result = tifffile.imread(saved(addresses, tmp_path)).reshape(stack.shape)
    for layer, values in (("before", stack), ("after", result)):
        expected = on_screen(addresses, values[7, 1])
        assert worst_difference(shown(addresses, layer), expected) <= 1


@pytest.mark.parametrize("planes_in_memory", [1, 10, 99])
def test_a_channel_is_measured_on_the_planes_that_fit(start, tmp_path, monkeypatch, planes_in_memory):
    stack = np.arange(24 * 16, dtype=np.uint16).reshape(12, 2, 4, 4)
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    monkeypatch.setattr("degrain.pipeline.stacks.DECODED_MEMORY", planes_in_memory * stack[0, 0].nbytes)
    sampled, prepare = [], Denoiser.prepare

    def noting(self, planes, **options):
        sampled.append([plane[0, 0] for plane in planes])
        return prepare(self, planes, **options)

    monkeypatch.setattr(Denoiser, "prepare", noting)
    addresses = start(tmp_path / "stack.tif")
    for channel in (0, 1):
        choose(addresses, position={"C": channel})
        ask(addresses, "measure")
    assert [len(planes) for planes in sampled] == [{1: 3, 10: 5, 99: 9}[planes_in_memory]] * 2


def test_deep_linear_colours_keep_their_shadows(start, tmp_path):
    ramp = np.arange(64, dtype=np.uint16)[None, :, None].repeat(8, 0).repeat(3, 2) * 3
    primaries = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
    linear = imagecodecs.cms_profile("rgb", whitepoint=(0.3127, 0.329), primaries=primaries, gamma=1.0)
    tifffile.imwrite(tmp_path / "linear.tif", ramp, photometric="rgb", iccprofile=linear)
    assert (
        worst_difference(shown(start(tmp_path / "linear.tif"), "before"), ramp / 65535 * 12.92 * 255) <= 1.5
    )


def test_cmyk_alpha_and_white_zero_look_as_they_should(start, tmp_path):
    cyan = np.random.default_rng(0).integers(0, 12, (20, 20, 4), np.uint8) + np.uint8([243, 0, 0, 0])
    Image.frombytes("CMYK", (20, 20), cyan.tobytes()).save(tmp_path / "0.tif")
    rgba = np.dstack([noisy_photo(), noisy_photo(seed=1)[..., 0]])
    Image.fromarray(rgba).save(tmp_path / "1.png")
    tifffile.imwrite(tmp_path / "2.tif", rgba[..., 0], photometric="miniswhite")
    addresses = start(tmp_path)

    red, green, blue = shown(addresses, "after")[0, 0]
    assert red < 60 < 140 < green < blue
    noise = shown(addresses, "noise")
    assert noise.shape == (20, 20, 3)
    assert noise.std() > 5
    choose(addresses, file=1)
    assert np.array_equal(shown(addresses, "before"), rgba)
    assert np.array_equal(shown(addresses, "after")[..., 3], rgba[..., 3])
    choose(addresses, file=2)
    assert np.array_equal(shown(addresses, "before")[..., 0], 255 - rgba[..., 0])


def test_a_file_that_changes_is_read_again(start, tmp_path):
    addresses = start(write_photo(tmp_path / "photo.png"))
    assert ask(addresses, "describe")["width"] == 128
    write_photo(tmp_path / "photo.png", 1, 1)
    assert shown(addresses, "after").shape == (1, 1, 3)
    (tmp_path / "photo.png").unlink()
    assert "photo.png: No such file" in ask(addresses, "describe")["error"]
    assert "No such file" in ask(addresses, "state")["refusals"]["0"]
    write_photo(tmp_path / "photo.png")
    assert ask(addresses, "describe")["width"] == 128
    assert ask(addresses, "state")["refusals"] == {}


def test_a_turned_picture_shrinks_the_same_however_it_is_cut(start, tmp_path):
    exif = Image.Exif()
    exif[274] = 3
    addresses = start(write_photo(tmp_path / "photo.png", 30, 43, exif=exif))
    halves = [shown(addresses, "before", left=x, width=width, step=4) for x, width in ((0, 20), (20, 23))]
    assert np.array_equal(np.hstack(halves), shown(addresses, "before", step=4))


def test_pages_positions_and_scenes_are_not_called_channels(start, tmp_path):
    planes = np.zeros((3, 2, 8, 8), np.uint8)
    with tifffile.TiffWriter(tmp_path / "0.tif") as pages:
        for side in (8, 9, 10):
            pages.write(np.zeros((side, side), np.uint8), metadata=None)
    with tifffile.TiffWriter(tmp_path / "1.tif", ome=True) as positions:
        for position in planes:
            positions.write(position, metadata={"axes": "TYX"})
    tifffile.imwrite(tmp_path / "2.tif", planes, metadata={"axes": "EAYX"})
    write_lif(tmp_path / "3.lif", dict.fromkeys(("control", "treated"), ("ZYX", planes[0])), {})
    addresses = start(tmp_path)
    for file, axes in enumerate([{"Page": 3}, {"Position": 3, "Time": 2}, {"Wavelength": 3, "Angle": 2}]):
        choose(addresses, file=file)
        assert {axis["name"]: axis["length"] for axis in ask(addresses, "describe")["axes"]} == axes
    choose(addresses, file=3, position={"series": 1})
    scenes, _ = ask(addresses, "describe")["axes"]
    assert (scenes["name"], scenes["label"]) == ("Scene", "treated")


@pytest.mark.parametrize(("dtype", "stored"), [("", "float32"), ("uint16", "uint16")])
def test_few_photons_are_shown_in_the_type_that_they_are_saved_in(start, tmp_path, dtype, stored):
    counts = np.random.default_rng(0).poisson(noisy_photo()[..., 1] / 100).astype(np.uint16)
    tifffile.imwrite(tmp_path / "dim.tif", counts)
    addresses = start(tmp_path / "dim.tif")
    choose(addresses, dtype=dtype)
    result = tifffile.imread(saved(addresses, tmp_path))
    assert result.dtype == stored
    assert worst_difference(shown(addresses, "after"), on_screen(addresses, result)) <= 1


@pytest.mark.parametrize("counts", [1, 300])
def test_neighbours_and_a_high_strength_show_as_they_are_saved(start, tmp_path, counts):
    light = np.stack([noisy_photo(80, 96)[..., 1] / 255 * counts] * 4)
    stack = np.random.default_rng(0).poisson(light).astype(np.uint16)
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "TYX"})
    addresses, views = start(tmp_path / "stack.tif"), []
    for number, changes in enumerate([{}, {"strength": 1.5}, {"neighbours": False}]):
        choose(addresses, position={"T": 1}, folder=str(number), **changes)
        views.append(shown(addresses, "after", width=30, height=30))
        result = tifffile.imread(saved(addresses, tmp_path))
        assert worst_difference(views[-1], on_screen(addresses, result[1, :30, :30])) <= 1
    assert min(map(worst_difference, views, views[1:])) > 2


def test_a_zarr_store_is_one_picture_and_no_folder_for_outputs(start, tmp_path):
    stack = np.stack([noisy_photo(40, 48, seed)[..., 0] * np.uint16(9) for seed in range(2)])
    addresses = start(write_store(tmp_path / "cells.zarr", stack, "cyx", levels=1))
    assert "part of a Zarr store" in choose(addresses, folder="cells.zarr/0")["next"]["error"]
    choose(addresses, folder="", position={"C": 1})
    assert [axis["label"] for axis in ask(addresses, "describe")["axes"]] == ["GFP"]
    _, result = read_planes(saved(addresses, tmp_path))
    assert worst_difference(shown(addresses, "after"), on_screen(addresses, result)) <= 1


def test_work_for_a_file_that_was_left_is_abandoned(start, tmp_path, slow_model):
    write_photo(tmp_path / "1.png", 180, 200)
    write_photo(tmp_path / "2.png")
    addresses = start(tmp_path)
    choose(addresses, model=1)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ask, addresses, "after", width=200, height=180)
        until(lambda: slow_model.waiting)
        choose(addresses, file=1)
        assert np.array_equal(shown(addresses, "before"), noisy_photo())
        slow_model.open()
    assert "something else is chosen" in answer.result()["error"]
    assert slow_model.passed == 1


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=3, max_side=9)), st.integers(1, 11))
def test_shrinking_gives_the_mean_of_each_square(values, step):
    rows, columns = (range(0, side, step) for side in values.shape[:2])
    expected = [[values[y : y + step, x : x + step].mean(axis=(0, 1)) for x in columns] for y in rows]
    np.testing.assert_allclose(shrunk(values, step), expected, rtol=1e-5)
