"""Finds models: the shipped ones by name, any other by its folder."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from degrain.errors import ModelError
from degrain.models.card import CARD_FILE, Card, read_card

WEIGHTS = Path(__file__).parent / "weights"
SIGMA_FIT = 0.08
"""Weights for one noise level serve a stated sigma within this share of it."""


@dataclass(frozen=True)
class Model:
    folder: Path
    card: Card

    def __reduce__(self) -> tuple[Any, ...]:
        # Shipped weights travel by name, as another machine has them in another folder.
        if self.folder.parent == WEIGHTS:
            return _shipped_model, (self.folder.name, self.card)
        return Model, (self.folder, self.card)


def _shipped_model(name: str, card: Card) -> Model:
    return Model(WEIGHTS / name, card)


def list_models() -> list[Model]:
    """Every shipped set of weights. `card.family` is the name that selects it."""
    return _models_under(WEIGHTS)


def find_models(name_or_folder: str | os.PathLike[str]) -> list[Model]:
    """The weights that a name stands for, or those in a model folder or in a folder of model folders.

    A shipped name wins over a folder of the same name; write `./fast` for the folder.
    """
    shipped = list_models()
    if named := [model for model in shipped if name_or_folder in (model.card.family, model.folder.name)]:
        return named
    folder = Path(name_or_folder).expanduser().absolute()
    if not os.path.isdir(folder):  # noqa: PTH112 (pathlib raises on a name that is too long)
        names = ", ".join(sorted({model.card.family for model in shipped}))
        raise ModelError(f"unknown model '{name_or_folder}': give a model folder or one of {names}")
    if (folder / CARD_FILE).exists():
        return [Model(folder, read_card(folder))]
    if inside := _models_under(folder):
        return inside
    raise ModelError(f"{name_or_folder} is not a model folder: it has no {CARD_FILE}")


def choose_model(models: list[Model], channels: int, sigma: float | None) -> Model:
    """The weights for a picture: of its channel count if possible, then by sigma (0-255 scale)."""

    def misfit(model: Model) -> tuple[bool, bool, float]:
        low, high = model.card.sigma_range
        made_for_it = sigma is not None and low == high and abs(sigma - low) <= SIGMA_FIT * low
        distance = abs(sigma - low) if sigma is not None and low == high else low - high
        return model.card.channels != channels, not made_for_it, distance

    return min(models, key=misfit)


def _models_under(parent: Path) -> list[Model]:
    cards = sorted(parent.glob(f"[!.]*/{CARD_FILE}"))
    return [Model(path.parent, read_card(path.parent)) for path in cards]
