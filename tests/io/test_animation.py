"""Every frame of an animated PNG or WebP is denoised, and keeps its timing."""

import numpy as np
import pytest
import tifffile
from image_files import convert, noisy, refusal, rms, save, scene
from PIL import Image, ImageSequence

from degrain.io import open_image, read_record, write_pictures
from degrain.io.containers import png_chunks

pytestmark = pytest.mark.usefixtures("blur")
DURATIONS = [40, 250, 1000, 70]


def animate(path, frames, **options):
    others = [Image.fromarray(frame) for frame in frames[1:]]
    options = {"duration": DURATIONS, "loop": 3, "lossless": True} | options
    return save(path, frames[0], save_all=True, append_images=others, **options)


def played(path):
    with Image.open(path) as image:
        frames = [
            (np.asarray(frame.convert("RGBA")), frame.info.get("duration"))
            for frame in ImageSequence.Iterator(image)
        ]
        return np.array([pixels for pixels, _ in frames]), [time for _, time in frames], image.info["loop"]


def moving_patch(samples):
    frames = np.stack([noisy(samples=3)] * 4)
    for step, frame in enumerate(frames):
        frame[8 * step : 8 * step + 10, 6 * step : 6 * step + 12] = 60 * step
    cover = np.full((4, 48, 64, 1), 255, np.uint8)
    cover[:, :, 50:] = 0
    return frames if samples == 3 else np.concatenate([frames * (cover > 0), cover], axis=3)


@pytest.mark.parametrize("after", ["png", "webp"])
@pytest.mark.parametrize("before", ["png", "webp"])
def test_every_frame_is_denoised_with_its_timing(tmp_path, before, after):
    source = animate(tmp_path / f"a.{before}", [noisy(seed=seed) for seed in range(4)])
    result = convert(source, f"b.{after}")
    frames, durations, loop = played(result.target)
    assert (durations, loop, result.notes) == (DURATIONS, 3, ())
    assert all(rms(frame[1:-1, 1:-1, :3], 255 * scene()[1:-1, 1:-1]) < 5 for frame in frames)
    assert len({frame.tobytes() for frame in frames}) == 4


@pytest.mark.parametrize("samples", [3, 4])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("png", {}),
        ("png", {"disposal": [0, 1, 2, 0]}),
        ("png", {"disposal": [0, 2, 0, 1], "blend": 1}),
        ("webp", {}),
        ("webp", {"minimize_size": True}),
        ("webp", {"lossless": False, "kmin": 1, "kmax": 2}),
    ],
)
def test_patches_make_the_frames_that_a_viewer_shows_in_any_order(tmp_path, suffix, options, samples):
    source = animate(tmp_path / f"a.{suffix}", moving_patch(samples), **options)
    expected = played(source)[0]
    with open_image(source) as file:
        assert (file.series[0].axes, file.series[0].shape) == ("T", (4,))
        for index in 3, 0, 1, 1, 2, 3:
            seen = expected[index, ..., 3] > 0
            picture = file.read(index)
            assert rms(picture.pixels[seen], expected[index, ..., :3][seen]) < 0.5
            assert samples == 3 or (picture.alpha == expected[index, ..., 3]).all()


def test_a_half_transparent_patch_is_blended(tmp_path):
    frames = [np.full((8, 8, 4), colour, np.uint8) for colour in ((200, 0, 0, 255), (0, 100, 0, 51))]
    with open_image(animate(tmp_path / "a.png", frames, blend=1, duration=10)) as file:
        assert file.read(1).samples[0, 0].tolist() == [160, 20, 0, 255]


def test_a_still_that_stands_in_for_the_animation_stays_out_of_it(tmp_path):
    source = animate(tmp_path / "a.png", [noisy(seed=seed) for seed in range(5)], default_image=True)
    with open_image(source) as file:
        write_pictures(target := tmp_path / "b.png", map(file.read, range(5)), source=source, record="r")
    assert Image.open(target).info["default_image"]
    assert read_record(target) == "r"
    np.testing.assert_equal(played(target), played(source))
    result = convert(source, "c.webp")
    assert played(result.target)[1] == DURATIONS
    assert "the still" in result.notes[0]


def test_an_animation_in_a_format_without_them(tmp_path):
    source = animate(tmp_path / "a.png", moving_patch(3))
    result = convert(source, "b.tif", strength=0)
    np.testing.assert_array_equal(tifffile.imread(result.target), moving_patch(3))
    assert result.notes == ("dropped the animation's timing",)
    assert "4 planes" in refusal(source, tmp_path / "b.jpg")


def test_a_missing_or_changed_frame_is_damage(tmp_path):
    good = animate(source := tmp_path / "a.png", [noisy(seed=seed) for seed in range(4)]).read_bytes()
    for data in (
        good[: good.rindex(b"fcTL") - 4] + png_chunks.packed(b"IEND", b""),
        good[:-99] + b"?" + good[-98:],
    ):
        source.write_bytes(data)
        assert "damaged" in refusal(source)
