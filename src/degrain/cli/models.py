"""`degrain models`."""

import json
from typing import Annotated

from cyclopts import Parameter

from degrain.cli import printable


def models(
    model: str | None = None, /, *, as_json: Annotated[bool, Parameter(name="--json", negative="")] = False
) -> None:
    """List the shipped models.

    Parameters
    ----------
    model
        Show only this model: a name or a model folder.
    as_json
        Print the whole cards as JSON.
    """
    from dataclasses import asdict

    from rich.console import Console
    from rich.table import Column, Table

    from degrain.models.catalog import find_models, list_models

    found = list_models() if model is None else find_models(model)
    if as_json:
        print(json.dumps([{"folder": str(each.folder), **asdict(each.card)} for each in found], indent=2))
        return
    numbers = (Column(title, justify="right") for title in ("Sigma", "Parameters", "kMAC/px"))
    table = Table("Model", Column("Weights", overflow="fold"), "For", *numbers, box=None, pad_edge=False)
    for each in found:
        card = each.card
        low, high = card.sigma_range
        table.add_row(
            printable(card.family or card.architecture),
            printable(each.folder.name),
            ("grey" if card.channels == 1 else "colour") + (", any noise" if card.guide else ""),
            f"{low:g}" if low == high else f"{low:g}-{high:g}",
            f"{card.parameters:,}",
            f"{card.macs_per_pixel / 1000:,.0f}",
        )
    Console(markup=False, emoji=False, highlight=False).print(table)
