"""The plugin as a user meets it: in a real window, through its controls."""

import threading

import dask.array as da
import numpy as np
import pytest
import zarr
from skimage import data

import degrain

WHOLE, PART = "Previewing this plane.", "Previewing a part of this plane."


def noisy(*outer, side=64):
    clean = data.camera()[80 : 80 + side, 180 : 180 + side + 16] / 4
    return (100 + np.random.default_rng(0).poisson(clean, (*outer, *clean.shape))).astype(np.uint16)


def photo(alpha=False):
    pixels = data.astronaut()[80:144, 180:260] + np.random.default_rng(0).normal(0, 15, (64, 80, 3))
    opacity = [np.broadcast_to(np.arange(80) * 3, (64, 80))] if alpha else []
    return np.dstack([pixels, *opacity]).clip(0, 255).astype(np.uint8)


class Gated:
    """A lazy array that lets other threads read so many planes, and then holds them up or fails."""

    def __init__(self, array, free, error=None):
        self.array, self.free, self.error = array, free, error
        self.shape, self.dtype, self.ndim, self.size = array.shape, array.dtype, array.ndim, array.size
        self.reads, self.waiting, self.opened = [], threading.Event(), threading.Event()

    def __getitem__(self, key):
        if threading.current_thread() is not threading.main_thread():
            self.reads.append(self.array[key].shape)
            if len(self.reads) > self.free:
                if self.error:
                    raise self.error
                self.waiting.set()
                assert self.opened.wait(120)
        return self.array[key]


def is_idle():
    return not any(thread.name.startswith("degrain-napari") for thread in threading.enumerate())


def names(viewer):
    return [layer.name for layer in viewer.layers]


def shown(layer):
    """What napari has handed to the canvas."""
    return np.array(layer._slice.image.raw)


def canvas(viewer):
    return viewer.screenshot(flash=False)[..., :3].astype(int)


@pytest.fixture
def settle(panel, wait):
    def settle(hint=WHOLE):
        panel.hint.clear()
        wait(lambda: panel.hint.text() and "\N{HORIZONTAL ELLIPSIS}" not in panel.hint.text())
        assert hint in panel.hint.text()

    return settle


@pytest.fixture
def finish(viewer, panel, wait):
    def finish(start=True):
        if start:
            panel.button.setEnabled(True)
            panel.button.click()
        wait(lambda: panel.button.text() == "Denoise")
        return viewer.layers[panel.outcome.text().removeprefix("Added ").removesuffix(".")]

    return finish


@pytest.fixture
def held_run(viewer, panel, wait):
    """A run that is held up partway through a stack."""
    panel.preview.setChecked(False)
    source = viewer.add_image(Gated(noisy(30, side=32), 15), name="cells", scale=(2, 1, 1))
    wait(panel.button.isEnabled)
    panel.button.click()
    wait(lambda: source.data.waiting.is_set() and panel.progress.value() > 0)
    gate = source.data.opened
    yield source
    gate.set()


def test_the_result_has_the_place_and_the_colours_of_its_source(viewer, panel, settle, finish):
    pixels = noisy(4, 2)
    affine = np.eye(5)
    affine[2, 3], affine[0, 4] = 0.3, 5
    source = viewer.add_image(
        pixels.copy(),
        name="cells",
        axis_labels=("z", "c", "y", "x"),
        units=("um", "pixel", "um", "um"),
        scale=(2, 1, 0.3, 0.3),
        translate=(-4, 0, 10, 20),
        rotate=20,
        affine=affine,
        colormap="magenta",
        contrast_limits=(95, 170),
        gamma=0.8,
        blending="additive",
        metadata={"objective": "63x"},
    )
    before = canvas(viewer)
    settle()
    previewed = canvas(viewer)
    result = finish()

    assert names(viewer) == ["cells", "cells denoised"]
    np.testing.assert_array_equal(source.data, pixels)
    np.testing.assert_array_equal(result.data, degrain.denoise(pixels, axes="ZCYX", dtype="float32"))
    for name in ("axis_labels", "units", "colormap", "contrast_limits", "gamma", "blending"):
        assert getattr(result, name) == getattr(source, name)
    np.testing.assert_allclose(result.data_to_world((1, 1, 2, 3)), source.data_to_world((1, 1, 2, 3)))
    assert result.metadata["objective"] == "63x"
    assert "degrain" not in source.metadata
    after = canvas(viewer)
    np.testing.assert_array_equal(after, previewed)
    assert after.mean() == pytest.approx(before.mean(), rel=0.05)
    assert np.abs(np.diff(after, axis=1)).mean() < 0.6 * np.abs(np.diff(before, axis=1)).mean()


@pytest.mark.parametrize(
    ("make", "order", "axes"),
    [
        (lambda: noisy().astype(np.float32), (1, 0), "YX"),
        (photo, None, "YXS"),
        (lambda: np.stack([photo(alpha=True)] * 7), None, "ZYXS"),
        (lambda: da.from_array(noisy(3, 2, 3, side=32), chunks=(1, 1, 1, -1, -1)), None, "TCZYX"),
        (lambda: zarr.array(noisy(7).transpose(1, 2, 0), chunks=(32, 32, 1)), (2, 0, 1), "YXZ"),
    ],
    ids=["transposed", "rgb", "rgba-stack", "dask-5d", "zarr-rolled"],
)
def test_the_preview_equals_the_result(viewer, panel, settle, finish, make, order, axes):
    source = viewer.add_image(make(), name="cells")
    if order:
        viewer.dims.order = order
    settle()
    assert panel.axes.text() == axes.removesuffix("S")
    panel.strength.setValue(0.7)
    if source.ndim > 2:
        viewer.dims.set_current_step(viewer.dims.order[0], 2)
    settle()
    previewed = shown(viewer.layers["cells preview"])
    result = finish()
    np.testing.assert_array_equal(previewed, shown(result))
    np.testing.assert_array_equal(
        result.data, degrain.denoise(source.data, axes=axes, strength=0.7, dtype=result.dtype)
    )
    assert result.dtype == (np.uint8 if source.rgb else np.float32)


def test_each_control_reaches_the_preview_and_the_result(viewer, panel, settle, finish):
    source = viewer.add_image(Gated(noisy(7, side=48), 1000), name="cells")
    viewer.dims.set_current_step(0, 3)
    settle()
    options = {"axes": "ZYX", "dtype": "float32"}
    for change, value, option in [
        (panel.neighbours.setChecked, False, {"neighbours": False}),
        (panel.strength.setValue, 1.5, {"strength": 1.5}),
        (panel.floats.setChecked, False, {"dtype": "uint16"}),
    ]:
        before, options = shown(viewer.layers["cells preview"]), options | option
        change(value)
        settle()
        after = shown(viewer.layers["cells preview"])
        assert (after != before).any()
        np.testing.assert_array_equal(after, degrain.denoise(source.data.array, **options)[3])
    assert len(source.data.reads) == 7
    result = finish()
    assert result.metadata["degrain"] == options
    np.testing.assert_array_equal(result.data, degrain.denoise(source.data.array, **options), strict=True)


def test_a_pyramid_comes_back_as_one_and_is_previewed_at_the_level_in_view(viewer, panel, settle, finish):
    pixels = noisy(4)
    levels = [da.from_array(pixels), da.from_array(pixels[::2, ::2, ::2])]
    viewer.add_image(levels, name="cells", axis_labels=("z", "y", "x"))
    viewer.dims.set_current_step(0, 3)
    settle()
    previewed = []
    for level in (1, 0):
        viewer.layers["cells preview"].locked_data_level = level
        settle()
        previewed.append(shown(viewer.layers["cells preview"]))
    result = finish()
    assert result.data.shapes == (levels[0].shape, levels[1].shape)
    np.testing.assert_array_equal(previewed[0], result.data[1][1])
    np.testing.assert_array_equal(previewed[1], result.data[0][3])
    assert np.diff(previewed[0].astype(int)).std() < np.diff(pixels[2, ::2, ::2].astype(int)).std()


def test_the_preview_finds_its_plane_among_layers_of_other_units_and_more_axes(viewer, panel, settle, finish):
    viewer.add_image(np.zeros((2, 9, 8, 8)), scale=(1, 500, 1, 1), units=("s", "nm", "nm", "nm"))
    viewer.add_image(noisy(7), name="cells", scale=(0.5, 1, 1), translate=(1, 0, 0), units=("um",) * 3)
    settle("Previewing")
    panel.layer.setCurrentText("cells")
    viewer.dims.set_point(1, 0)
    settle("no plane here")
    viewer.dims.set_point(1, 2500)
    settle()
    previewed = shown(viewer.layers["cells preview"])
    np.testing.assert_array_equal(previewed, finish().data[3])


def test_one_channel_among_layers_is_previewed_and_put_back(viewer, panel, settle, wait):
    green, red = viewer.add_image(noisy(2), channel_axis=0, name=["green", "red"])
    settle()
    assert names(viewer) == ["green", "red", "red preview"]
    panel.layer.setCurrentText("green")
    settle()
    assert names(viewer) == ["green", "green preview", "red"]
    assert [layer.visible for layer in viewer.layers] == [False, True, True]

    preview = viewer.layers["green preview"]
    preview.contrast_limits, green.translate = (110, 150), (5, 5)
    assert green.contrast_limits == [110, 150]
    assert list(preview.translate) == [5, 5]
    preview.visible = False
    assert green.visible
    preview.visible = True

    green.data = noisy(side=48)
    settle()
    assert shown(viewer.layers["green preview"]).shape == green.data.shape
    viewer.layers.remove("green preview")
    wait(lambda: not panel.preview.isChecked())
    assert green.visible
    assert red.visible


def test_a_view_that_cannot_be_previewed_says_so_and_shows_the_source(viewer, panel, settle):
    source = viewer.add_image(noisy(7), name="cells", axis_labels=("z", "y", "x"))
    settle()
    viewer.dims.thickness = (2, 0, 0)
    settle("thick slices")
    viewer.dims.thickness = (0, 0, 0)
    viewer.dims.order = (1, 0, 2)
    settle("Y and X are the axes in view")
    viewer.dims.ndisplay = 3
    settle("3D")
    np.testing.assert_array_equal(viewer.layers["cells preview"].data, source.data)
    assert panel.button.isEnabled()


def test_a_large_plane_starts_with_a_draft_and_a_huge_one_is_read_only_in_view(
    viewer, panel, settle, wait, monkeypatch
):
    monkeypatch.setattr("degrain.napari.preview.DRAFT_SIDE", 64)
    pixels = noisy(side=256)
    source = viewer.add_image(Gated(pixels, 1), name="cells")
    wait(source.data.waiting.is_set)
    changed = shown(viewer.layers["cells preview"]) != pixels
    assert changed[96:160, 104:168].sum() == changed.sum() > 0.5 * 64**2
    source.data.opened.set()
    settle()
    np.testing.assert_array_equal(
        shown(viewer.layers["cells preview"]), degrain.denoise(pixels, dtype="float32")
    )

    monkeypatch.setattr("degrain.napari.preview.WHOLE_PIXELS", 100**2)
    viewer.scene.camera.zoom, viewer.scene.camera.center = 20, (40, 220)
    canvas(viewer)
    source.data = Gated(pixels, 100)
    settle(PART)
    changed = shown(viewer.layers["cells preview"]) != pixels
    assert changed[30:50, 210:230].mean() > 0.5
    assert set(source.data.reads) == {(64, 64)}


def test_the_window_lives_during_a_run_and_cancel_stops_it(viewer, panel, held_run, wait):
    assert panel.progress.isVisible()
    assert 0 < panel.progress.value() < 100
    viewer.dims.set_current_step(0, 5)
    np.testing.assert_array_equal(shown(held_run), held_run.data.array[5])
    panel.button.click()
    assert (panel.button.text(), panel.outcome.text()) == ("Denoise", "Cancelled.")
    held_run.data.opened.set()
    wait(is_idle)
    assert len(held_run.data.reads) < 30
    assert names(viewer) == ["cells"]


def test_a_run_outlives_its_layer(viewer, panel, held_run, settle, finish):
    viewer.layers.remove(held_run)
    settle("Open an image")
    held_run.data.opened.set()
    result = finish(start=False)
    assert list(result.scale) == [2, 1, 1]
    np.testing.assert_array_equal(
        result.data, degrain.denoise(held_run.data.array, axes="ZYX", dtype="float32")
    )


def test_closing_the_panel_stops_its_run_and_takes_its_preview_away(viewer, panel, held_run, wait):
    panel.preview.setChecked(True)
    wait(lambda: "cells preview" in viewer.layers)
    viewer.window.remove_dock_widget(panel)
    held_run.data.opened.set()
    wait(is_idle)
    assert len(held_run.data.reads) < 30
    assert names(viewer) == ["cells"]
    assert held_run.visible


def test_a_result_too_large_for_memory_goes_to_disk(viewer, panel, settle, finish, monkeypatch):
    monkeypatch.setattr("degrain.napari.work.MEMORY_SHARE", 0)
    source = viewer.add_image(noisy(2))
    settle()
    result = finish()
    assert isinstance(result.data, np.memmap)
    np.testing.assert_array_equal(result.data, degrain.denoise(source.data, axes="CYX", dtype="float32"))


def test_what_cannot_be_denoised_is_explained(viewer, panel, settle, wait):
    source = viewer.add_image(np.ones((8, 8), bool), name="<b>mask")
    settle("not of bool")
    assert not panel.button.isEnabled()

    source.data = Gated(noisy(7), 0, OSError("the disk is gone"))
    settle("OSError: the disk is gone.")
    assert len(source.data.reads) == 1
    panel.button.click()
    wait(lambda: panel.button.text() == "Denoise")
    assert panel.outcome.text() == "<b>mask was not denoised. OSError: the disk is gone."

    for typed, complaint in (("YX", "3 axes"), ("ZYY", "Y and X once")):
        panel.axes.setText(typed)
        settle(complaint)
        assert not panel.button.isEnabled()


@pytest.mark.parametrize(
    ("setting", "value", "complaint"),
    [("PIXEL_LIMIT", 100, "megapixels"), ("MEMORY_SHARE", 0.5, "fit neither in memory nor")],
)
def test_too_large_a_layer_is_refused_before_it_is_read(
    viewer, panel, wait, monkeypatch, setting, value, complaint
):
    monkeypatch.setattr(f"degrain.napari.work.{setting}", value)
    panel.preview.setChecked(False)
    source = viewer.add_image(Gated(np.broadcast_to(np.uint8(0), (10**6, 10**6, 64, 64)), 0))
    wait(panel.button.isEnabled)
    panel.button.click()
    wait(lambda: panel.button.text() == "Denoise")
    assert complaint in panel.outcome.text()
    assert not source.data.reads
