import json

import pytest
import tifffile
from skimage import data
from stand_ins import make_folder

from degrain.cli import main
from degrain.models import catalog


@pytest.fixture
def folder(tmp_path):
    tifffile.imwrite(tmp_path / "[bold]a:smile:.tif", data.camera()[100:196, 200:296])
    return str(tmp_path)


def test_eval_prints_the_same_scores_as_json_and_as_a_table(folder, capsys):
    assert main(["eval", folder, "--sigma", "25", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    [image] = report["images"]
    assert report["mean"]["psnr"] == image["psnr"] > image["noisy_psnr"] + 6
    assert main(["eval", folder, "--sigma", "25"]) == 0
    row = capsys.readouterr().out.splitlines()[1].split()
    assert [row[0], *row[2:4]] == ["[bold]a:smile:.tif", f"{image['psnr']:.2f}", f"{image['ssim']:.4f}"]


def test_models_lists_every_shipped_folder(capsys):
    assert main(["models"]) == 0
    table = capsys.readouterr().out
    assert main(["models", "--json"]) == 0
    cards = json.loads(capsys.readouterr().out)
    assert {card["channels"] for card in cards if card["family"] == "fast"} == {1, 3}
    assert all(model.folder.name in table for model in catalog.list_models())


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ([], 1, "give the sigma"),
        (["--sigma", "nan"], 1, "sigma must be"),
        (["--sigma", "much"], 2, "--sigma"),
        (["--sigam", "5"], 2, "--sigam"),
        (["--model", "a\nb\x1b[2J"], 1, r"unknown model 'a\nb\x1b[2J'"),
        (["--device", "abacus"], 1, "device must be"),
        (["--threads", "0"], 1, "threads must be"),
    ],
)
def test_a_mistake_gets_one_line(folder, capsys, options, status, cause):
    assert main(["eval", folder, *options]) == status
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_damaged_model_gets_one_line(folder, tmp_path, capfd):
    model = make_folder(tmp_path / "model")
    (model / "weights.safetensors").write_bytes(b"not weights")
    assert main(["eval", folder, "--sigma", "25", "--model", str(model), "--device", "cpu"]) == 1
    [line] = capfd.readouterr().err.splitlines()
    assert "damaged" in line


def test_an_interrupt_gets_one_line(monkeypatch, capsys):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(catalog, "list_models", interrupt)
    assert main(["models"]) == 130
    assert capsys.readouterr().err == "degrain: interrupted\n"
