"""Writes a run or a network as a model folder, whole or not at all."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from degrain.errors import FileError, ModelError
from degrain.models.card import CARD_FILE, Card, read_card, write_card
from degrain.networks import all_arguments, build
from degrain.networks.base import Network
from degrain.networks.storage import encode, load_network
from degrain.training.export.checks import check_export
from degrain.training.export.graphs import count_macs, export_graph
from degrain.training.run_folder import read_checkpoint


def export_run(run: str | Path, folder: str | Path, *, family: str = "", weight_bits: int = 16) -> Card:
    """Export the run's latest checkpoint, finished or not."""
    checkpoint = read_checkpoint(Path(run))
    record, network = checkpoint.record, checkpoint.network()
    network.round_weights()
    return export_network(
        network,
        folder,
        architecture=record.architecture,
        arguments=record.arguments,
        sigma_range=record.recipe["noise"]["sigma"],
        stages=record.stages(),
        family=family,
        scores={f"validation {kind}": score for kind, score in record.validation.items()},
        weight_bits=weight_bits,
    )


def export_network(
    network: Network,
    folder: str | os.PathLike[str],
    *,
    architecture: str,
    arguments: dict[str, Any],
    sigma_range: Sequence[float],
    stages: list[dict[str, Any]],
    family: str = "",
    scores: dict[str, float] | None = None,
    weight_bits: int = 16,
) -> Card:
    """Write `network`, which may be on any device and is left as it is, and return its card.

    The folder appears whole, once it has passed its checks. It may replace a model, but nothing else.
    """
    target = Path(folder).resolve()
    state = network.state_dict()
    weights = encode(state, weight_bits)
    with torch.random.fork_rng(devices=[]):
        exact = build(architecture, network.channels, arguments).eval()
    try:
        exact.load_state_dict(state)
    except RuntimeError as error:
        raise ModelError(f"the network is not a {architecture} with the arguments {arguments}") from error
    card = Card(
        architecture=architecture,
        arguments=all_arguments(architecture, arguments),
        channels=exact.channels,
        geometry=exact.geometry,
        takes_profile=exact.takes_profile,
        takes_map=exact.takes_map,
        sigma_range=(float(sigma_range[0]), float(sigma_range[1])),
        graphs={role: f"{role}.onnx" for role in exact.graphs()},
        family=family,
        parameters=sum(parameter.numel() for parameter in exact.parameters()),
        macs_per_pixel=count_macs(exact),
        stages=stages,
        scores={name: float(score) for name, score in (scores or {}).items()},
    )
    try:
        _refuse_other_content(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as scratch:
            draft = Path(scratch) / "new"
            _write_files(draft, card, weights)
            check_export(draft, card, exact)
            _swap_in(draft, target)
    except OSError as error:
        raise FileError(f"cannot write the model to {target}: {error.strerror}") from error
    return read_card(target)


def _refuse_other_content(target: Path) -> None:
    if not target.exists() or not (found := {path.name for path in target.iterdir()}):
        return
    try:
        card = read_card(target)
    except ModelError as error:
        raise FileError(f"{target} is not a model, so it is not replaced: choose a new folder") from error
    if others := found - {CARD_FILE, card.weights, *card.graphs.values()}:
        raise FileError(f"{target} holds {min(others)} beside its model, so it is not replaced")


def _swap_in(draft: Path, target: Path) -> None:
    old = draft.with_name("old")
    try:
        if target.exists():
            target.rename(old)
        draft.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)


def _write_files(folder: Path, card: Card, weights: bytes) -> None:
    folder.mkdir()
    (folder / card.weights).write_bytes(weights)
    for name in card.graphs.values():
        (folder / name).touch()  # a card is only read beside its graphs
    write_card(folder, card)
    stored = load_network(folder)
    for role, module in stored.graphs().items():
        (folder / card.graphs[role]).write_bytes(export_graph(stored, role, module, weights, card.weights))
