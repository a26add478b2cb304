"""What the cards, runs and recipes of earlier releases mean today."""

from typing import Any

SCHEMA_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "fast": {
        "widths": [48, 96, 160],
        "depths": [1, 1, 2],
        "refining": 0,
        "gated": False,
        "local": False,
        "knee": None,
    },
}
"""By architecture, the defaults that have changed since."""


def with_schema_1_defaults(architecture: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A network's stored arguments, with those that were left out at the values that they then had."""
    return SCHEMA_1_DEFAULTS.get(architecture, {}) | arguments
