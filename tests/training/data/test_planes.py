import numpy as np
import pytest
import skimage.data
import tifffile
import torch
from scipy.ndimage import gaussian_filter1d
from training_data import tiny_recipe

from degrain.errors import TrainingError
from degrain.networks import build
from degrain.training.data.makers import held_out_maker, training_maker
from degrain.training.data.planes import read_plane_pairs
from degrain.training.data.sources import find_sources
from degrain.training.data.split import Split
from degrain.training.loop import train
from degrain.training.objective import Objective

PHOTO = skimage.data.camera().astype(float)
SCENE = PHOTO[60:190, 130:330]
PAN = [PHOTO[60:190, 130 + step : 330 + step] for step in (0, 3, 6)]
RECIPE = tiny_recipe(1, noise__mix={"noisy": 1}, network__channels=1, data__reuse=2)


def write(path, scenes, axes="TYX", shared=True):
    noise = np.random.default_rng(0).normal(0, 15, np.shape(scenes))
    noise = 2 * gaussian_filter1d(noise, 1) if shared else noise
    tifffile.imwrite(path, np.uint16(2000 + 16 * (scenes + noise)), imagej=True, metadata={"axes": axes})
    return path


def makers(folder):
    split = Split.of(find_sources(folder, all_noisy=True), 12)
    training = training_maker(split, RECIPE, 1, torch.Generator().manual_seed(0), torch.zeros_like)
    return training, held_out_maker(split, training)


@pytest.mark.parametrize("axes", ["TZ", "ZT"])
def test_pairs_keep_to_a_channel_and_follow_the_axis_that_changes_least(axes, tmp_path):
    slices = np.array([[SCENE, 255 - SCENE], [SCENE[::-1], 255 - SCENE[::-1]]])
    scenes = np.stack([slices] * 3, axes.index("T"))
    pairs = list(read_plane_pairs(write(tmp_path / "stack.tif", scenes, "TZCYX"), 1))
    assert len(pairs) == 2 * 2 * 2
    for first, second, agrees in torch.stack(pairs).float():
        assert agrees.mean() > 0.7 and (first - second).mean().abs() < 0.005
        assert (first - second).std() < 0.5 * first.std()


@pytest.mark.parametrize(
    ("scenes", "shared", "kind"),
    [([SCENE] * 3, True, "planes"), ([SCENE] * 3, False, "planes"), (PAN, False, "noisy")],
)
def test_adjacent_planes_are_used_if_they_agree(scenes, shared, kind, tmp_path):
    write(tmp_path / "stack.tif", scenes, shared=shared)
    assert [list(maker.shares) for maker in makers(tmp_path)] == [[kind], [kind]]


def test_a_steady_change_that_no_cell_shows_rules_out_a_stack(tmp_path):
    step = gaussian_filter1d(np.random.default_rng(1).normal(0, 18, SCENE.shape), 1)
    scenes = [SCENE - step, SCENE, SCENE + step]
    assert list(read_plane_pairs(write(tmp_path / "two.tif", scenes[:2]), 1))
    assert not list(read_plane_pairs(write(tmp_path / "three.tif", scenes), 1))


def test_shared_noise_in_planes_that_differ_is_refused(tmp_path):
    write(tmp_path / "stack.tif", PAN)
    with pytest.raises(TrainingError, match="share their noise"):
        makers(tmp_path)


def test_a_run_ends_after_its_passes_over_the_planes(tmp_path):
    recipe = tiny_recipe(50, noise__mix={"noisy": 1}, schedule__passes=2, data__held_out=0)
    write(tmp_path / "stack.tif", [SCENE] * 3)
    for _ in "run", "again":
        record = train(recipe, tmp_path, tmp_path / "run", noisy=True)
        assert record.pixels / (2 * SCENE.size) == pytest.approx(2, abs=0.3)


def test_what_only_one_plane_shows_is_not_learnt_from(tmp_path):
    lit = SCENE.copy()
    lit[50:62, 82:94] += 250
    write(tmp_path / "stack.tif", [SCENE, lit])
    training, _ = makers(tmp_path)
    objective = Objective(build("hdcnn", 1, {"without": "rvb"}), RECIPE, torch.device("cpu"))
    flashes = 0
    for examples, _ in zip(training.batches(), range(6), strict=False):
        target = examples.target.requires_grad_()
        (pull,) = torch.autograd.grad(objective(examples), target)
        differs = (target - examples.noisy).abs() > 0.6
        assert pull.any() and not pull[differs].any()
        flashes += differs.sum()
    assert flashes
