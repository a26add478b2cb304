"""A model's card: the JSON file that says what its folder holds."""

from dataclasses import dataclass, field
from typing import Any

from degrain.spec import Geometry

SCHEMA = 1


@dataclass(frozen=True)
class Card:
    architecture: str
    """A key of `degrain.networks.ARCHITECTURES`."""
    arguments: dict[str, Any]
    """The architecture's keyword arguments, apart from `channels`."""
    channels: int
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
    schema: int = SCHEMA
