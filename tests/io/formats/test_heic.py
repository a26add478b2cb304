"""HEIC: no tile is left blank, and grey keeps its levels."""

import numpy as np
import pillow_heif
import pytest
from image_files import noisy, refusal, rms, save

from degrain.io import read_image

pillow_heif.register_heif_opener()
pytestmark = pytest.mark.usefixtures("blur")


def test_a_grid_with_lost_tiles_is_refused(tmp_path):
    path = save(tmp_path / "a.heic", noisy(128, 192), tile_size=64, quality=90)
    good = path.read_bytes()
    half = len(good) // 2
    for data, cause in (
        (good[:half], "cut short"),
        (good[:half] + good[half + 500 :], "cut short"),
        (good[:half].ljust(len(good), b"\0"), "damaged"),
        (good[:half] + bytes(100) + good[half + 100 :], "damaged"),
        (good[:half] + good[half + 500 :] + b"\1" * 500, "damaged"),
    ):
        path.write_bytes(data)
        assert cause in refusal(path)


def test_limited_range_grey_keeps_its_levels(tmp_path):
    grey = noisy(samples=1, sigma=0)
    stored = np.rint(16 + grey * (219 / 255)).astype(np.uint8)
    assert rms(read_image(save(tmp_path / "a.heic", stored, full_range_flag=0, quality=-1)), grey) < 1
