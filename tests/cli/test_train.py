import json
import re

import numpy as np
import pytest
import skimage.data
import tifffile

import degrain
from degrain.cli import main
from degrain.evaluate.metrics import psnr


def speckled(picture, seed):
    """Dead and hot pixels, which no shipped model was trained for, on 12-bit values."""
    chance = np.random.default_rng(seed)
    noisy = picture * 16.0 + chance.normal(0, 60, picture.shape)
    noisy += (chance.random(picture.shape) < 0.01) * chance.choice([-1500, 1500], picture.shape)
    return (noisy + 2000).astype(np.uint16)


@pytest.mark.parametrize("halves", [("noisy", "clean"), ("noisy",)])
def test_adapting_to_16_bit_stacks_beats_the_shipped_model_on_another_picture(halves, tmp_path, capsys):
    planes = skimage.data.camera().reshape(4, 128, 512)
    stacks = {"noisy": speckled(planes, 0), "clean": planes.astype(np.uint16) * 16 + 2000}
    for half in halves:
        (tmp_path / half).mkdir()
        tifffile.imwrite(tmp_path / half / "stack.tif", stacks[half], imagej=True, metadata={"axes": "ZYX"})
    run = tmp_path / "run"
    assert main(["train", "--data", str(tmp_path), "--out", str(run), "--steps", "40"]) == 0
    adapted, starting = re.search(
        r"Held-out.*: (\S+) dB; .* had (\S+) dB\n", capsys.readouterr().out
    ).groups()
    assert float(adapted) > float(starting)

    unseen = skimage.data.coins()
    clean, noisy = unseen * 16.0 + 2000, speckled(unseen, 1)
    before, after = (psnr(clean, degrain.denoise(noisy, model=m), 4080) for m in ("fast", run / "model"))
    assert after > before + 0.5
    card = json.loads((run / "model" / "card.json").read_text())
    assert card["channels"] == 1 and len(card["stages"]) > 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fsat"], "no recipe 'fsat'"),
        (["--set", "data.bacth=2"], "did you mean batch"),
        (["--minutes", "nan"], "schedule.minutes"),
        ([], "no images"),
        (["--threads", "5000"], "threads must be"),
        (["--threads", "0"], "threads must be"),
    ],
)
def test_a_mistake_gets_one_line_and_makes_no_folder(arguments, cause, tmp_path, capsys):
    assert main(["train", *arguments, "--data", str(tmp_path), "--out", str(tmp_path / "run")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not (tmp_path / "run").exists()


def test_noisy_pictures_whose_neighbours_share_their_noise_are_refused(tmp_path, capsys):
    noise = np.random.default_rng(0).normal(0, 20, (512, 512))
    tifffile.imwrite(tmp_path / "scan.tif", np.float32(skimage.data.camera() + noise + np.roll(noise, 1, 1)))
    assert main(["train", "--noisy", "--data", str(tmp_path), "--out", str(tmp_path / "run")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "share their noise" in line and not (tmp_path / "run").exists()


def test_export_refuses_a_folder_that_is_not_a_run(tmp_path, capsys):
    assert main(["export", str(tmp_path), "-o", str(tmp_path / "model")]) == 1
    assert "not a run folder" in capsys.readouterr().err
