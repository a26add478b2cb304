"""A run's folder. One atomically replaced file holds all that resuming and exporting need."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from degrain import networks
from degrain.errors import TrainingError
from degrain.models.migrations import with_schema_1_defaults
from degrain.networks.base import Network
from degrain.networks.storage import read_metadata, save_with_checksum, verify_checksum

SCHEMA = 2
CHECKPOINT = "checkpoint.safetensors"


@dataclass
class Record:
    """What a run is, and how far it has come."""

    recipe: dict[str, Any]
    architecture: str
    arguments: dict[str, Any]
    channels: int
    data: dict[str, dict[str, Any]]
    """For each set: how many files were trained on, and their credit."""
    earlier_stages: list[dict[str, Any]]
    step: int = 0
    seconds: float = 0.0
    pixels: int = 0
    hardware: str = ""
    validation: dict[str, float] = field(default_factory=dict)
    starting_validation: dict[str, float] = field(default_factory=dict)
    """The same scores before the first step."""
    data_digest: str = ""
    """Of the files' contents. Empty in a run of schema 1."""
    schema: int = SCHEMA

    def stages(self) -> list[dict[str, Any]]:
        """The model's history for its card, ending with this run."""
        compute = {
            "steps": self.step,
            "minutes": round(self.seconds / 60, 2),
            "gigapixels": round(self.pixels / 1e9, 3),
            "hardware": self.hardware,
        }
        stage = {"recipe": self.recipe, "data": self.data, "compute": compute, "validation": self.validation}
        return [*self.earlier_stages, stage]


@dataclass(frozen=True)
class Checkpoint:
    record: Record
    weights: dict[str, Tensor]
    optimiser: dict[str, Tensor]

    def network(self) -> Network:
        network = networks.build(self.record.architecture, self.record.channels, self.record.arguments)
        network.load_state_dict(self.weights)
        return network


def write_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    parts = {"weights": checkpoint.weights, "optimiser": checkpoint.optimiser}
    tensors = {
        f"{part}/{name}": value.cpu().contiguous() for part in parts for name, value in parts[part].items()
    }
    if not all(value.isfinite().all() for value in tensors.values()):
        raise diverged(folder, checkpoint.record.step)
    partial = folder / f".{CHECKPOINT}.partial"
    try:
        with partial.open("wb") as file:
            file.write(save_with_checksum(tensors, {"record": json.dumps(asdict(checkpoint.record))}))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(folder / CHECKPOINT)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise TrainingError(f"cannot write a checkpoint in {folder}: {error.strerror}") from error


def read_checkpoint(folder: Path) -> Checkpoint:
    if not (folder / CHECKPOINT).is_file():
        raise TrainingError(f"{folder} is not a run folder: it has no {CHECKPOINT}")
    try:
        content = (folder / CHECKPOINT).read_bytes()
        tensors = safetensors.torch.load(content)
        fields = json.loads(read_metadata(content)["record"])
        if fields["schema"] > SCHEMA:
            raise TrainingError(f"{folder} is from a newer release of degrain: upgrade to open it")
        if fields["schema"] == 1:
            fields["arguments"] = with_schema_1_defaults(fields["architecture"], fields["arguments"])
        else:
            verify_checksum(content)
        weights, optimiser = (
            {key.removeprefix(part): tensor for key, tensor in tensors.items() if key.startswith(part)}
            for part in ("weights/", "optimiser/")
        )
        return Checkpoint(Record(**fields | {"schema": SCHEMA}), weights, optimiser)
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise TrainingError(f"{folder / CHECKPOINT} is damaged: {error}") from error


def diverged(folder: Path, step: int) -> TrainingError:
    return TrainingError(
        f"the loss stopped being finite by step {step}; {folder} keeps its last good checkpoint. "
        "Try a lower optimiser.rate"
    )
