"""The CPU backend: a model's ONNX graphs in ONNX Runtime."""

import os
import threading
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from degrain.core.types import Floats
from degrain.errors import ModelError
from degrain.models.card import Card

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the library loads
import onnxruntime

onnxruntime.disable_telemetry_events()  # for a program that had loaded it already

CHECKSUM_KEY = "weights_crc32"
"""The metadata entry that ties a graph to the weights file whose offsets it holds."""


def checksum(weights: bytes) -> str:
    return f"{zlib.crc32(weights):08x}"


class OnnxBackend:
    """Runs a batch one image at a time, which keeps the work in cache. Threads may share it."""

    def __init__(self, folder: Path, card: Card, *, role: str = "float", threads: int = 1) -> None:
        self._folder, self._card, self._threads = folder, card, threads
        self._session = self._open(role)
        self._meter: onnxruntime.InferenceSession | None = None
        self._meter_lock = threading.Lock()

        inputs = {entry.name: entry.shape for entry in self._session.get_inputs()}
        if list(inputs) != ["image", *card.guide] or inputs["image"][1:2] != [card.channels]:
            raise self._damaged(f"{card.graphs[role]} is not the network that the card describes")

    def __call__(self, batch: Floats, *guide: Floats) -> Floats:
        results = [_run(self._session, [part[None] for part in (image, *guide)])[0] for image in batch]
        return results[0] if len(results) == 1 else np.concatenate(results)

    def measure(self, *inputs: Floats) -> list[Floats]:
        with self._meter_lock:
            if self._meter is None:
                self._meter = self._open("meter")
        return _run(self._meter, inputs)

    def _open(self, role: str) -> onnxruntime.InferenceSession:
        if role not in self._card.graphs:
            raise self._damaged(f"it has no {role} graph")
        name = self._card.graphs[role]
        try:
            graph, weights = ((self._folder / file).read_bytes() for file in (name, self._card.weights))
        except OSError as error:
            raise ModelError(f"cannot read {error.filename}: {error.strerror}") from error

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 4  # errors arrive as exceptions; it would print them too
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Given paths, the runtime refuses weights that an installer has linked in from its cache.
        options.add_external_initializers_from_files_in_memory(
            [self._card.weights], [weights], [len(weights)]
        )
        try:
            session = onnxruntime.InferenceSession(
                graph, options, ["CPUExecutionProvider"], enable_fallback=0
            )
        except Exception as error:  # its errors have no other base class in common
            reason = " ".join(str(error).split())[-200:]
            raise self._damaged(f"{name} does not load with {self._card.weights} ({reason})") from error
        if session.get_modelmeta().custom_metadata_map.get(CHECKSUM_KEY) != checksum(weights):
            raise self._damaged(f"{self._card.weights} is not the file that {name} was made for")
        return session

    def _damaged(self, reason: str) -> ModelError:
        return ModelError(f"the model in {self._folder} is damaged: {reason}")


def _run(session: onnxruntime.InferenceSession, inputs: Sequence[Floats]) -> list[Floats]:
    named = zip(session.get_inputs(), inputs, strict=True)
    return session.run(
        None, {entry.name: np.ascontiguousarray(values, np.float32) for entry, values in named}
    )
