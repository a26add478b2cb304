"""Makes batches of examples from sampled patches, on the training device."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from degrain.errors import TrainingError
from degrain.training.data.neighbours import neighbour_pair
from degrain.training.data.patches import PatchSampler
from degrain.training.data.profiles import stated_profiles, true_profiles
from degrain.training.recipe import Recipe
from degrain.training.synthesis import kinds, scenes
from degrain.training.synthesis.draws import Draws
from degrain.training.synthesis.imaging import with_channels

ROLE_OF_KIND = {"white": "clean", **dict.fromkeys(kinds.KINDS, "clean"), "pairs": "pairs", "noisy": "noisy"}
"""The role of the files that each kind of example is made from."""
STATED_SHARE = 0.7
"""How often a network that takes a profile is told the sigma of white noise."""
LOT_PIXELS = {"cuda": 24_000_000, "cpu": 1_000_000}
"""Examples are made in lots of this size, which hides the cost of launching many small operations."""


class Examples(NamedTuple):
    noisy: Tensor
    target: Tensor
    profile: Tensor
    """The noise's true profile, or the one that the user would state. Its last entry tells which."""
    target_is_clean: Tensor
    """1 where the target is free of noise, so that the profile can be trusted."""

    def pick(self, chosen: Tensor) -> "Examples":
        return Examples(*(part[chosen] for part in self))


class ExampleMaker:
    def __init__(
        self,
        samplers: dict[str, PatchSampler],
        recipe: Recipe,
        channels: int,
        generator: torch.Generator,
        denoise: Callable[[Tensor], Tensor],
    ) -> None:
        """`denoise` runs the live network on a stack. Only training without clean pictures calls it."""
        for kind in recipe.noise.mix.keys() - ROLE_OF_KIND.keys():
            raise TrainingError(
                f"unknown recipe key 'noise.mix.{kind}': choose from {', '.join(ROLE_OF_KIND)}"
            )
        self.shares = {
            k: share for k, share in recipe.noise.mix.items() if share and ROLE_OF_KIND[k] in samplers
        }
        if not self.shares:
            wanted = {"clean": "clean images", "pairs": "noisy/ and clean/ pairs", "noisy": "a noisy/ folder"}
            needed = sorted({wanted[ROLE_OF_KIND[kind]] for kind, share in recipe.noise.mix.items() if share})
            raise TrainingError(f"recipe '{recipe.name}' needs {' or '.join(needed) or 'a noise.mix'}")
        self.samplers, self.recipe, self.channels = samplers, recipe, channels
        self.generator, self.denoise = generator, denoise

    def batches(self) -> Iterator[Examples]:
        data, device = self.recipe.data, self.generator.device
        size = data.batch // data.views
        lot = size * max(LOT_PIXELS[device.type] // (data.batch * data.patch**2), 1)
        shares = np.array(list(self.shares.values()))
        chance = np.random.default_rng(self.generator.initial_seed())
        while True:
            counts = zip(self.shares, chance.multinomial(lot, shares / shares.sum()), strict=True)
            made = [self.make(kind, int(count)) for kind, count in counts if count]
            examples = Examples(*map(torch.cat, zip(*made, strict=True)))
            del made
            for use in range(data.reuse):
                if use:
                    noisy, target = (stack.flip(-1 - use % 2) for stack in examples[:2])
                    examples = examples._replace(noisy=noisy, target=target)
                for chosen in torch.randperm(lot, generator=self.generator, device=device).split(size):
                    yield examples.pick(chosen)

    def make(self, kind: str, count: int) -> Examples:
        data, draws = self.recipe.data, Draws(count, self.generator)
        side = data.patch * (2 if kind == "noisy" else 1)
        patches = self.samplers[ROLE_OF_KIND[kind]].crop(data.views, side, draws)
        if ROLE_OF_KIND[kind] == "clean" and data.recolour:
            patches = scenes.recolour(patches, data.recolour, draws)

        stated = None
        if kind == "white":
            patches = scenes.crispen(patches, data.crispen, draws) if data.crispen else patches
            patches = scenes.soften(patches, data.soften, draws) if data.soften else patches
            clean = with_channels(patches, self.channels)
            noisy, sigma = kinds.white(clean, self.recipe.noise, draws)
            stated = stated_profiles(sigma)
        elif kind == "pairs":
            noisy, clean = patches.chunk(2, 2)
            noisy, clean = kinds.varied_pair(noisy, clean, data.vary_pairs, draws)
        elif kind == "noisy":
            noisy, clean = neighbour_pair(patches, self.denoise(patches), draws)
        else:
            noisy, clean = kinds.KINDS[kind](patches, self.channels, draws)

        profile = true_profiles(noisy - clean)
        if stated is not None:
            profile = torch.where(draws.chance(STATED_SHARE).view(-1, 1), stated, profile)
        return Examples(noisy, clean, profile, torch.full_like(profile[:, :1], float(kind != "noisy")))
