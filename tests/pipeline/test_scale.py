import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stand_ins import noisy_ramp

from degrain.noise import NO_LIMIT
from degrain.pipeline.scale import find_scale


@given(st.integers(-30, 30), st.floats(-1000, 1000))
def test_the_network_sees_the_same_whatever_the_gain_and_offset(exponent, offset):
    plane = noisy_ramp((40, 50, 1), np.float64)
    moved = (plane + offset) * 10.0**exponent
    np.testing.assert_allclose(
        find_scale(moved).to_network(moved), find_scale(plane).to_network(plane), atol=1e-5
    )


@pytest.mark.parametrize("marker", [-9999, -3.4e38, 65535, np.nan])
def test_a_common_marker_is_hidden_and_a_bright_part_is_not(marker):
    plane = noisy_ramp((60, 60, 1), np.float32, 100, 200)
    plane[40:50, 40:50] *= 20
    plane[:10, :10] = marker
    hidden = find_scale(plane).hidden(plane)
    assert hidden[:10, :10].all() and hidden.sum() == 100


def test_clipping_is_found_only_where_values_pile_up():
    plane = np.random.default_rng(0).normal(0, 1, (100, 100, 1))
    assert find_scale(plane).clipped == (-NO_LIMIT, NO_LIMIT)
    assert find_scale(plane.clip(-1, None)).clipped == (0, NO_LIMIT)
    assert find_scale(plane.clip(None, 2)).clipped == (-NO_LIMIT, 1)
