import math
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training_data import crops, tiny_recipe, with_noise, write_folder

import degrain
from degrain.errors import TrainingError
from degrain.evaluate.metrics import psnr
from degrain.models.catalog import WEIGHTS
from degrain.networks.storage import load_network
from degrain.training.export import export_run
from degrain.training.loop import train
from degrain.training.recipe import list_recipes, load_recipe
from degrain.training.run_folder import CHECKPOINT, read_checkpoint


@pytest.mark.parametrize("name", [name for name in list_recipes() if not name.endswith("-continued")])
def test_every_recipe_takes_steps(name, data, tmp_path):
    changes = {"data.batch": 2, "data.views": 1, "schedule.steps": 2, "schedule.minutes": None}
    changes["optimiser.weight_decay"] = 0  # which would move the weights without any gradient
    network = load_recipe(name).network
    if network.architecture == "dtnet":
        changes["network.arguments.layers"] = 1
    else:
        changes["data.patch"] = 16 if network.architecture == "hdcnn" else 64
    reports, weights = [], []

    def keep(report):
        reports.append(report)
        weights.append(read_checkpoint(tmp_path).weights)

    train(load_recipe(name, changes), data, tmp_path, report=keep)
    assert [report.step for report in reports] == [0, 1, 2]
    assert math.isfinite(reports[-1].loss)
    assert any(not torch.equal(weights[0][key], weights[-1][key]) for key in weights[0] if "weight" in key)


def test_a_run_learns_logs_and_exports_a_model_that_denoises(data, tmp_path):
    recipe = tiny_recipe(80, optimiser__rate=4e-3, noise__sigma=[20, 20], noise__mix={"white": 100})
    record = train(recipe, data / "photos", tmp_path / "run")
    card = export_run(tmp_path / "run", tmp_path / "model")

    clean = crops()[1]
    (noisy,) = with_noise([clean])
    assert psnr(clean, degrain.denoise(noisy, model=tmp_path / "model", sigma=20)) > psnr(clean, noisy) + 3
    assert card.stages[-1]["compute"]["steps"] == 80
    assert card.stages[-1]["data"]["photos"]["files"] == 5
    assert str(tmp_path) not in (tmp_path / "model" / "card.json").read_text()
    log = EventAccumulator(str(tmp_path / "run" / "log")).Reload()
    assert log.Scalars("validation/white")[-1].value == pytest.approx(record.validation["white"])


def test_an_interrupted_run_resumes_with_its_weights_and_moments(data, tmp_path):
    def interrupt(report):
        if report.step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tiny_recipe(5), data, tmp_path, report=interrupt)
    interrupted = read_checkpoint(tmp_path).record
    assert interrupted.step == 3

    reports = []
    train(tiny_recipe(5), data, tmp_path, report=reports.append)
    assert [report.step for report in reports] == [3, 4, 5]
    assert reports[0].validation != interrupted.starting_validation
    assert read_checkpoint(tmp_path).record.starting_validation == interrupted.starting_validation != {}
    assert read_checkpoint(tmp_path).optimiser["adam.0.step"] == 5
    finished = (tmp_path / CHECKPOINT).read_bytes()
    train(tiny_recipe(5), data, tmp_path)
    assert (tmp_path / CHECKPOINT).read_bytes() == finished


def test_a_model_that_leaves_all_noise_in_scores_as_the_noisy_pictures_do(tmp_path):
    folder = write_folder(tmp_path / "noisy", with_noise([np.full((128, 128, 3), 128)] * 2, sigma=20))
    record = train(tiny_recipe(1, optimiser__rate=0, noise__mix={"noisy": 1}), folder, tmp_path / "run")
    both_noises = 10 * math.log10(255**2 / (2 * 20**2))
    assert record.starting_validation["noisy"] == pytest.approx(both_noises, abs=0.5)


def test_a_budget_in_minutes_ends_the_run(data, tmp_path):
    record = train(tiny_recipe(None, schedule__minutes=0.005), data, tmp_path)
    assert record.step > 0 and record.seconds >= 0.3


def test_a_loss_that_is_not_finite_stops_and_keeps_the_last_good_checkpoint(data, tmp_path):
    with pytest.raises(TrainingError, match="stopped being finite"):
        train(tiny_recipe(20, optimiser__rate=1e30), data, tmp_path)
    assert all(value.isfinite().all() for value in read_checkpoint(tmp_path).weights.values())


def test_a_stage_starts_from_another_runs_weights_and_lists_it(data, tmp_path):
    train(tiny_recipe(2), data, tmp_path / "first")
    second = tiny_recipe(1, network__start=str(tmp_path / "first"), optimiser__rate=0)
    assert len(train(second, data, tmp_path / "second").stages()) == 2
    before, after = (read_checkpoint(tmp_path / name).weights for name in ("first", "second"))
    assert all(torch.equal(before[name], after[name]) for name in before)


def test_the_meter_trains_alone_and_a_network_grows_from_a_shallower_one(data, tmp_path):
    train(tiny_recipe(1), data, tmp_path / "first")
    changes = {"network.start": str(tmp_path / "first"), "network.arguments.refining": 2}
    train(tiny_recipe(2, optimiser__loss="meter", **changes), data, tmp_path / "second")
    before, after = (read_checkpoint(tmp_path / name).weights for name in ("first", "second"))
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"meter"} and len(after) == len(before) + 3


def test_a_borrowed_meter_stays_as_it_is_while_the_rest_trains(data, tmp_path):
    train(tiny_recipe(2, network__meter="fast"), data, tmp_path)
    weights, lent = read_checkpoint(tmp_path).weights, load_network(WEIGHTS / "fast-colour").state_dict()
    assert all(torch.equal(weights[name], lent[name]) for name in lent if name.startswith("meter."))
    assert weights["trunk.head.steering.weight"].any()
    with pytest.raises(TrainingError, match="no meter"):
        train(tiny_recipe(1, network__meter="hdcnn"), data, tmp_path / "other")


def test_a_student_follows_its_teacher(data, tmp_path):
    train(tiny_recipe(1, optimiser__rate=0), data, tmp_path / "idle")  # it leaves all noise in
    scores = {}
    for index, teacher in enumerate(["fast", str(tmp_path / "idle")]):
        recipe = tiny_recipe(20, network__teacher=teacher, network__meter="fast", optimiser__rate=4e-3)
        record = train(recipe, data, tmp_path / str(index))
        scores[record.recipe["network"]["teacher"]] = record.validation["white"]
    assert scores["fast"] > scores["idle"] + 1
    for misfit in "hdcnn", "fast-grey":
        with pytest.raises(TrainingError, match="another architecture or other channels"):
            train(tiny_recipe(1, network__teacher=misfit), data, tmp_path / misfit)


def test_the_outer_factor_scales_all_but_the_inner_matrices(data, tmp_path):
    for factor in (0, 1):
        train(tiny_recipe(1, optimiser__outer_factor=factor), data, tmp_path / str(factor))
    held, moved = (read_checkpoint(tmp_path / name).weights for name in "01")
    assert not held["trunk.head.steering.weight"].any() and moved["trunk.head.steering.weight"].any()
    assert torch.equal(held["trunk.up.weight"], moved["trunk.up.weight"])


def test_a_folder_that_holds_something_else_is_left_alone(data, tmp_path):
    train(tiny_recipe(1), data, tmp_path / "run")
    with pytest.raises(TrainingError, match="other settings under 'optimiser'"):
        train(tiny_recipe(1, optimiser__rate=0.5), data, tmp_path / "run")
    with pytest.raises(TrainingError, match="other data"):
        train(tiny_recipe(1), data / "photos", tmp_path / "run")
    with pytest.raises(TrainingError, match="not a run folder"):
        train(tiny_recipe(1), data, tmp_path)
    (tmp_path / "run" / CHECKPOINT).write_bytes(b"half")
    with pytest.raises(TrainingError, match="damaged"):
        train(tiny_recipe(1), data, tmp_path / "run")


def test_a_finished_run_refuses_other_pictures_with_the_same_names(tmp_path):
    train(tiny_recipe(1), write_folder(tmp_path / "a" / "mine", crops(2)), tmp_path / "run")
    with pytest.raises(TrainingError, match="other data"):
        train(tiny_recipe(1), write_folder(tmp_path / "b" / "mine", crops(4)[2:]), tmp_path / "run")


def test_a_checkpoint_with_any_part_zeroed_is_refused(data, tmp_path):
    train(tiny_recipe(1), data, tmp_path)
    whole = (tmp_path / CHECKPOINT).read_bytes()
    quarter = len(whole) // 4
    for start, length in (3 * quarter, quarter), (quarter, 4096), (0, 4096), (200, 50):
        (tmp_path / CHECKPOINT).write_bytes(whole[:start] + bytes(length) + whole[start + length :])
        with pytest.raises(TrainingError, match="damaged"):
            train(tiny_recipe(1), data, tmp_path)
        with pytest.raises(TrainingError, match="damaged"):
            export_run(tmp_path, tmp_path / "model")


def test_a_run_takes_the_threads_that_it_is_given_and_gives_them_back(data, tmp_path):
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert train(tiny_recipe(1), data, tmp_path, device="cpu", threads=1).hardware.startswith("1 x 1 ")
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_two_processes_train_one_model_through_torchrun(data, tmp_path):
    (tmp_path / "tiny.toml").write_text(
        "extends = 'fast'\n[network]\narguments = { widths = [16, 16], depths = [1, 1] }\n"
        "[data]\npatch = 64\nbatch = 2\nviews = 1\nshapes = 0\n"
    )
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [
        "-m",
        "degrain",
        "train",
        "tiny.toml",
        "--data",
        data,
        "--out",
        "run",
        "--steps=3",
        "--device=cpu",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    subprocess.run(
        [sys.executable, *launcher, *loopback, *command], cwd=tmp_path, env=environment, check=True
    )

    record = read_checkpoint(tmp_path / "run").record
    assert (record.step, record.pixels) == (3, 3 * 2 * 2 * 64**2)
    assert record.hardware.startswith("2 x ")
    noisy = with_noise(crops(1))[0] / 255
    assert (
        1e-4 < np.std(degrain.denoise(noisy, model=tmp_path / "run" / "model", sigma=20 / 255) - noisy) < 0.1
    )
