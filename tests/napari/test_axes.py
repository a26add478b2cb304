import pytest

from degrain.napari.axes import guess_axes


@pytest.mark.parametrize(
    ("labels", "shape", "in_view", "expected"),
    [
        (None, (64, 64), (0, 1), "YX"),
        (None, (64, 64), (1, 0), "YX"),
        (None, (30, 64, 64), (1, 2), "ZYX"),
        (None, (64, 64, 30), (0, 1), "YXZ"),
        (None, (3, 64, 64), (1, 2), "CYX"),
        (None, (30, 2, 64, 64), (2, 3), "ZCYX"),
        (None, (50, 2, 5, 64, 64), (3, 4), "TCZYX"),
        (None, (1, 1, 30, 64, 64), (3, 4), "PPZYX"),
        (["z", "y", "x"], (3, 64, 64), (0, 2), "ZYX"),
        (["Time (s)", "channel", "X", "Y"], (3, 40, 64, 64), (2, 3), "TCXY"),
        (["position", "-3", "-2", "-1"], (9, 9, 64, 64), (2, 3), "PZYX"),
        (["time", "x"], (64, 64), (0, 1), "YX"),
        (["y", "y", "x"], (9, 64, 64), (1, 2), "YZX"),
    ],
)
def test_axes_come_from_labels_then_from_the_view_and_lengths(labels, shape, in_view, expected):
    assert guess_axes(labels or [""] * len(shape), shape, in_view) == expected
