"""Sets up the examples of a run, and chooses where noisy pictures without clean ones get their targets."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from degrain.errors import TrainingError
from degrain.training.data.examples import ExampleMaker
from degrain.training.data.loading import load_samplers
from degrain.training.data.neighbours import sampled_correlation
from degrain.training.data.patches import PatchSampler
from degrain.training.data.planes import load_plane_pairs
from degrain.training.data.split import Split
from degrain.training.recipe import Recipe

ENOUGH_PLANES = 0.25
"""Adjacent planes replace neighbouring pixels that would also do if they agree on this share of the data."""


def training_maker(
    split: Split,
    recipe: Recipe,
    channels: int,
    generator: torch.Generator,
    denoise: Callable[[Tensor], Tensor],
) -> ExampleMaker:
    samplers = load_samplers(split.training, recipe.data, channels, generator, split.training_part)
    if "noisy" in samplers and recipe.noise.mix.get("noisy"):
        correlation, limit = sampled_correlation(samplers["noisy"]), recipe.noise.max_correlation
        is_shared = abs(correlation) > limit
        planes = load_plane_pairs(
            split.training, recipe.data, channels, generator.device, split.training_part
        )
        enough = 0 if is_shared else ENOUGH_PLANES * len(samplers["noisy"].pixels)
        if planes and _agreeing_pixels(planes) >= enough:
            samplers["planes"] = planes
        elif is_shared:
            raise TrainingError(
                f"neighbouring pixels share their noise (correlation {correlation:.2f}; "
                f"noise.max_correlation is {limit:g}), so a model trained on these images alone would keep "
                "it: give a stack whose adjacent planes show the same scene, or noisy/ and clean/ pairs"
            )
    return ExampleMaker(samplers, recipe, channels, generator, denoise)


def held_out_maker(split: Split, training: ExampleMaker) -> ExampleMaker | None:
    """The same examples in every run, with the sort of target that is trained on, if there are any."""
    recipe, channels, device = training.recipe, training.channels, training.generator.device
    generator = torch.Generator(device).manual_seed(0)
    samplers = load_samplers(split.held_out, recipe.data, channels, generator, split.held_out_part)
    if "planes" in training.samplers:
        if planes := load_plane_pairs(split.held_out, recipe.data, channels, device, split.held_out_part):
            samplers["planes"] = planes
        else:
            samplers.pop("noisy", None)
    # A target that a network had corrected would hold the noise that it leaves, and favour it.
    return ExampleMaker(samplers, recipe, channels, generator, torch.zeros_like) if samplers else None


def pixels_a_pass(maker: ExampleMaker) -> float:
    """How many pixels of all kinds are trained on for one pass over the adjacent planes, if there are any."""
    if "planes" not in maker.shares:
        return math.inf
    return _agreeing_pixels(maker.samplers["planes"]) * sum(maker.shares.values()) / maker.shares["planes"]


def _agreeing_pixels(planes: PatchSampler) -> int:
    return int(planes.pixels[:, -1].count_nonzero())
