import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stand_ins import BoxBlur

from degrain.core.types import Geometry
from degrain.pipeline.tiling import Box, TiledRun, plan_blend, plan_tiles, reflect_to


@st.composite
def shapes_and_regions(draw, largest):
    height, width = draw(st.integers(1, largest)), draw(st.integers(1, largest))
    if draw(st.booleans()):
        return (height, width), Box(0, 0, height, width)
    top, left = draw(st.integers(0, height - 1)), draw(st.integers(0, width - 1))
    return (height, width), Box(
        top, left, draw(st.integers(1, height - top)), draw(st.integers(1, width - left))
    )


def tiled_run(picture, region, network, workers=1):
    found = np.full(picture.shape, np.nan, np.float32)
    shares = []

    def write(box, noise):
        assert np.isnan(found[:, *box.slices]).all()
        found[:, *box.slices] = noise

    def read(box):
        return picture[:, *box.slices].copy()

    def run_network(batch, boxes):
        for tile, box in zip(batch, boxes, strict=True):
            inside = read(box)
            np.testing.assert_array_equal(tile[:, : inside.shape[1], : inside.shape[2]], inside)
        return network(batch)

    return (
        TiledRun(picture.shape[1:], region, read, run_network, write, workers, shares.append),
        found,
        shares,
    )


def random_picture(shape):
    return np.random.default_rng(0).random((2, *shape), np.float32)


@given(
    shapes_and_regions(12000),
    st.sampled_from([1, 8, 16]),
    st.integers(0, 100),
    st.integers(100_000, 1_500_000),
    st.integers(1, 16),
)
def test_a_plan_covers_the_region_with_even_tiles_on_the_grid(case, alignment, halo, max_pixels, workers):
    shape, region = case
    tiles = plan_tiles(shape, region, Geometry(alignment, halo), max_pixels, workers)
    assert sum(tile.target.height * tile.target.width for tile in tiles) == region.height * region.width
    assert len({tile.source[2:] for tile in tiles}) == 1
    for source, target in tiles:
        assert all(number % alignment == 0 for number in source)
        assert source.height * source.width <= max(max_pixels, (3 * 112 + 16) ** 2)
        assert source.top + source.height < shape[0] + alignment
        assert source.left + source.width < shape[1] + alignment
        needed = Box(target.top - halo, target.left - halo, target.height + 2 * halo, target.width + 2 * halo)
        needed = needed.overlap(Box(0, 0, *shape))
        assert needed.overlap(source) == needed


@pytest.mark.parametrize(("shape", "waste"), [((1500, 2000), 1.08), ((4000, 6000), 1.22), ((321, 481), 1.35)])
def test_a_plan_shares_work_evenly_with_little_halo(shape, waste):
    tiles = plan_tiles(shape, Box(0, 0, *shape), Geometry(8, 64), 1_800_000, workers=2)
    assert len(tiles) % 2 == 0
    assert sum(tile.source.height * tile.source.width for tile in tiles) < waste * shape[0] * shape[1]


@given(
    shapes_and_regions(90),
    st.sampled_from([1, 2, 8]),
    st.integers(0, 5),
    st.integers(200, 3000),
    st.integers(1, 3),
)
def test_tiled_equals_untiled(case, alignment, halo, max_pixels, workers):
    shape, region = case
    picture, network = random_picture(shape), BoxBlur(halo, alignment)
    run, found, shares = tiled_run(picture, region, network, workers)
    run.exact(Geometry(alignment, halo), max_pixels)
    whole = reflect_to(picture, *(side + -side % alignment for side in shape))
    expected = (whole - network(whole[None])[0])[:, *region.slices]
    np.testing.assert_array_equal(found[:, *region.slices], expected)
    assert shares == sorted(shares)
    assert shares[-1] == 1


@given(st.integers(1, 400), st.integers(0, 47))
def test_blend_weights_sum_to_one(length, overlap):
    total = np.zeros(max(length, 48))
    for origin, weights in plan_blend(length, 48, overlap):
        total[origin : origin + 48] += weights
    np.testing.assert_allclose(total, 1, atol=1e-5)


@given(shapes_and_regions(60), st.integers(0, 9), st.integers(1, 7), st.integers(1, 3))
def test_a_blended_region_equals_that_part_of_the_whole(case, overlap, batch, workers):
    shape, region = case
    picture = random_picture(shape)

    def network(tiles):
        assert tiles.shape[2:] == (12, 12)
        return tiles / 2 + tiles.mean(axis=(2, 3), keepdims=True)

    whole, expected, _ = tiled_run(picture, Box(0, 0, *shape), network)
    whole.blended(12, overlap, 1)
    run, found, shares = tiled_run(picture, region, network, workers)
    run.blended(12, overlap, batch)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found[:, *region.slices], expected[:, *region.slices], atol=1e-6)
    assert shares[-1] == 1


def test_blending_leaves_no_seam_where_tiles_disagree():
    offsets = itertools.cycle([0.0, 1.0])
    run, found, shares = tiled_run(
        np.zeros((1, 144, 144), np.float32), Box(0, 0, 144, 144), lambda tiles: tiles + next(offsets)
    )
    run.blended(48, 16, 1)
    assert np.ptp(found) == pytest.approx(1)
    assert np.abs(np.diff(found)).max() < 0.11
    assert shares[0] == 1 / 16
