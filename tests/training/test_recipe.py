import json
from dataclasses import asdict

import pytest

from degrain.errors import InputError
from degrain.training.optimiser import rate_factor
from degrain.training.recipe import list_recipes, load_recipe, parse_changes, recipe_from_table


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[optimiser]\nrat = 1e-3", "'optimiser.rat': did you mean rate"),
        ("[optimizer]\nrate = 1e-3", "did you mean optimiser"),
        ("[data]\nbatch = 'many'", "'data.batch' must be a whole number"),
        ("[data]\nbatch = true", "'data.batch' must be a whole number"),
        ("[optimiser]\nrate = nan", "must be a number"),
        ("[noise]\nsigma = 25", "a list of 2"),
        ("[noise]\nsigma = [50, 5]", "lower end first"),
        ("[network]\nchannels = 2", "must be 1 or 3"),
        ("[schedule]\nminutes = 0", "above 0"),
        ("[data", "TOML"),
    ],
)
def test_a_wrong_recipe_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(f"extends = 'hdcnn'\n{text}")
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "mine.toml")


def test_a_file_saved_on_windows_extends_its_neighbour(tmp_path):
    (tmp_path / "base.toml").write_text("extends = 'hdcnn'\n[data]\nbatch = 6")
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbfextends = 'base.toml'\r\n[data]\r\npatch = 32\r\n")
    recipe = load_recipe(tmp_path / "mine.toml", parse_changes(["noise.sigma=[5, 9]", "network.start=a/b"]))
    assert (recipe.data.batch, recipe.data.patch, recipe.noise.sigma) == (6, 32, (5, 9))
    assert (recipe.network.architecture, recipe.network.start) == ("hdcnn", "a/b")


def test_a_recipe_cannot_extend_itself(tmp_path):
    (tmp_path / "mine.toml").write_text("extends = 'mine.toml'")
    with pytest.raises(InputError, match="extends itself"):
        load_recipe(tmp_path / "mine.toml")


@pytest.mark.parametrize("name", list_recipes())
def test_a_recipe_survives_being_stored_in_a_run(name):
    recipe = load_recipe(name)
    assert recipe_from_table(json.loads(json.dumps(asdict(recipe)))) == recipe


def test_the_papers_schedule_drops_tenfold_after_epochs_20_35_and_45():
    schedule = load_recipe("hdcnn-paper").schedule
    factors = [rate_factor(schedule, 1000, (epoch - 0.5) / 50) for epoch in (20, 21, 35, 36, 45, 46)]
    assert factors == pytest.approx([1, 0.1, 0.1, 0.01, 0.01, 0.001])


def test_the_modern_schedule_warms_up_and_ends_at_zero():
    schedule = load_recipe("fast").schedule
    assert rate_factor(schedule, 0, 0) < 0.01
    assert [rate_factor(schedule, 1000, share) for share in (0.2, 0.6, 1)] == pytest.approx([1, 0.5, 0])
