"""Recipes: TOML files that say what to train, on what, and for how long."""

import dataclasses
import difflib
import math
import tomllib
import types
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from degrain.errors import InputError
from degrain.training.run_folder import read_checkpoint

SCHEMA = 2
SHIPPED = Path(__file__).parent / "recipes"


@dataclass(frozen=True)
class NetworkSettings:
    architecture: str = ""
    """It and `arguments` default to those of the starting model."""
    arguments: dict[str, Any] = field(default_factory=dict)
    fresh: dict[str, Any] = field(default_factory=dict)
    """The defaults of `arguments` when there is no starting model."""
    channels: Literal[1, 3] | None = None
    """Left out: as the pictures have."""
    start: str = ""
    """The name or folder of a model whose weights start the run."""
    meter: str = ""
    """The name or folder of a model whose noise meter is taken over, and left as it is."""
    teacher: str = ""
    """The name or folder of a better model, whose results are learnt in place of the clean pictures."""


@dataclass(frozen=True)
class DataSettings:
    patch: int = 64
    batch: int = 16
    """Patches a step, in each process."""
    views: int = 1
    """Patches that share one picture and one kind of noise."""
    scales: tuple[float, ...] = (1.0,)
    """Clean pictures are used at each of these sizes."""
    recolour: float = 0.0
    """The share of clean pictures whose colours are changed at random."""
    soften: float = 0.0
    """The share of pictures for white noise that are enlarged or dimmed, as real photos are."""
    crispen: float = 0.0
    """The share of them that are sharpened and made vivid."""
    shapes: float = 0.0
    """The share of clean pictures that are drawn shapes, lines and gratings."""
    screens: float = 0.0
    """The share of clean pictures that get a dot screen or a weave."""
    textures: float = 0.0
    """The share of clean pictures that are picked for being all fine detail."""
    blanks: float = 0.0
    """The share of examples that get an area of one value, and the share that get a quieter one."""
    vary_pairs: float = 0.0
    """The share of real pairs whose noise is weakened and whose scene is altered."""
    reuse: int = 1
    """Times that each made patch is trained on, flipped. More than 1 spares a fast GPU the making."""
    held_out: int = 12
    """The most files of each kind kept for validation, and never more than one in five."""
    megapixels: float = 1000.0
    """The most to load: pictures are held on the training device."""
    weights: dict[str, float] = field(default_factory=dict)
    """How much more often than others the pictures in a subfolder of this name are drawn."""
    credits: dict[str, str] = field(default_factory=dict)
    """The source and terms of the folder of this name, for the model's card."""


@dataclass(frozen=True)
class NoiseSettings:
    sigma: tuple[float, float] = (0.0, 55.0)
    log_sigma: float = 0.0
    """The share of white noise levels drawn evenly on a log scale."""
    clip: float = 0.0
    """The share of white noise that is clipped to 0..1."""
    mix: dict[str, float] = field(default_factory=lambda: {"white": 1.0})
    """The shares of the kinds of example. Kinds that the data cannot make are left out."""
    max_correlation: float = 0.15
    """Of the noise in adjacent pixels. Beyond it, noisy pictures without clean ones are refused."""


@dataclass(frozen=True)
class OptimiserSettings:
    kind: Literal["muon", "adam"] = "muon"
    rate: float = 1e-3
    outer_factor: float = 1.0
    """The factor on the rate for all but the inner matrices."""
    faster: dict[str, float] = field(default_factory=dict)
    """Factors on Muon's rate for the matrices with these words in their names, such as new blocks."""
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = 0.0
    """On the inner matrices only."""
    clip_norm: float = 1.0
    """0 leaves gradients as they are."""
    loss: Literal["log-mse", "mse", "half-sum", "meter"] = "log-mse"
    """`half-sum` is HDCNN's: the summed squared error over twice the batch. `meter` trains that alone."""
    precision: Literal["auto", "float32"] = "auto"


@dataclass(frozen=True)
class ScheduleSettings:
    steps: int | None = None
    minutes: float | None = None
    passes: float | None = None
    """Over a noisy stack's adjacent planes. Whichever of these three runs out first ends the run."""
    warmup: int = 50
    decay: float = 0.8
    """The last share of the budget, over which the rate falls linearly to zero."""
    drops: tuple[tuple[float, float], ...] = ()
    """Pairs of a share of the budget and the factor on the starting rate from there on."""


@dataclass(frozen=True)
class Recipe:
    name: str = ""
    description: str = ""
    schema: int = 1
    """From 2 on, a network's arguments default to those of its shipped form."""
    seed: int = 0
    network: NetworkSettings = NetworkSettings()
    data: DataSettings = DataSettings()
    noise: NoiseSettings = NoiseSettings()
    optimiser: OptimiserSettings = OptimiserSettings()
    schedule: ScheduleSettings = ScheduleSettings()


def list_recipes() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_recipe(name_or_file: str | Path, changes: Mapping[str, Any] | None = None) -> Recipe:
    """Read a shipped recipe, a TOML file, or the recipe that a run folder holds.

    `changes` replaces values by dotted key, such as `data.batch`.
    """
    if str(name_or_file) not in list_recipes() and Path(name_or_file).is_dir():
        table = read_checkpoint(Path(name_or_file)).record.recipe
    else:
        table = _read_table(str(name_or_file), Path(), ()) | {"name": Path(name_or_file).stem}
    for key, value in (changes or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        table = _merge(table, value)
    return recipe_from_table(table)


def recipe_from_table(table: Mapping[str, Any]) -> Recipe:
    recipe: Recipe = _convert(table, Recipe, "")
    data, schedule, (low, high) = recipe.data, recipe.schedule, recipe.noise.sigma
    rules = {
        f"schema must be from 1 to {SCHEMA}: a newer one needs a newer degrain": 1 <= recipe.schema <= SCHEMA,
        "it needs network.architecture or network.start": recipe.network.architecture or recipe.network.start,
        "it needs schedule.steps or schedule.minutes, above 0": schedule.steps or schedule.minutes,
        "data.batch, data.views and data.reuse must be above 0": min(data.batch, data.views, data.reuse) > 0,
        "data.batch must be a multiple of data.views": data.batch % max(data.views, 1) == 0,
        "data.patch must be a multiple of 16": data.patch > 0 and data.patch % 16 == 0,
        "data.scales must be above 0 and at most 1": data.scales and all(0 < s <= 1 for s in data.scales),
        "noise.sigma must list its lower end first": low <= high,
    }
    for rule, holds in rules.items():
        if not holds:
            raise InputError(f"recipe '{recipe.name}': {rule}")
    return recipe


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn `data.batch=32` and the like into `changes`. Values are TOML, or else plain text."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"'{assignment}' is not KEY=VALUE, such as data.batch=32")
        try:
            changes[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key.strip()] = text
    return changes


def _read_table(name: str, beside: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    path = (SHIPPED / f"{name}.toml" if name in list_recipes() else beside / name).resolve()
    if not path.is_file():
        raise InputError(f"no recipe '{name}': give a TOML file or one of {', '.join(list_recipes())}")
    if path in seen:
        raise InputError(f"recipe '{name}' extends itself")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"recipe '{name}' is not readable UTF-8 TOML: {error}") from error
    parent = table.pop("extends", None)
    return _merge(_read_table(str(parent), path.parent, (*seen, path)), table) if parent else table


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _convert(value: Any, kind: Any, key: str) -> Any:
    """Check a TOML value against a type annotation and build that type from it."""
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any or (value is None and types.NoneType in parts):
        return value
    if types.NoneType in parts:
        return _convert(value, parts[0], key)
    if dataclasses.is_dataclass(kind) and isinstance(value, Mapping):
        hints, prefix = get_type_hints(kind), f"{key}." if key else ""
        for name in value.keys() - hints.keys():
            choices = difflib.get_close_matches(name, hints, 1) or hints
            raise InputError(f"unknown recipe key '{prefix}{name}': did you mean {' or '.join(choices)}?")
        return kind(**{name: _convert(item, hints[name], prefix + name) for name, item in value.items()})  # type: ignore[operator]
    if origin is dict and isinstance(value, Mapping):
        return {name: _convert(item, parts[1], f"{key}.{name}") for name, item in value.items()}
    if origin is tuple and isinstance(value, list | tuple) and (... in parts or len(value) == len(parts)):
        return tuple(_convert(item, parts[0], key) for item in value)
    if (origin is Literal and value in parts) or (kind is str and isinstance(value, str)):
        return value
    if kind in (int, float) and type(value) in (int, kind) and 0 <= value < math.inf:
        return kind(value)
    names = {int: "a whole number, 0 or more", float: "a number, 0 or more", str: "text"}
    if origin is Literal:
        wanted = " or ".join(map(repr, parts))
    elif origin is tuple:
        wanted = "a list" if ... in parts else f"a list of {len(parts)}"
    else:
        wanted = names.get(kind, "a table")
    raise InputError(f"recipe key '{key}' must be {wanted}, not {value!r}")
