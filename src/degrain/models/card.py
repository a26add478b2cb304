"""A model's card: the JSON file that says what its folder holds."""

import json
import math
import os
from collections.abc import Callable
from dataclasses import MISSING, asdict, dataclass, field, fields
from pathlib import Path, PureWindowsPath
from typing import Any

from degrain.core.types import NETWORK_CHANNELS, NETWORK_COLOURS, Geometry
from degrain.errors import ModelError
from degrain.models.migrations import with_schema_1_defaults
from degrain.noise import guide_names

SCHEMA = 2
CARD_FILE = "card.json"
LARGEST_GEOMETRY = {"alignment": 512, "halo": 4096, "tile": 2048}


@dataclass(frozen=True)
class Card:
    architecture: str
    """A key of `degrain.networks.ARCHITECTURES`."""
    arguments: dict[str, Any]
    """The architecture's keyword arguments, apart from `channels`."""
    channels: int
    """What the network takes: a key of `NETWORK_COLOURS`."""
    geometry: Geometry
    takes_profile: bool
    sigma_range: tuple[float, float]
    """The white noise that it was trained for, on the 0-255 scale. Equal ends mean one level."""
    graphs: dict[str, str]
    """ONNX files by role: always "float"; "int8" and "meter" where the network has them."""
    weights: str = "weights.safetensors"
    family: str = ""
    """The name that selects a shipped model, such as "fast"."""
    parameters: int = 0
    macs_per_pixel: int = 0
    stages: list[dict[str, Any]] = field(default_factory=list)
    """Each training stage from scratch on: its recipe, data and terms, and compute."""
    scores: dict[str, float] = field(default_factory=dict)
    takes_map: bool = False
    schema: int = SCHEMA

    @property
    def guide(self) -> tuple[str, ...]:
        """The names of the network's inputs after the image. `degrain.noise` describes them."""
        return guide_names(self.takes_map, self.takes_profile)


def read_card(folder: str | os.PathLike[str]) -> Card:
    """The card of a model folder, checked field by field. The files that it names must exist."""
    path = Path(folder) / CARD_FILE
    try:
        card = _parse(json.loads(path.read_text(encoding="utf-8-sig")), path)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise ModelError(f"{path} is damaged: it is not JSON ({error})") from error
    for name in card.graphs.values():
        if not (path.parent / name).is_file():
            raise ModelError(f"the model in {path.parent} is damaged: {name} is missing")
    return card


def write_card(folder: str | os.PathLike[str], card: Card) -> None:
    """Write the card into a folder that exists, atomically. A card that could not be read back is refused."""
    path = Path(folder) / CARD_FILE
    text = json.dumps(asdict(card), indent=2)
    _parse(json.loads(text), path)
    draft = path.with_name(f".{CARD_FILE}.part")
    draft.write_text(text + "\n", encoding="utf-8")
    draft.replace(path)


def _is_count(value: Any, least: int = 0) -> bool:
    return type(value) is int and value >= least


def _is_file_name(value: Any) -> bool:
    # Windows' rules are the stricter: both kinds of slash, and drives.
    return isinstance(value, str) and value not in ("", "..") and PureWindowsPath(value).name == value


def _is_geometry(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() <= {"alignment", "halo", "tile"}
        and _is_count(value.get("alignment", 1), 1)
        and _is_count(value.get("halo", 0))
        and (value.get("tile") is None or _is_count(value["tile"], 2))
        and all((value.get(name) or 0) <= most for name, most in LARGEST_GEOMETRY.items())
    )


def _is_sigma_range(value: Any) -> bool:
    return (
        isinstance(value, list)
        and [type(end) in (int, float) for end in value] == [True, True]
        and 0 <= value[0] <= value[1] < math.inf
    )


def _is_graphs(value: Any) -> bool:
    return isinstance(value, dict) and "float" in value and all(map(_is_file_name, value.values()))


def _is(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kind)


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "architecture": (_is(str), "a name"),
    "arguments": (_is(dict), "a table"),
    "channels": (lambda value: _is_count(value) and value in NETWORK_COLOURS, NETWORK_CHANNELS),
    "geometry": (_is_geometry, f"a table of whole numbers, up to {LARGEST_GEOMETRY}"),
    "takes_profile": (_is(bool), "true or false"),
    "takes_map": (_is(bool), "true or false"),
    "sigma_range": (_is_sigma_range, "two rising numbers from 0 up"),
    "graphs": (_is_graphs, 'a table of files inside the folder, with a "float" entry'),
    "weights": (_is_file_name, "a file inside the folder"),
    "family": (_is(str), "a name"),
    "parameters": (_is_count, "a whole number"),
    "macs_per_pixel": (_is_count, "a whole number"),
    "stages": (lambda value: isinstance(value, list) and all(map(_is(dict), value)), "a list of tables"),
    "scores": (
        lambda value: isinstance(value, dict) and all(type(x) in (int, float) for x in value.values()),
        "a table of numbers",
    ),
}


def _parse(raw: Any, path: Path) -> Card:
    if not isinstance(raw, dict) or not _is_count(raw.get("schema"), 1):
        raise ModelError(f"{path} is not a degrain model card: it has no schema number")
    if raw["schema"] > SCHEMA:
        raise ModelError(
            f"{path} is in a newer format (schema {raw['schema']}; this release reads {SCHEMA}): "
            "upgrade degrain"
        )
    for entry in fields(Card):
        if entry.name not in raw and entry.default is MISSING and entry.default_factory is MISSING:
            raise ModelError(f"{path} is damaged: '{entry.name}' is missing")
    known = {name: raw[name] for name in _RULES if name in raw}
    for name, value in known.items():
        holds, expected = _RULES[name]
        if not holds(value):
            raise ModelError(f"{path} is damaged: '{name}' must be {expected}")
    known["geometry"] = Geometry(**known["geometry"])
    known["sigma_range"] = tuple(known["sigma_range"])
    known["arguments"] = with_schema_1_defaults(known["architecture"], known["arguments"])
    return Card(**known)
