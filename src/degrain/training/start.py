"""Where a run starts: its own checkpoint, another model's weights, or scratch."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from degrain import networks
from degrain.errors import TrainingError
from degrain.models.catalog import choose_model, find_models
from degrain.models.migrations import with_schema_1_defaults
from degrain.networks.base import Network
from degrain.networks.storage import adapt_channels, load_network
from degrain.pipeline.content import find_content
from degrain.training.data.sources import Source, read_source
from degrain.training.data.split import Split
from degrain.training.recipe import Recipe, recipe_from_table
from degrain.training.run_folder import CHECKPOINT, Checkpoint, Record, read_checkpoint


def starting_point(recipe: Recipe, split: Split, folder: Path) -> Checkpoint:
    sources, digest = split.training, split.digest()
    data = {
        group: {"files": count, "credit": recipe.data.credits.get(group, "")}
        for group, count in sorted(Counter(source.group for source in sources).items())
    }
    if (folder / CHECKPOINT).exists():
        return _resumed(recipe, data, digest, folder)
    if folder.exists() and not (folder.is_dir() and not any(folder.glob("[!.]*"))):
        raise TrainingError(f"{folder} exists and is not a run folder: choose a new or empty one")

    settings = recipe.network
    channels = settings.channels or _channels_of(sources)
    architecture, arguments, stages, weights = settings.architecture, settings.fresh, [], None
    if recipe.schema == 1:
        arguments = with_schema_1_defaults(architecture, arguments)
    if (Path(settings.start) / CHECKPOINT).is_file() and settings.start:
        earlier = read_checkpoint(Path(settings.start))
        architecture, arguments = earlier.record.architecture, earlier.record.arguments
        stages, weights = earlier.record.stages(), earlier.weights
    elif settings.start:
        low, high = recipe.noise.sigma
        model = choose_model(find_models(settings.start), channels, low if low == high else None)
        architecture, arguments = model.card.architecture, model.card.arguments
        stages, weights = model.card.stages, load_network(model.folder).state_dict()
    if settings.architecture not in ("", architecture):
        raise TrainingError(f"{settings.start} is a {architecture} network, not {settings.architecture}")

    donor, donor_stages = _named_network(settings.meter, channels) if settings.meter else (None, [])
    if donor and not weights and architecture == "fast":
        arguments = arguments | {"local": donor.takes_map}  # the form that can use that meter
    torch.manual_seed(recipe.seed)
    arguments = arguments | settings.arguments
    network = networks.build(architecture, channels, arguments)
    # A deeper network may grow from a shallower one: its new blocks start near the identity.
    if weights and network.load_state_dict(adapt_channels(weights, network), strict=False).unexpected_keys:
        raise TrainingError(f"{settings.start} has layers that the recipe's network.arguments leave out")
    # A stored model that takes a profile has the meter which `fast` had then, and keeps it.
    if donor and not (weights and network.takes_profile and donor.takes_map):
        _copy_meter(network, donor, settings.meter)
        tunings = (stage for stage in donor_stages if stage["recipe"]["optimiser"]["loss"] == "meter")
        stages = [*stages, *(stage for stage in tunings if stage not in stages)]
    arguments = networks.all_arguments(architecture, arguments)
    record = Record(_as_stored(recipe), architecture, arguments, channels, data, stages, data_digest=digest)
    return Checkpoint(record, network.state_dict(), {})


def load_teacher(network: Network, name: str) -> Network:
    teacher, _ = _named_network(name, network.channels)
    if type(teacher) is not type(network) or teacher.channels != network.channels:
        raise TrainingError(f"network.teacher is {name}, but that has another architecture or other channels")
    return teacher.eval().requires_grad_(False)


def _named_network(name: str, channels: int) -> tuple[Network, list[dict[str, Any]]]:
    """The network of a run or a model, and the stages that trained it."""
    if (Path(name) / CHECKPOINT).is_file():
        checkpoint = read_checkpoint(Path(name))
        return checkpoint.network(), checkpoint.record.stages()
    model = choose_model(find_models(name), channels, None)
    return load_network(model.folder), model.card.stages


def _copy_meter(network: Network, donor: Network, name: str) -> None:
    if not network.guide or (donor.guide, donor.channels) != (network.guide, network.channels):
        raise TrainingError(f"network.meter is {name}, but that has no meter that fits this network")
    network.get_submodule("meter").load_state_dict(donor.get_submodule("meter").state_dict())


def _resumed(recipe: Recipe, data: dict[str, Any], digest: str, folder: Path) -> Checkpoint:
    checkpoint, wanted = read_checkpoint(folder), _as_stored(recipe)
    found = _as_stored(recipe_from_table(checkpoint.record.recipe))
    # The budget may change: the schedule is fitted to it again.
    changed = [key for key in ("seed", "network", "data", "noise", "optimiser") if found[key] != wanted[key]]
    if changed or data != checkpoint.record.data or checkpoint.record.data_digest not in ("", digest):
        what = f"other settings under '{changed[0]}'" if changed else "other data"
        raise TrainingError(
            f"{folder} holds a run with {what}: give that folder as the recipe, with the same data, "
            "to carry on, or use a new folder"
        )
    checkpoint.record.recipe, checkpoint.record.data_digest = wanted, digest
    return checkpoint


def _as_stored(recipe: Recipe) -> dict[str, Any]:
    """The recipe as JSON would hold it. Cards get shared, so it names no folder of this machine."""
    table: dict[str, Any] = json.loads(json.dumps(asdict(recipe)))
    for key in ("start", "meter", "teacher"):
        if table["network"][key]:
            table["network"][key] = Path(table["network"][key]).resolve().name
    return table


def _channels_of(sources: list[Source]) -> int:
    """3 if any of a few files has colour."""
    for source in sources[:: len(sources) // 8 + 1]:
        content = find_content(next(read_source(source))[0].transpose(1, 2, 0))
        if content is not None and content[1].shape[2] == 3:
            return 3
    return 1
