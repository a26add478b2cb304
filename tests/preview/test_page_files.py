"""Moving between files, and through stacks, in Chromium."""

import os

import numpy as np
import pytest
import tifffile
from browsing import canvas, drawn, press, settled
from playwright.sync_api import expect
from previewing import noisy_photo, until, worst_difference, write_photo

import degrain


def write_stack(path, depth=3):
    """Time, depth and two channels, each plane with a bright square of its own. The second channel is dim."""
    stack = np.zeros((2, depth, 2, 30, 40), np.uint16)
    for time, plane, channel in np.ndindex(stack.shape[:3]):
        low, high = [(0, 60_000), (100, 900)][channel]
        stack[time, plane, channel] = low
        stack[time, plane, channel, 10 * time :, 10 * plane :][:10, :10] = high
    names = {"axes": "TZCYX", "PhysicalSizeZ": 0.5, "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(path, stack, ome=True, metadata=names)
    return stack


def ends(page):
    return [settled(page).get_by_label(name).input_value() for name in ("Black", "White")]


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids these names")
def test_files_are_told_apart_in_natural_order_with_the_refused_ones(visit, tmp_path):
    markup, folder = (
        "<img src=x onerror=document.body.remove()>.png",
        "2024-06-01 Wedding of the year/ceremony/",
    )
    (tmp_path / markup).write_bytes(write_photo(tmp_path / "a.denoised.png").read_bytes()[:999])
    (tmp_path / folder).mkdir(parents=True)
    for name in ("DSC_10.png", "DSC_2.png", "写真.png"):
        write_photo(tmp_path / folder / name)
    (tmp_path / folder / "DSC_3.gif").write_bytes(b"GIF89a")
    page = visit(tmp_path)

    names = [markup, "DSC_2.png", "DSC_3.gif", "DSC_10.png", "写真.png"]
    expect(page.locator("#files span")).to_have_text(names)
    expect(page.locator("#files h3")).to_have_text(folder)
    expect(page.locator("#files small").nth(2)).to_contain_text("not a JPEG")
    expect(page.locator("#files small").nth(0)).to_contain_text("cut short")
    expect(page.locator("#problem")).to_contain_text(f"{markup}: ")
    expect(page.locator("#save")).to_be_disabled()
    expect(page.locator("img")).to_have_count(0)
    assert page.locator("#files").evaluate("list => list.scrollWidth <= list.clientWidth")

    assert np.array_equal(canvas(press(press(page, "j"), "b", "1")), noisy_photo())
    name, room = (page.locator(selector).bounding_box() for selector in ("#name", "h1"))
    assert name["x"] < room["x"] < name["x"] + name["width"] <= room["x"] + room["width"] + 1
    expect(page.locator("#problem")).to_be_hidden()
    expect(page.locator("#save")).to_be_enabled()


def test_another_file_shows_at_once_while_a_slow_model_runs(visit, tmp_path, slow_model):
    for seed in (1, 2):
        write_photo(tmp_path / f"{seed}.png", seed=seed)
    page = press(visit(tmp_path), "1")
    page.get_by_label("Model").select_option("1")
    until(lambda: slow_model.waiting)

    page.locator("#files").get_by_text("2.png").click()

    expect(page.locator("#name")).to_have_text("2.png")
    expect(page.locator("#left-tag")).to_have_text("Before")
    expect(page.locator("#right-tag")).to_contain_text("Denoising…")
    assert np.array_equal(drawn(page), noisy_photo(seed=2))
    assert slow_model.passed == 0


def test_a_file_that_is_exported_again_changes_on_both_sides(visit, tmp_path):
    page = press(visit(write_photo(tmp_path / "photo.png")), "1")
    new = noisy_photo(seed=1)
    expected = np.hstack([new[:, :64], degrain.denoise(new)[:, 64:]])
    write_photo(tmp_path / "export.png", seed=1).replace(tmp_path / "photo.png")
    until(lambda: (now := canvas(page)).shape == new.shape and worst_difference(now, expected) <= 1)


def test_each_axis_has_a_slider_and_a_field_and_each_channel_a_range(visit, tmp_path):
    stack = write_stack(tmp_path / "stack.ome.tif")
    page = press(visit(tmp_path / "stack.ome.tif"), "b", "1", ".", ".", ".")
    assert ends(page) == ["0", "65535"]
    page.get_by_role("slider", name="Channel").fill("2")
    page.get_by_role("spinbutton", name="Time").fill("9")
    press(page, "Enter")

    expect(page.locator(".axis")).to_have_text(["Timeof 2", "Depthof 3 · 1 µm", "Channelof 2 · GFP"])
    expect(page.get_by_role("spinbutton", name="Time")).to_have_value("2")
    assert np.array_equal(canvas(page)[..., 0], (stack[1, 2, 1] == 900) * 255)
    assert ends(page) == ["100", "900"]
    expect(page.get_by_label("Chroma")).to_be_disabled()

    page.get_by_label("Use neighbouring planes").uncheck()
    expect(page.locator("#command")).to_contain_text("--no-neighbours")

    page.get_by_label("White").fill("1700")
    assert canvas(press(page, "Enter")).max() == 128
    page.get_by_label("Black").fill("2000")
    expect(press(page, "Enter").locator("#reason")).to_contain_text("white above black")
    for channel, expected in (("1", ["0", "65535"]), ("2", ["100", "1700"])):
        page.get_by_role("slider", name="Channel").fill(channel)
        assert ends(page) == expected
    page.get_by_label("Stretch contrast").check()
    assert ends(page) == ["100", "900"]


def test_fit_the_plane_and_the_stretch_last_between_files(visit, tmp_path):
    write_stack(tmp_path / "1.ome.tif")
    tifffile.imwrite(tmp_path / "2.tif", np.linspace(1000, 1000.7, 20 * 90, dtype="f4").reshape(20, 90))
    stack = write_stack(tmp_path / "3.ome.tif", depth=4)
    page = press(visit(tmp_path), "b", "0", ".", ".")
    page.get_by_label("Stretch contrast").check()

    assert canvas(press(page, "j")).shape[1] == page.locator("#stage").bounding_box()["width"]
    assert ends(page) == ["1000.001", "1000.699"]
    expect(page.locator("#axes")).to_be_hidden()
    expect(press(page, "j").locator("#fit")).to_have_attribute("aria-pressed", "true")
    assert np.array_equal(canvas(press(page, "1"))[..., 0], (stack[0, 2, 0] > 0) * 255)
