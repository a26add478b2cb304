"""Looking at a picture, in Chromium."""

import io
import shutil

import imagecodecs
import numpy as np
import pytest
from browsing import canvas, drag, drawn, middle, press, settled
from PIL import Image
from playwright.sync_api import expect
from previewing import noisy_photo, worst_difference, write_photo

import degrain
from degrain.models.catalog import choose_model, find_models


def test_the_divider_parts_before_from_after(visit, tmp_path):
    page = visit(write_photo(tmp_path / "photo.png", 300, 400))
    before, after = noisy_photo(300, 400), degrain.denoise(noisy_photo(300, 400))
    assert worst_difference(canvas(page), np.hstack([before[:, :200], after[:, 200:]])) <= 1
    expect(page.locator("#noise")).to_have_text(
        f"\N{GREEK SMALL LETTER SIGMA} {degrain.estimate_noise(before):.3g}"
    )
    expect(page.locator("#files-panel")).to_be_hidden()

    x, y = middle(page, "canvas")
    drag(page, (x, y), (x - 120, y))
    assert worst_difference(canvas(page), np.hstack([before[:, :80], after[:, 80:]])) <= 1
    page.locator("#divider").focus()
    assert np.array_equal(canvas(press(page, *["ArrowRight"] * 17)), before)
    assert middle(page, "#divider")[0] == x + 200
    drag(page, (x + 200, y), (x - 300, y))
    assert middle(page, "#divider")[0] == x - 200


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
    expect(page.locator("#saves strong")).to_have_text("Saved")
    assert worst_difference(grainy, Image.open(tmp_path / "photo.denoised.png")) <= 1


def test_a_large_photo_opens_at_full_size_and_pans_and_zooms(visit, tmp_path):
    photo = noisy_photo(760, 1100)
    page = press(visit(write_photo(tmp_path / "photo.png", 760, 1100, compress_level=0)), "b")
    height, width = canvas(page).shape[:2]
    top, left = (760 - height) // 2, (1100 - width) // 2

    def window(down, right):
        return photo[top + down :, left + right :][:height, :width]

    assert np.array_equal(canvas(page), window(0, 0))
    assert np.array_equal(canvas(press(page, "ArrowRight", "ArrowUp")), window(-80, 80))
    drag(page, (200, 300), (230, 250))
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
    mine = shutil.copytree(choose_model(find_models("fast"), 1, None).folder, tmp_path / "mine")
    page = press(visit(write_photo(tmp_path / "photo.png"), model=str(mine), sigma=15), "a", "1")
    expect(page.locator("#command")).to_contain_text(f"--model {mine}")
    own = canvas(page)
    page.get_by_label("Model").select_option(label="fast: for any noise")
    assert worst_difference(canvas(page), degrain.denoise(noisy_photo(), sigma=15)) <= 1
    assert worst_difference(canvas(page), own) > 1
    expect(page.locator("#command")).not_to_contain_text("--model")


def test_a_slow_model_shows_its_progress_and_never_the_last_result(visit, tmp_path, slow_model):
    page = press(visit(write_photo(tmp_path / "photo.png", 180, 200)), "a", "1")
    tag, first = page.locator("#right-tag"), canvas(page)
    expect(tag).to_have_text("After")

    page.get_by_label("Model").select_option(label="dtnet: for white noise, very slow")
    expect(tag).to_have_text("Denoising… 0%")
    assert np.array_equal(drawn(page), noisy_photo(180, 200))
    slow_model.open(9)
    expect(tag).to_have_text("Denoising… 50%")
    expect(page.locator("#work")).to_have_css("opacity", "1")
    slow_model.open()
    expect(tag).to_have_text("After")
    assert min(worst_difference(canvas(page), other) for other in (first, noisy_photo(180, 200))) > 9


def test_a_strength_above_1_is_shown_or_refused(visit, tmp_path, slow_model):
    page = press(visit(write_photo(tmp_path / "photo.png")), "a", "1")
    page.get_by_label("Strength").fill("1.5")
    assert worst_difference(canvas(page), degrain.denoise(noisy_photo(), strength=1.5)) <= 1
    expect(page.get_by_label("Use neighbouring planes")).to_be_hidden()

    page.get_by_label("Model").select_option("1")
    expect(page.locator("#problem")).to_contain_text("cannot be above 1")
    expect(page.locator("#right-tag")).to_have_text("Not denoised")
    slow_model.open()
    page.get_by_label("Strength").fill("1")
    expect(page.locator("#right-tag")).to_have_text("After")


def test_the_noise_view_is_never_blank(visit, tmp_path):
    page = visit(write_photo(tmp_path / "photo.png", 96, 128))
    press(page, "+", "+", "n")
    size = canvas(page).shape
    page.route("**/api/noise*", lambda route: None)  # No answer comes.
    drag(page, (600, 300), (300, 200))
    expect(page.locator("#right-tag")).to_contain_text("Denoising…")
    assert drawn(page).shape == size
    assert drawn(page).max(axis=2)[-50:, -200:].min() > 60


def test_at_strength_0_a_fitted_picture_has_no_seams(visit, tmp_path, monkeypatch):
    monkeypatch.setattr("degrain.preview.scene.PIECE_PIXELS", 40_000)
    page = visit(write_photo(tmp_path / "photo.png", 301, 603))
    page.get_by_label("Strength").fill("0")
    for width in (700, 330):  # Enlarged, and shrunk by the server.
        page.set_viewport_size({"width": width, "height": 500})
        expect(page.locator("canvas")).to_have_attribute("width", str(width))
        assert np.array_equal(canvas(press(page, "0", "a")), canvas(press(page, "b")))


def test_fingers_move_the_picture_and_the_divider_and_pinch(visit, tmp_path):
    photo = noisy_photo(300, 400)
    page = visit(write_photo(tmp_path / "photo.png", 300, 400), {"has_touch": True})
    screen, (x, y) = page.context.new_cdp_session(page), middle(page, "canvas")

    def swipe(*fingers):
        """Each finger goes from one distance right of the middle to another."""
        for kind, share in (("touchStart", 0), ("touchMove", 0.5), ("touchMove", 1)):
            points = [{"id": n, "x": x + a + share * (b - a), "y": y} for n, (a, b) in enumerate(fingers)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    swipe((0, -100))
    expect(page.locator("#divider")).to_have_attribute("aria-valuenow", "25")
    swipe((-100, -300), (100, 300))  # The first finger lands on the divider.
    expect(page.locator("#zoom")).to_have_text("300%")
    expect(page.locator("#divider")).to_have_attribute("aria-valuenow", "25")
    page.locator("#modes").get_by_text("Before").tap()
    first = canvas(page)
    swipe((200, 140))
    assert np.array_equal(canvas(page)[:, :-60], first[:, 60:])
    swipe((-300, -100), (300, 100))
    expect(page.locator("#zoom")).to_have_text("100%")
    assert worst_difference(canvas(page), photo) <= 1


def test_panels_fold_away_in_a_narrow_window(visit, tmp_path):
    for name in ("1.png", "2.png"):
        write_photo(tmp_path / name)
    page = visit(tmp_path, {"viewport": {"width": 800, "height": 600}})
    assert page.locator("#stage").bounding_box()["width"] == 800
    page.get_by_role("button", name="Files").click()
    expect(page.locator("#files")).to_be_visible()
    page.get_by_role("button", name="Settings").click()
    expect(page.locator("#save")).to_be_in_viewport()
    expect(page.locator("#files")).to_be_hidden()
    page.set_viewport_size({"width": 1200, "height": 600})
    expect(page.locator("#files")).to_be_visible()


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
