import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

import degrain
from degrain.cli import main
from degrain.core.arrays import array_stack
from degrain.core.stack import Plane, Stack
from degrain.pipeline.controls import Controls
from degrain.pipeline.neighbours import merging, reading
from degrain.pipeline.prepared import Prepared
from degrain.pipeline.regions import RegionCache
from degrain.pipeline.stacks import StackLoop
from degrain.pipeline.tiling import Box

FAST = degrain.load_model("fast", threads=1)
CAMERA = data.camera().astype(float)
SCENE = CAMERA[90:218, 180:308]
STILL = np.stack([SCENE] * 9)


def white(shape, sigma=25, seed=0):
    return np.random.default_rng(seed).normal(0, sigma, shape)


def middle(stack, sigma=None, neighbours=True, axes="TYX"):
    """Only the middle plane, which is all that most tests look at."""
    loop = StackLoop(Prepared(FAST.runner, [], sigma), Controls(), neighbours)
    return next(loop.run([(array_stack(stack.astype(np.float32), axes), (len(stack) // 2,))])).pixels


def gain(noisy, clean, sigma=None, axes="TYX", where=...):
    """In dB, over the plane alone."""
    errors = (middle(noisy, sigma, on, axes) - clean[len(clean) // 2] for on in (False, True))
    alone, helped = (np.mean(error[where] ** 2) for error in errors)
    return 10 * np.log10(alone / helped)


def panned(down, across):
    area = CAMERA[30:280, 120:370]
    return np.stack([ndimage.shift(area, (t * down, t * across))[60:188, 60:188] for t in range(-4, 5)])


def spots(seed=0):
    """A z-stack of points under a microscope's blur."""
    points = np.random.default_rng(seed).random((17, 128, 128)) < 0.002
    return 30 + 5000 * ndimage.gaussian_filter(points.astype(float), 1.5)[4:13]


@pytest.mark.parametrize("sigma", [25, None])
@pytest.mark.parametrize(("clean", "least"), [(STILL, 4), (panned(1.3, -5.6), 1.3), (spots(), 1.5)])
def test_planes_that_show_the_same_help(clean, least, sigma):
    assert gain(clean + white(clean.shape), clean, sigma) > least


@pytest.mark.parametrize("photons", [0.2, 3, 100])
def test_shot_noise_needs_no_sigma(photons):
    clean = STILL * photons / STILL.mean()
    noisy = np.random.default_rng(0).poisson(clean)
    assert gain(noisy, clean) > 1.5
    assert middle(noisy).mean() == pytest.approx(noisy[4].mean(), rel=0.02)


def test_colour_gains_and_a_change_of_hue_alone_leaves_no_ghost():
    clean = np.stack([data.astronaut()[60:156, 170:266].astype(float)] * 9)
    clean[:4, 40:56, 40:56] += [50, 0, -50]
    noisy = clean + white(clean.shape)
    assert gain(noisy, clean, axes="TYXS") > 2.5
    error = middle(noisy, axes="TYXS") - clean[4]
    assert abs(error[42:54, 42:54].mean((0, 1))).max() < 4


def test_unrelated_pages_come_out_as_they_do_alone():
    photos = [CAMERA[y : y + 96, x : x + 96] for y in (80, 200, 330) for x in (100, 220, 340)]
    for clean in np.stack(photos), np.stack([spots(seed)[4] for seed in range(9)]):
        noisy = clean + white(clean.shape)
        np.testing.assert_array_equal(middle(noisy), middle(noisy, neighbours=False))


def test_planes_before_a_cut_do_not_show_through():
    clean = np.concatenate([[data.coins()[:128, :128]] * 4, STILL[4:]])
    noisy = clean + white(clean.shape)
    assert gain(noisy, clean) > gain(noisy[[5, 6, 4, 7, 8]], STILL[:5]) - 0.3 > 2


def test_a_part_that_churns_costs_nothing_while_the_rest_gains():
    clean = STILL.copy()
    clean[..., 64:] += ndimage.gaussian_filter(white((9, 128, 64), 150, seed=1), (0, 1.5, 1.5))
    noisy = clean + white(clean.shape)
    assert gain(noisy, clean, where=np.s_[:, 64:]) > -0.1
    assert gain(noisy, clean, where=np.s_[:, :32]) > 2


def test_a_flash_keeps_its_height_and_stays_in_its_frame():
    distance = np.hypot(*(np.indices(SCENE.shape) % 43 - 21))
    dark, found = STILL + white(STILL.shape), []
    for frame in 4, 3, 5:
        lit = dark.copy()
        lit[frame, distance <= 4] += 100
        found.append((middle(lit) - middle(dark))[distance <= 3].mean() / 100)
    assert found[0] == pytest.approx(1, abs=0.05)
    assert np.abs(found[1:]).max() < 0.02


def test_each_frame_keeps_its_own_brightness():
    clean = STILL + np.array([9, -5, 30, 4, -6, 12, 7, 20, 5])[:, None, None]
    noisy = clean + white(clean.shape)
    assert gain(noisy, clean) > 3.5
    assert middle(noisy).mean() == pytest.approx(noisy[4].mean(), abs=0.5)


@pytest.mark.parametrize("sigma", [25, None])
@pytest.mark.parametrize("clean", [STILL, panned(0.4, 1.2), spots()])
@pytest.mark.parametrize("repeats", ["pattern", "strong pattern", "near copies", "running mean"])
def test_noise_that_repeats_is_not_taken_for_the_scene(clean, sigma, repeats):
    fresh, pattern = white(clean.shape), white(SCENE.shape, seed=1)
    noise = {
        "pattern": 0.8 * fresh + 0.6 * pattern,
        "strong pattern": 0.3 * fresh + 0.954 * pattern,
        "near copies": fresh[np.arange(9) // 3] + 0.02 * white(clean.shape, seed=2),
        "running mean": (fresh + np.roll(fresh, 1, 0) + np.roll(fresh, 2, 0)) / 3**0.5,
    }[repeats]
    assert gain(clean + noise, clean, sigma) > (1 if repeats == "pattern" and clean is STILL else -0.15)


def test_copies_blanks_and_masks_are_no_neighbours():
    noisy = SCENE + white(SCENE.shape)
    stack = np.stack([noisy, 0 * noisy, noisy, 255.0 * (SCENE > 100), noisy])
    np.testing.assert_array_equal(middle(stack), middle(stack, neighbours=False))


@pytest.mark.parametrize("sigma", [25, None])
def test_clipped_noise_does_not_lift_the_blacks(sigma):
    clean = (STILL - 30).clip(0) * 1.2
    noisy = (clean + white(clean.shape)).clip(0, 255).round()
    assert gain(noisy, clean, sigma, where=clean[4] < 12) > 0


def test_gaps_in_a_neighbour_stay_there():
    noisy = STILL + white(STILL.shape)
    noisy[3, 20:70, 30:90], noisy[5, ::9, ::7], noisy[4, 100, 100] = np.nan, np.inf, np.nan
    assert np.argwhere(~np.isfinite(middle(noisy))).tolist() == [[100, 100]]
    assert gain(noisy, STILL, where=np.s_[20:70, 30:90]) > 1.5


def test_gain_and_offset_change_nothing():
    noisy = STILL + white(STILL.shape)
    difference = (middle(noisy * 1e-9 - 3e-7) + 3e-7) * 1e9 - middle(noisy)
    assert difference.std() < 1


def test_tiles_leave_no_seams(monkeypatch):
    clean = np.stack([CAMERA[90:160, 100:400]] * 9)
    noisy = clean + white(clean.shape)
    seams = np.s_[:, np.r_[88:104, 184:200]]
    whole = gain(noisy, clean, 25, where=seams)
    monkeypatch.setattr(merging, "TILE", 64)
    assert gain(noisy, clean, 25, where=seams) == pytest.approx(whole, abs=0.3)


@settings(max_examples=25)
@given(
    shape=st.tuples(st.integers(2, 4), st.integers(1, 70), st.integers(1, 70)),
    dtype=st.sampled_from(["u1", "i2", ">u2", "i8", "f2", "f8"]),
    levels=st.lists(st.sampled_from([0, 1e-3, 1, 20]), min_size=4, max_size=4),
    sigma=st.sampled_from([None, 1e-12, 20, 1e12]),
)
@pytest.mark.filterwarnings("error")
def test_any_stack_gives_a_finite_result(shape, dtype, levels, sigma):
    noise = white(shape, 1) * np.reshape(levels[: shape[0]], (-1, 1, 1))
    noisy = (SCENE[: shape[1], : shape[2]] + noise).clip(0, 255).astype(dtype)
    result = FAST(noisy, axes="ZYX", sigma=sigma)
    assert (result.shape, result.dtype) == (shape, noisy.dtype)
    assert np.isfinite(result).all()


SMALL = (CAMERA[120:168, 250:306] + white((4, 48, 56), 15)).clip(0, 255).astype(np.uint8)
ALONE = np.stack([FAST(plane) for plane in SMALL])


@pytest.mark.parametrize("letter", "ZTIQCP")
def test_only_sequences_have_neighbours(letter):
    assert np.array_equal(FAST(SMALL, axes=f"{letter}YX"), ALONE) == (letter in "CP")
    np.testing.assert_array_equal(degrain.denoise(SMALL, axes=f"{letter}YX", neighbours=False), ALONE)


def test_a_plane_has_neighbours_in_both_depth_and_time():
    stack = array_stack(np.zeros((9, 2, 9, 20, 20)), "TCZYX")
    found = reading.neighbour_indices(stack, (4, 1, 0), stack.read((4, 1, 0)))
    assert found == [(4, 1, 1), (3, 1, 0), (5, 1, 0), (4, 1, 2), (2, 1, 0), (6, 1, 0), (4, 1, 3), (1, 1, 0)]


def test_a_huge_plane_has_fewer_neighbours():
    stack = Stack("Z", (20,), lambda index: Plane(np.broadcast_to(np.uint8(0), (8000, 9000)), "grey"))
    assert reading.neighbour_indices(stack, (5,), stack.read((5,))) == [(4,), (6,)]


def test_a_model_without_a_map_denoises_each_plane_alone():
    hdcnn = degrain.load_model("hdcnn")
    np.testing.assert_array_equal(hdcnn(SMALL[:2], axes="ZYX"), [hdcnn(plane) for plane in SMALL[:2]])


def test_threads_change_nothing():
    threaded = degrain.load_model("fast", threads=2)
    np.testing.assert_array_equal(threaded(SMALL, axes="TYX"), FAST(SMALL, axes="TYX"))


@pytest.mark.parametrize("neighbours", [True, False])
def test_a_region_of_one_plane_is_what_the_whole_run_gives(neighbours):
    noisy, box = SMALL.astype(np.float32), Box(33, 5, 12, 20)
    regions = RegionCache.of(array_stack(noisy, "TYX"), (1,), [FAST.prepare(noisy[:1])], neighbours)
    expected = FAST(noisy, axes="TYX", neighbours=neighbours)[1][box.slices]
    np.testing.assert_allclose(noisy[1][box.slices] - regions.removed(box)[..., 0], expected, atol=1e-3)


def test_a_long_stack_is_read_once_and_only_a_window_is_held():
    reads = []

    def read(index):
        reads.append(index)
        return Plane(np.ones((256, 256), np.uint8), "grey")

    stack, reader = Stack("TC", (200, 2), read), reading.NeighbourReader()
    tracemalloc.start()
    for index in stack.indices():
        reader.read(stack, index)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(reads) == list(stack.indices())
    assert peak < 24 * 256 * 256


@pytest.mark.usefixtures("in_tmp_path")
def test_the_command_has_the_option_and_its_record_tells_the_outputs_apart():
    tifffile.imwrite("stack.tif", SMALL, photometric="minisblack")
    assert main(["stack.tif", "-o", "out.tif"]) == 0
    np.testing.assert_array_equal(tifffile.imread("out.tif"), FAST(SMALL, axes="ZYX"))
    assert main(["stack.tif", "-o", "out.tif", "--no-neighbours"]) == 1
    assert main(["stack.tif", "-o", "out.tif", "--no-neighbours", "--overwrite"]) == 0
    np.testing.assert_array_equal(tifffile.imread("out.tif"), ALONE)


@pytest.mark.usefixtures("in_tmp_path")
def test_the_reported_noise_is_that_of_every_plane_before_averaging():
    levels = np.where(np.arange(17) % 2, 30, 10)[:, None, None]  # any nine, evenly spread, have only one
    noisy = SCENE[:64, :64] + levels * white((17, 64, 64), 1)
    tifffile.imwrite("stack.tif", noisy.astype(np.float32))
    (result,) = degrain.denoise_files("stack.tif")
    assert result.noise == pytest.approx(np.sqrt(np.mean(levels**2)), rel=0.15)
