"""Saving, in Chromium."""

import numpy as np
import tifffile
from browsing import canvas, drag, press, settled
from PIL import Image
from playwright.sync_api import expect
from previewing import noisy_photo, until, worst_difference, write_photo

import degrain


def test_saves_are_queued_and_each_is_listed_with_its_own_settings(visit, tmp_path, slow_saves):
    (tmp_path / "day").mkdir()
    for seed in (1, 2):
        write_photo(tmp_path / "day" / f"{seed}.png", seed=seed)
    page = visit(tmp_path)
    for strength in ("0.5", "0.9"):
        page.get_by_label("Strength").fill(strength)
        press(page, "Control+s", "j")
    page.get_by_label("Strength").fill("0.2")

    expect(page.locator("#saves strong")).to_have_text(["Waiting", "Saving"])
    slow_saves.open()
    expect(page.locator("#saves strong")).to_have_text(["Saved", "Saved"])
    expect(page.locator("#saves .place")).to_have_text(["day/2.denoised.png", "day/1.denoised.png"])
    expect(page.locator("#saves .settings")).to_have_text(["fast · strength 0.9", "fast · strength 0.5"])
    for seed, strength in ((1, 0.5), (2, 0.9)):
        expected = degrain.denoise(noisy_photo(seed=seed), strength=strength)
        assert worst_difference(Image.open(tmp_path / "day" / f"{seed}.denoised.png"), expected) <= 1


def test_a_save_and_the_view_outlast_a_reload_and_a_lost_connection(visit, tmp_path, slow_saves):
    for seed in (1, 2):
        write_photo(tmp_path / f"{seed}.png", seed=seed)
    page = press(press(visit(tmp_path), "j"), "+", "+", "]")
    page.get_by_label("Luma").fill("0.4")
    drag(page, (300, 300), (350, 330))
    view = canvas(press(page, "Control+s"))

    page.reload()
    assert np.array_equal(canvas(page), view)
    expect(page.locator("#name")).to_have_text("2.png")
    expect(page.get_by_label("Luma")).to_have_value("0.4")
    expect(page.get_by_label("Saving")).to_have_js_property("value", 1 / 3)

    page.context.set_offline(True)
    expect(page.locator("#offline")).to_contain_text("saves go on")
    page.get_by_label("Chroma").fill("0.5")
    slow_saves.open()
    until((tmp_path / "2.denoised.png").exists)
    page.context.set_offline(False)
    expect(page.locator("#saves strong")).to_have_text("Saved")
    expect(page.locator("#offline")).to_be_hidden()
    expect(settled(page).locator("#command")).to_contain_text("--luma 0.4 --chroma 0.5")


def test_a_failure_stays_until_it_is_dismissed(visit, tmp_path):
    (tmp_path / "photo.denoised.png").mkdir()
    page = press(visit(write_photo(tmp_path / "photo.png")), "Control+s")
    expect(page.locator("#saves .failed")).to_contain_text("cannot be written")
    page.get_by_label("Strength").fill("0.5")
    expect(settled(page).locator("#saves strong")).to_have_text("Failed")
    page.locator("#saves").get_by_text("Dismiss").click()
    expect(page.locator("#saves")).to_be_hidden()


def test_a_file_is_replaced_only_when_the_user_agrees(visit, tmp_path):
    target = tmp_path / "photo.denoised.png"
    target.write_text("earlier work")
    page = visit(write_photo(tmp_path / "photo.png"))
    expect(page.locator("#command")).to_contain_text("--overwrite")

    page.locator("#save").click()
    page.get_by_role("button", name="Keep").click()
    expect(page.locator("#saves")).to_be_hidden()
    assert target.read_text() == "earlier work"

    page.locator("#save").click()
    page.get_by_role("button", name="Replace").click()
    expect(page.locator("#saves strong")).to_have_text("Saved")
    assert Image.open(target).size == (128, 96)


def test_a_whole_shoot_goes_to_the_chosen_folder_in_the_chosen_format_and_depth(visit, tmp_path):
    for name in ("1.png", "2.jpg"):
        write_photo(tmp_path / name)
    page = visit(tmp_path)
    page.get_by_label("Folder").fill("../clean")
    expect(page.locator("#target")).to_contain_text("start with --output")
    expect(page.locator("#save-all")).to_be_disabled()

    page.get_by_label("Folder").clear()
    page.keyboard.type("clean-1")  # Each of these is a shortcut outside a field.
    page.get_by_label("Format").select_option("TIFF")
    page.get_by_label("Depth").select_option("16-bit")
    expect(page.locator("#target")).to_have_text("clean-1/1.tif")
    page.get_by_role("button", name="Save all 2").click()

    expect(page.locator("#saves strong")).to_have_text("Saved 2 of 2")
    saved = {path.name: tifffile.imread(path).dtype for path in (tmp_path / "clean-1").iterdir()}
    assert saved == {"1.tif": np.uint16, "2.tif": np.uint16}
