import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from degrain.core.arrays import array_stack

ARRAY = np.arange(4 * 3 * 2 * 5 * 6 * 4).reshape(4, 3, 2, 5, 6, 4)


@given(st.permutations(range(6)))
def test_planes_lie_along_named_axes_in_any_order(order):
    stack = array_stack(ARRAY.transpose(order), ["TZCYXS"[i] for i in order])
    assert [stack.length(axis) for axis in "TZCQ"] == [4, 3, 2, 1]
    assert len(set(stack.indices())) == 24
    for index in stack.indices():
        t, z, c = (index[stack.axes.index(axis)] for axis in "TZC")
        plane = stack.read(index)
        assert stack.channel_of(index) == c
        np.testing.assert_array_equal(np.dstack([plane.pixels, plane.alpha]), ARRAY[t, z, c])


def test_the_nearest_planes_keep_to_their_axes_and_move_inwards_at_an_end():
    stack = array_stack(ARRAY, "TZCYXS")
    assert stack.nearest((1, 2, 1), "Z", 2) == [(1, 1, 1), (1, 0, 1)]
    assert stack.nearest((1, 2, 1), "T", 8) == [(t, 2, 1) for t in (0, 2, 3)]
    assert stack.nearest((1, 2, 1), "Q", 2) == []


def test_samples_span_one_channel():
    stack = array_stack(ARRAY, "TZCYXS")
    assert stack.samples(1, 3) == [(0, 0, 1), (2, 0, 1), (3, 2, 1)]
    assert stack.samples(0, 99) == list(stack.indices(0))
