"""The page, in Chromium."""

import base64
import io
import os
import shutil
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from previewing import noisy_photo, worst_difference, write_photo

import degrain
from degrain.models.card import write_card
from degrain.models.catalog import choose_model, find_models

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, start):
    """Opens a file or folder. The test fails if a script breaks, or the page asks another server."""
    faults = []
    context = browser.new_context(viewport={"width": 1100, "height": 640})

    def visit(source, **options):
        addresses, page = start(source, **options), context.new_page()
        page.goto(addresses.launch)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda asked: asked.url.startswith(addresses.page) or faults.append(asked.url))
        return settled(page)

    yield visit
    context.close()
    assert not faults


def settled(page):
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return settled(page)


def canvas(page):
    """The drawn part of the canvas."""
    png = settled(page).evaluate("document.querySelector('canvas').toDataURL()").partition(",")[2]
    image = Image.open(io.BytesIO(base64.b64decode(png)))
    return np.asarray(image.crop(image.getbbox()).convert("RGB"))


def test_the_divider_parts_before_from_after(visit, tmp_path):
    page = visit(write_photo(tmp_path / "photo.png", 300, 400))
    before, after = noisy_photo(300, 400), degrain.denoise(noisy_photo(300, 400))
    assert worst_difference(canvas(page), np.hstack([before[:, :200], after[:, 200:]])) <= 1
    expect(page.locator("#noise")).to_have_text(
        f"\N{GREEK SMALL LETTER SIGMA} {degrain.estimate_noise(before):.3g}"
    )
    expect(page.locator("#folder")).to_be_hidden()

    box = page.locator("canvas").bounding_box()
    middle = box["x"] + box["width"] / 2
    page.mouse.move(middle, 300)
    page.mouse.down()
    page.mouse.move(middle - 120, 300)
    page.mouse.up()
    assert worst_difference(canvas(page), np.hstack([before[:, :80], after[:, 80:]])) <= 1
    page.locator("#divider").focus()
    assert np.array_equal(canvas(press(page, *["ArrowRight"] * 10)), before)


def test_from_the_keyboard_controls_change_the_view_and_save_writes_it(visit, tmp_path, network_pixels):
    page = visit(write_photo(tmp_path / "photo.png", 300, 400))
    full, calls = canvas(press(page, "a")), len(network_pixels)

    press(page, "Tab", "Tab", "Tab", *["ArrowLeft"] * 14)
    expect(page.get_by_label("Luma")).to_be_focused()
    grainy = canvas(page)
    assert canvas(press(page, "n")).mean() == pytest.approx(127.5, abs=8)
    assert len(network_pixels) == calls
    assert worst_difference(grainy, full) > 2
    expect(page.locator("#command")).to_have_text(f"degrain {tmp_path / 'photo.png'} --luma 0.3")

    press(page, "Control+s")
    expect(page.locator("#saved")).to_have_text("Saved photo.denoised.png")
    assert worst_difference(grainy, Image.open(tmp_path / "photo.denoised.png")) <= 1


def test_a_file_is_replaced_only_when_the_user_agrees(visit, tmp_path):
    target = tmp_path / "photo.denoised.png"
    target.write_text("earlier work")
    page = visit(write_photo(tmp_path / "photo.png"))

    for refusal in ("Enter", "Escape"):
        page.locator("#save").click()
        expect(page.get_by_role("dialog")).to_contain_text("photo.denoised.png")
        press(page, refusal)
        expect(page.locator("#saved")).to_have_text("Nothing was saved.")
        assert target.read_text() == "earlier work"

    page.locator("#save").click()
    page.get_by_role("button", name="Replace").click()
    expect(page.locator("#saved")).to_have_text("Saved photo.denoised.png")
    expect(page.locator("#command")).to_contain_text("--overwrite")
    assert Image.open(target).size == (128, 96)


def test_a_large_photo_opens_at_full_size_and_pans_and_zooms(visit, tmp_path):
    photo = noisy_photo(760, 1100)
    page = press(visit(write_photo(tmp_path / "photo.png", 760, 1100, compress_level=0)), "b")
    height, width = canvas(page).shape[:2]
    top, left = (760 - height) // 2, (1100 - width) // 2

    def window(down, right):
        return photo[top + down :, left + right :][:height, :width]

    assert np.array_equal(canvas(page), window(0, 0))
    assert np.array_equal(canvas(press(page, "ArrowRight", "ArrowUp")), window(-80, 80))
    page.mouse.move(200, 300)
    page.mouse.down()
    page.mouse.move(230, 250, steps=3)
    page.mouse.up()
    assert np.array_equal(canvas(page), window(-30, 50))

    expect(press(page, "+").locator("#zoom")).to_have_text("200%")
    page.mouse.wheel(0, 200)
    expect(page.locator("#zoom")).to_have_text("141%")
    whole = canvas(press(page, "a", "0"))
    expected = Image.fromarray(degrain.denoise(photo)).resize(whole.shape[1::-1], Image.Resampling.BILINEAR)
    assert whole.shape[1] / whole.shape[0] == pytest.approx(1100 / 760, rel=0.01)
    assert np.abs(whole - np.asarray(expected, float)).mean() < 4


def test_at_full_size_a_dense_screen_gets_the_pixels_as_they_are(browser, start, tmp_path):
    with browser.new_page(viewport={"width": 900, "height": 500}, device_scale_factor=2) as page:
        page.goto(start(write_photo(tmp_path / "photo.png", 500, 500)).page)
        screen = np.asarray(Image.open(io.BytesIO(press(settled(page), "b").screenshot())).convert("RGB"))
    photo = noisy_photo(500, 500)
    corners = np.argwhere((screen == photo[0, 0]).all(axis=2))
    assert any(np.array_equal(screen[y : y + 500, x : x + 500], photo) for y, x in corners)


def test_another_model_changes_the_view_and_the_command(visit, tmp_path):
    fast = choose_model(find_models("fast"), 3, None)
    write_card(shutil.copytree(fast.folder, tmp_path / "mine"), replace(fast.card, sigma_range=(0, 2)))
    page = press(
        visit(write_photo(tmp_path / "photo.png", 300, 400), model=str(tmp_path / "mine"), sigma=15), "a"
    )
    expect(page.locator("#command")).to_contain_text(f"--model {tmp_path / 'mine'}")
    own = canvas(page)
    page.get_by_label("Model").select_option(label="fast")
    assert worst_difference(canvas(page), degrain.denoise(noisy_photo(300, 400), sigma=15)) <= 1
    assert worst_difference(canvas(page), own) > 1
    expect(page.locator("#command")).not_to_contain_text("--model")


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids these names")
def test_a_folder_lists_its_files_as_text_and_a_bad_one_gets_a_message(visit, tmp_path):
    markup = "<img src=x onerror=document.body.remove()>.png"
    (tmp_path / markup).write_bytes(write_photo(tmp_path / "a.denoised.png").read_bytes()[:999])
    (tmp_path / "trip").mkdir()
    write_photo(tmp_path / "trip" / "写真.png", 300, 400)
    page = visit(tmp_path)

    expect(page.locator("#files option")).to_have_text([markup, "trip/写真.png"])
    expect(page.get_by_role("alert")).to_contain_text(f"{markup}: ")
    expect(page.locator("#save")).to_be_disabled()
    expect(page.locator("img")).to_have_count(0)

    assert np.array_equal(canvas(press(page, "j", "b")), noisy_photo(300, 400))
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("#save")).to_be_enabled()


def test_a_stack_has_pickers_and_is_stretched(visit, tmp_path):
    stack = np.full((3, 2, 300, 40), 100, np.uint16)
    for plane, channel in np.ndindex(3, 2):
        stack[plane, channel, 100 * plane : 100 * plane + 100, 20 * channel : 20 * channel + 20] = 900
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    page = press(visit(tmp_path / "stack.tif"), "b", ".", ".", ".")
    page.get_by_label("Channel").fill("1")

    assert np.array_equal(canvas(page)[..., 0], (stack[2, 1] == 900) * 255)
    expect(page.locator("#range")).to_have_text("100 to 900")
    expect(page.get_by_label("Plane")).to_have_attribute("aria-valuetext", "3 of 3")
    expect(page.get_by_label("Chroma")).to_be_disabled()
    page.get_by_label("Stretch contrast").uncheck()
    assert canvas(page).max() == round(900 / 257)


def test_time_and_depth_have_a_slider_each(visit, tmp_path):
    stack = np.repeat(np.arange(0, 240, 40, dtype=np.uint8), 30 * 40).reshape(2, 3, 30, 40)
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    page = press(visit(tmp_path / "stack.tif"), "b", ".")
    page.get_by_label("Time").fill("1")

    assert (canvas(page)[..., 0] == stack[1, 1, 0, 0]).all()
    expect(page.get_by_label("Time")).to_have_attribute("aria-valuetext", "2 of 2")
    expect(page.get_by_label("Plane")).to_have_attribute("aria-valuetext", "2 of 3")


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_profile_decides_the_colours(visit, tmp_path, mode):
    primaries = (0.3, 0.6, 0.64, 0.33, 0.15, 0.06)  # Red and green change places.
    space, stored, expected = {"RGB": ("rgb", (128, 0, 0), (0, 188, 0)), "L": ("gray", 128, (188,) * 3)}[mode]
    profile = imagecodecs.cms_profile(space, whitepoint=(0.3127, 0.329), primaries=primaries, gamma=1.0)
    Image.new(mode, (40, 30), stored).save(tmp_path / "tagged.png", icc_profile=profile)
    colours = np.unique(canvas(visit(tmp_path / "tagged.png")).reshape(-1, 3), axis=0)
    assert worst_difference(colours, [expected]) <= 3


def test_it_follows_light_and_dark(visit, tmp_path):
    page = visit(write_photo(tmp_path / "photo.png"))
    for scheme, colour in (("light", "rgb(250, 250, 250)"), ("dark", "rgb(34, 34, 34)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)
