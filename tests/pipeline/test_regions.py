import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from stand_ins import blur_denoiser, noisy_ramp

from degrain.core.stack import Plane
from degrain.pipeline.regions import RegionCache, gaps
from degrain.pipeline.tiling import Box


def test_regions_add_up_to_the_whole_and_nothing_is_done_twice():
    denoiser, backend = blur_denoiser()
    inks = Plane(noisy_ramp((90, 100, 4)), "cmyk")
    cache = RegionCache(inks, [denoiser.prepare([part]) for part in inks.parts])
    for box in Box(40, 10, 20, 70), Box(0, 50, 90, 5), Box(0, 0, 90, 100):
        found = cache.removed(box)
    calls = len(backend.calls)
    cache.removed(Box(5, 5, 60, 60))
    assert (len(backend.calls), len(backend.measured)) == (calls, 4)
    np.testing.assert_allclose(found, inks.pixels - denoiser(inks.pixels, axes="YXC"), atol=1e-6)


def test_abandoned_work_leaves_the_cache_right():
    denoiser, _ = blur_denoiser()
    inks, whole, shares = Plane(noisy_ramp((40, 50, 4)), "cmyk"), Box(0, 0, 40, 50), []
    cache = RegionCache(inks, [denoiser.prepare([part]) for part in inks.parts])

    def stop_halfway(share):
        if share > 0.5:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        cache.removed(whole, stop_halfway)
    found = cache.removed(whole, shares.append)
    assert (shares, shares[-1]) == (sorted(shares), 1)
    np.testing.assert_allclose(found, inks.pixels - denoiser(inks.pixels, axes="YXC"), atol=1e-6)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)))
def test_gaps_cover_each_unknown_cell_once(known):
    covered = np.zeros(known.shape, int)
    for gap in gaps(known):
        covered[gap.slices] += 1
    assert np.array_equal(covered, ~known)
