"""JPEG: lost picture data is a failure, and the oddities of cameras' files are not."""

import numpy as np
import pytest
from image_files import noisy, refusal, save

from degrain.io import read_image

pytestmark = pytest.mark.usefixtures("blur")
every_coding = pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])


def odd(data, progressive):
    """Copies of a file, each of which raises a harmless warning in libjpeg."""
    tables, scan = data.index(b"\xff\xdb"), data.index(b"\xff\xda")
    coded = scan + 2 + data[scan + 3]
    yield data[:tables] + b"stray" + data[tables:]
    yield data[:-2] + bytes(40) + data[-2:]
    yield data.replace(b"JFIF\0\1", b"JFIF\0\3")
    yield data[:2] + b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\7" + data[tables:]
    yield data[:tables] + b"\xff\xe2\0\x14ICC_PROFILE\0\7\2half" + data[tables:]
    if not progressive:
        yield data[: coded - 3] + bytes(3) + data[coded:]


@every_coding
def test_harmless_warnings_change_nothing(tmp_path, options):
    path = save(tmp_path / "a.jpg", noisy(96, 128), quality=90, **options)
    expected = read_image(path)
    for data in odd(path.read_bytes(), "progressive" in options):
        path.write_bytes(data)
        np.testing.assert_array_equal(read_image(path), expected)


@every_coding
def test_missing_bytes_are_refused_even_after_a_harmless_warning(tmp_path, options):
    path = save(tmp_path / "a.jpg", noisy(96, 128), quality=90, **options)
    good = path.read_bytes()
    for data in good, *odd(good, "progressive" in options):
        for start in len(data) // 2, len(data) - 800:
            path.write_bytes(data[:start] + data[start + 700 :])
            assert "damaged" in refusal(path)


@pytest.mark.parametrize("lost", [30, 100])
def test_a_loss_that_shows_only_in_the_last_rows(tmp_path, lost):
    path = save(tmp_path / "a.jpg", noisy(96, 128), quality=90)
    data = path.read_bytes()
    path.write_bytes(data[: -2 - lost] + data[-2:])
    assert "damaged" in refusal(path)
