"""Turns a run folder into a model folder."""

from pathlib import Path

from degrain.models.card import Card
from degrain.training.export import write_model
from degrain.training.run_folder import read_checkpoint


def export_run(run: str | Path, folder: str | Path, *, family: str = "", weight_bits: int = 16) -> Card:
    """Export the run's latest checkpoint, finished or not."""
    checkpoint = read_checkpoint(Path(run))
    record, network = checkpoint.record, checkpoint.network()
    network.round_weights()
    return write_model(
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
