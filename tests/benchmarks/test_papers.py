import json
from statistics import fmean

import numpy as np
import pytest
import tifffile
from perturbed_networks import SMALL, perturbed

from degrain.evaluate import evaluate
from degrain.pipeline.denoiser import load_model
from degrain.training.export import export_network


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("papers"), np.random.default_rng(0)
    for name, count, shape in ("set12", 12, (24, 24)), ("bsd68", 1, (50, 56)), ("cbsd68", 3, (50, 56, 3)):
        (root / name).mkdir()
        for index in range(count):
            tifffile.imwrite(
                root / name / f"{index:02}.tif", random.integers(256, size=shape, dtype=np.uint8)
            )
    stage = {"compute": {"minutes": 1.5, "gigapixels": 0.25, "hardware": "an abacus"}}
    for name, architecture, sigmas in ("fixed", "hdcnn", (25, 25)), ("blind", "dtnet", (0, 55)):
        arguments = SMALL[architecture]
        options = {"architecture": architecture, "arguments": arguments, "sigma_range": sigmas}
        export_network(
            perturbed(architecture, **arguments), root / "models" / name, stages=[stage] * 2, **options
        )
    return root


def test_the_published_pictures_average_to_the_published_means(script):
    published = script("papers_published")
    for (method, sigma), scores in published.BY_PICTURE.items():
        mean = published.MEANS[method, "set12"][published.SIGMAS.index(sigma)]
        assert fmean(scores) == pytest.approx(mean, abs=0.015)


def test_the_reproduction_scores_draws_and_resumes(script, root, tmp_path, monkeypatch, capsys):
    papers = script("papers")
    monkeypatch.setattr(papers, "SIDES", (8, 16, 24))
    papers.main(data=root, out=tmp_path, models=root / "models", device="cpu")
    tables = capsys.readouterr().out
    psnr = evaluate(load_model(root / "models/fixed", device="cpu"), root / "bsd68", sigma=25).psnr
    assert f"| HDCNN | BSD68 | no weights | {psnr:.2f} (29.25) | no weights |" in tables
    assert "3.0 min on an abacus" in tables
    assert len(json.loads((tmp_path / "results.json").read_text())["scores"]) == 2 + 6
    assert len(list(tmp_path.glob("*.png"))) == 4

    monkeypatch.setattr(papers, "load_model", lambda *_, **__: pytest.fail("it started again"))
    papers.main(data=root, out=tmp_path, models=root / "models", device="cpu", figures=False)
    assert capsys.readouterr().out == tables


def test_the_overlap_table_has_a_row_for_each(script, root, capsys):
    script("papers_overlap").main(data=root / "bsd68", model=str(root / "models/blind"), overlaps=(0, 24))
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.split(" | ")[:2] for row in rows] == [["| 0", "1.00"], ["| 24", "4.00"]]


def test_ablations_are_trained_and_scored_with_their_spread(script, root, tmp_path, monkeypatch, capsys):
    ablations = script("ablations")
    monkeypatch.setitem(ablations.ABLATIONS, "dtnet", {"mdeb": 31.57})
    changes = ["network.arguments.layers=1", "data.batch=2", "data.scales=[1]", "schedule.warmup=0"]
    options = {"steps": 1, "seeds": 2, "changes": changes, "out": tmp_path, "device": "cpu", "limit": 1}
    ablations.main("dtnet", train=root / "cbsd68", data=root, **options)
    without, parameters, _, spread, paper, _ = (
        capsys.readouterr().out.splitlines()[2].strip("| ").split(" | ")
    )
    assert (without, parameters, paper) == ("mdeb", "1,414,851", "31.57")
    assert float(spread) > 0
