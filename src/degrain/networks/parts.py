"""What the two papers' networks share: checked options, and folding batch normalisation away."""

from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from degrain.errors import InputError

Init = Literal["identity", "paper"]
"""How weights start: near the identity, which learns far faster, or as the paper's sources have it."""


def check_choice(option: str, value: object, choices: Any) -> None:
    """Refuse a value that is not one of a Literal type's."""
    if value not in get_args(choices):
        raise InputError(f"{option} must be one of {', '.join(get_args(choices))}, not {value!r}")


def affine_of(norm: nn.BatchNorm1d | nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The scale and shift of each channel that a batch normalisation amounts to at inference."""
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    return scale, norm.bias - scale * norm.running_mean
