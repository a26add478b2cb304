"""Everything that is chosen on the page. It lasts from file to file, and through a reload."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from degrain.batch.jobs import FILE_DTYPES
from degrain.errors import InputError
from degrain.pipeline.controls import Controls
from degrain.preview.destination import FORMATS
from degrain.preview.display import Range

Check = Callable[[Any], bool]


def _is(*kinds: type) -> Check:
    return lambda value: type(value) in kinds


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e308


def _is_range(value: Any) -> bool:
    is_pair = type(value) is list and len(value) == 2 and all(map(_is_number, value))
    return value is None or (is_pair and 0 < value[1] - value[0] < math.inf)


def _is_quality(value: Any) -> bool:
    return value is None or (type(value) is int and 1 <= value <= 100)


def _choice(default: Any, check: Check, wanted: str) -> Any:
    return field(default=default, metadata={"check": check, "wanted": wanted})


def _table(check: Check, wanted: str) -> Any:
    """A change names only the entries that it sets."""

    def check_all(table: Any) -> bool:
        return type(table) is dict and all(map(check, table.values()))

    return field(default_factory=dict, metadata={"check": check_all, "wanted": wanted})


@dataclass(frozen=True)
class Choices:
    file: int = _choice(0, _is_count, "a number from 0 up")
    position: Mapping[str, int] = _table(_is_count, "a whole number from 0 up for each axis")
    """Where a file's axis is shorter, its last plane is shown."""
    model: int = _choice(0, _is_count, "a number from 0 up")
    strength: float = _choice(1.0, _is_number, "a number")
    luma: float = _choice(1.0, _is_number, "a number")
    chroma: float = _choice(1.0, _is_number, "a number")
    neighbours: bool = _choice(True, _is(bool), "true or false")
    stretch: Mapping[str, bool] = _table(_is(bool), "true or false for each channel")
    ranges: Mapping[str, Range | None] = _table(_is_range, "two numbers, with white above black")
    """Those set by hand, for a channel and a type of values."""
    folder: str = _choice("", _is(str), "text")
    format: str = _choice("", lambda name: name in ("", *FORMATS), f"one of {', '.join(FORMATS)}")
    dtype: str = _choice("", lambda name: name in ("", *FILE_DTYPES), f"one of {', '.join(FILE_DTYPES)}")
    quality: int | None = _choice(None, _is_quality, "a whole number from 1 to 100")
    view: Mapping[str, Any] = _table(lambda value: _is(str, bool)(value) or _is_number(value), "plain values")
    """The mode, zoom, centre and divider, which only the page interprets."""

    def __post_init__(self) -> None:
        _ = self.controls

    @property
    def controls(self) -> Controls:
        return Controls(self.strength, self.luma, self.chroma)

    def changed(self, changes: Mapping[str, Any]) -> "Choices":
        rules, values = {choice.name: choice.metadata for choice in fields(self)}, {}
        for name, value in changes.items():
            if name not in rules:
                raise InputError(f"there is no choice called {name}")
            if not rules[name]["check"](value):
                raise InputError(f"{name} must be {rules[name]['wanted']}")
            values[name] = getattr(self, name) | value if type(value) is dict else value
        return replace(self, **values)
