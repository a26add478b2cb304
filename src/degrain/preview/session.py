"""The one owner of a preview's state: the file and its version, the choices, and the saves."""

import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from degrain.errors import DegrainError, InputError
from degrain.models.catalog import find_models, list_models
from degrain.pipeline.controls import check_sigma
from degrain.pipeline.denoiser import Denoiser, load_model
from degrain.preview.choices import Choices
from degrain.preview.command import Options, command_for
from degrain.preview.destination import FORMATS, Destination
from degrain.preview.document import Document, OutdatedError
from degrain.preview.saves import Save, Saves
from degrain.preview.scene import Scene
from degrain.preview.shoot import Shoot

SPEEDS = {2_000_000: ", very slow", 500_000: ", slow", 0: ""}
"""By the multiplications for each pixel."""


@dataclass(frozen=True)
class Moment:
    """The choices, and the chosen file as it is on the disk."""

    choices: Choices
    version: tuple[int, ...]

    @property
    def keys(self) -> dict[str, str]:
        """Each changes when what it names does. Answers carry them, so the page knows what it holds."""
        choices = self.choices
        file = (choices.file, self.version)
        model = (file, choices.position, choices.model, choices.neighbours)
        before = (file, choices.position, choices.stretch, choices.ranges)
        named = {
            "file": file,
            "before": before,
            "model": model,
            "measure": (model, before),
            "network": (model, float(max(choices.strength, 1))),
            "result": (model, before, choices.controls, choices.dtype, choices.format),
        }
        return {name: hashlib.sha256(ascii(parts).encode()).hexdigest()[:16] for name, parts in named.items()}


class Session:
    """Checks the source and the options at once. One file is open at a time, which bounds the memory."""

    def __init__(self, source: Path, options: Options, output: Path | None = None) -> None:
        check_sigma(options.sigma)
        self.shoot = Shoot(source)
        self._output = output and Path(os.path.abspath(output))  # noqa: PTH100 (keeps links)
        if output and os.path.isfile(output):  # noqa: PTH113 (Path.is_file may raise)
            raise InputError(f"{output} is the name of a file, but the output must be a folder")

        self.denoiser: Callable[[str], Denoiser] = cache(
            partial(load_model, device=options.device, threads=options.threads)
        )
        shipped = list_models()
        if self.denoiser(options.model).models[0] not in shipped:
            options = replace(options, model=str(Path(options.model).expanduser().absolute()))
        self._options = options
        self._models = [options.model, *sorted({model.card.family for model in shipped} - {options.model})]

        self._choices = Choices(file=self.shoot.first)
        self._open: tuple[str, Document] | None = None
        self._changing, self._opening = threading.Lock(), threading.Lock()
        self.saves, self.stopped = Saves(), threading.Event()
        self.work = 0.0
        """How far the network has got with the region that it is on."""

    def contents(self) -> dict[str, Any]:
        """What never changes."""
        return {
            "files": list(map(self.shoot.name, self.shoot.files)),
            "models": [{"name": Path(model).name, "purpose": _purpose(model)} for model in self._models],
            "formats": list(FORMATS),
            "output": self._output and str(self._output),
            "sigmaGiven": self._options.sigma is not None,
        }

    def state(self) -> dict[str, Any]:
        """All that can change. It never waits for a decoder or a network."""
        now = self.now()
        return {
            "choices": asdict(now.choices),
            "keys": now.keys,
            "work": self.work,
            "refusals": self.shoot.refusals.copy(),
            "next": self._next_save(now.choices),
            "saves": self.saves.describe(),
        }

    def now(self) -> Moment:
        choices = self._choices
        with suppress(OSError):  # Opening it says why.
            status = self.shoot.files[choices.file].stat()
            return Moment(choices, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return Moment(choices, ())

    def change(self, changes: dict[str, Any]) -> None:
        with self._changing:
            choices = self._choices.changed(changes)
            for name, offered in (("file", self.shoot.files), ("model", self._models)):
                if getattr(choices, name) >= len(offered):
                    raise InputError(f"there is no {name} {getattr(choices, name)}")
            self._choices = choices

    def save(self, every_file: bool) -> None:
        choices = self._choices
        sources = self.shoot.files if every_file else [self.shoot.files[choices.file]]
        self.saves.add(Save(sources, self._destination(choices), self._options_for(choices)))

    def scene(self, moment: Moment) -> Scene:
        """Its network raises OutdatedError as soon as what it finds is no longer wanted."""

        def report(share: float) -> None:
            if share < 1 and (self.stopped.is_set() or self.now().keys["network"] != moment.keys["network"]):
                raise OutdatedError
            self.work = share % 1

        choices = moment.choices
        denoiser = partial(self.denoiser, self._models[choices.model])
        with self.shoot.reading(choices.file):
            scene = Scene(self._document(moment), choices, denoiser, report)
        self.shoot.refusals.pop(choices.file, None)
        return scene

    def warm_up(self) -> None:
        """Decode and measure the first file while the browser starts. The page reports any fault."""
        with suppress(DegrainError, MemoryError, OutdatedError):
            self.scene(self.now()).measure()

    def stop(self) -> None:
        self.stopped.set()
        self.saves.stop()

    def close(self) -> None:
        if self._open:
            self._open[1].close()
        self._open = None

    def _document(self, moment: Moment) -> Document:
        key = moment.keys["file"]
        with self._opening:
            if self._open is None or self._open[0] != key:
                if key != self.now().keys["file"]:
                    raise OutdatedError
                self.close()
                self._open = key, Document(self.shoot.files[moment.choices.file], self._options.sigma)
            return self._open[1]

    def _destination(self, choices: Choices) -> Destination:
        form = FORMATS.get(choices.format)
        return Destination(self.shoot, self._output, choices.folder, form, choices.dtype or None)

    def _options_for(self, choices: Choices) -> Options:
        controls: dict[str, Any] = {name: float(value) for name, value in asdict(choices.controls).items()}
        return replace(
            self._options,
            model=self._models[choices.model],
            neighbours=choices.neighbours,
            dtype=choices.dtype or None,
            quality=choices.quality,
            **controls,
        )

    def _next_save(self, choices: Choices) -> dict[str, Any]:
        source, destination = self.shoot.files[choices.file], self._destination(choices)
        try:
            target, output = destination.target(source), destination.output_option(source)
        except InputError as error:
            return {"error": str(error)}
        options = replace(self._options_for(choices), overwrite=os.path.lexists(target))
        return {"target": self.shoot.name(target), "command": command_for(source, output, options)}


def _purpose(model: str) -> str:
    card = find_models(model)[0].card
    speed = next(words for least, words in SPEEDS.items() if card.macs_per_pixel >= least)
    return ("for any noise" if card.guide else "for white noise") + speed
