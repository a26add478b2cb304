import pytest
import torch

from degrain.models.catalog import list_models
from degrain.networks.storage import load_network
from degrain.training.data.sources import find_sources
from degrain.training.data.split import Split
from degrain.training.recipe import load_recipe
from degrain.training.start import starting_point


@pytest.mark.parametrize("model", list_models(), ids=lambda model: model.folder.name)
def test_each_shipped_model_has_a_recipe_that_continues_it(model, data, tmp_path):
    recipe = load_recipe(f"{model.folder.name}-continued")
    start = starting_point(recipe, Split.of(find_sources(data), 0), tmp_path)
    torch.testing.assert_close(start.weights, load_network(model.folder).state_dict(), rtol=0, atol=0)
    assert (recipe.noise.sigma, start.record.earlier_stages) == (model.card.sigma_range, model.card.stages)
