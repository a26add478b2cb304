import json
from pathlib import Path

import pytest
from stand_ins import make_card, make_folder

from degrain.errors import ModelError
from degrain.models import catalog
from degrain.models.card import CARD_FILE, read_card, write_card
from degrain.models.catalog import Model, choose_model, find_models


def test_a_card_reads_back_as_written(tmp_path):
    fields = {"family": "blür", "stages": [{"steps": 3}], "scores": {"validation": 30.5}}
    assert read_card(make_folder(tmp_path / "model", **fields)) == make_card(**fields)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"schema": 3, "channels": "new"}, "newer format"),
        ({"schema": None}, "no schema"),
        ({"geometry": None}, "'geometry' is missing"),
        ({"geometry": {"alignment": 0}}, "'geometry' must be"),
        ({"channels": 2}, "1 or 3"),
        ({"channels": True}, "1 or 3"),
        ({"sigma_range": [50, 10]}, "'sigma_range' must be"),
        ({"graphs": {"int8": "float.onnx"}}, "'graphs' must be"),
        ({"graphs": {"float": "other.onnx"}}, "other.onnx is missing"),
        *[
            ({"graphs": {"float": name}}, "inside the folder")
            for name in ("../x", "/x", "a\\b", "C:x", "..", ".")
        ],
        ({"weights": "../weights.safetensors"}, "inside the folder"),
    ],
)
def test_a_damaged_card_is_refused_with_its_cause(tmp_path, change, cause):
    path = make_folder(tmp_path / "model") / CARD_FILE
    raw = json.loads(path.read_text()) | change
    path.write_text(json.dumps({key: value for key, value in raw.items() if value is not None}))
    with pytest.raises(ModelError, match=cause):
        find_models(path.parent)


@pytest.mark.parametrize("content", [b"", b'{"schema": 1', b"\xff\xfe\x00", b"[]"])
def test_a_file_that_is_no_card_is_refused(tmp_path, content):
    (tmp_path / CARD_FILE).write_bytes(content)
    with pytest.raises(ModelError, match=CARD_FILE):
        read_card(tmp_path)


def test_a_card_that_could_not_be_read_is_not_written(tmp_path):
    with pytest.raises(ModelError, match="channels"):
        write_card(tmp_path, make_card(channels=2))
    assert not list(tmp_path.iterdir())


def test_models_are_found_by_name_or_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "WEIGHTS", tmp_path / "shipped")
    monkeypatch.chdir(tmp_path)
    shipped = [make_folder(tmp_path / "shipped" / name, family="fast") for name in ("a", "b")]
    own = [make_folder(tmp_path / "fast" / name) for name in ("colour", "grey")]

    def folders(name):
        return [model.folder for model in find_models(name)]

    assert folders("fast") == shipped
    assert folders("b") == shipped[1:]
    assert folders("./fast") == folders(Path("fast")) == own
    assert folders(own[0]) == own[:1]
    with pytest.raises(ModelError, match=r"unknown model 'fats'.* fast"):
        find_models("fats")
    with pytest.raises(ModelError, match="not a model folder"):
        find_models(tmp_path)


@pytest.mark.parametrize(
    ("channels", "sigma", "expected"),
    [(1, 25, "25"), (1, 49, "50"), (1, 20, "blind"), (1, None, "blind"), (1, 90, "blind"), (3, 25, "colour")],
)
def test_per_sigma_weights_are_chosen_where_they_fit(channels, sigma, expected):
    models = [Model(Path(str(level)), make_card(sigma_range=(level, level))) for level in (15, 25, 50)]
    models += [
        Model(Path(name), make_card(n, sigma_range=(0, 55))) for name, n in [("blind", 1), ("colour", 3)]
    ]
    assert choose_model(models, channels, sigma).folder.name == expected
