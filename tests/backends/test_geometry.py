import dataclasses
import json
import shutil

import pytest
from perturbed_networks import noisy_batch

import degrain
from degrain.backends import open_backend
from degrain.backends.geometry import check_geometry
from degrain.errors import ModelError
from degrain.models.card import CARD_FILE
from degrain.models.catalog import WEIGHTS, find_models, list_models


def opened_with(name, **geometry):
    (model,) = find_models(name)
    card = dataclasses.replace(model.card, geometry=dataclasses.replace(model.card.geometry, **geometry))
    return open_backend(model.folder, model.card, device="cpu"), card, model.folder


@pytest.mark.parametrize("name", [model.folder.name for model in list_models()])
def test_every_shipped_geometry_fits(name):
    check_geometry(*opened_with(name))


@pytest.mark.parametrize(
    ("name", "misfits"),
    [
        ("fast-grey", [*({"alignment": side} for side in (1, 2, 3, 4, 9, 12)), {"tile": 50}, {"halo": 0}]),
        ("hdcnn-grey", [{"halo": 0}]),
        ("dtnet-grey", [{"tile": None}, {"tile": 64}, {"tile": None, "alignment": 48}]),
    ],
)
def test_a_geometry_that_does_not_fit_is_refused(name, misfits):
    for geometry in misfits:
        with pytest.raises(ModelError, match="geometry does not fit"):
            check_geometry(*opened_with(name, **geometry))


@pytest.mark.parametrize("change", [{"alignment": 3}, {"halo": 10**9}])
def test_denoising_with_such_a_card_gives_one_line(change, tmp_path, capfd):
    path = shutil.copytree(WEIGHTS / "fast-grey", tmp_path / "model") / CARD_FILE
    card = json.loads(path.read_text())
    path.write_text(json.dumps(card | {"geometry": card["geometry"] | change}))
    with pytest.raises(ModelError, match=r"^.*card\.json is damaged.*geometry.*\Z"):
        degrain.denoise(noisy_batch(40, 40), model=path.parent, device="cpu")
    assert capfd.readouterr() == ("", "")
