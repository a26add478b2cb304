"""Makes batches of examples from sampled patches, on the training device."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from degrain.errors import TrainingError
from degrain.noise import CELL
from degrain.training.data.neighbours import neighbour_pair
from degrain.training.data.patches import PatchSampler
from degrain.training.data.planes import plane_pair
from degrain.training.data.profiles import stated_profiles, true_levels, true_profiles, true_spectra
from degrain.training.recipe import Recipe
from degrain.training.synthesis import instruments, kinds, patterns, scenes
from degrain.training.synthesis.draws import Draws
from degrain.training.synthesis.imaging import EXAMPLE, pool, with_channels

ROLE_OF_KIND = {
    **dict.fromkeys(["white", *kinds.KINDS, *instruments.KINDS], "clean"),
    "pairs": "pairs",
    "noisy": "noisy",
}
"""The role of the files that each kind of example is made from."""
STATED_SHARE = 0.7
"""How often a network is told the sigma of white noise."""
SCREENS_AMONG = {"clean": 4, "prints": 2, "white": 0.5, "photo": 0.5, "shot": 0, "speckle": 0}
"""Factors on `data.screens`: a screen is most easily taken for noise where there is none."""
TEXTURES_AMONG = {"clean": 3, "photo": 0.5, "speckle": 0.5}
CANDIDATES = 10
"""A texture is the best of so many patches."""
FAINT_IN_BYTES = 0.5 / 255
LOT_PIXELS = {"cuda": 24_000_000, "cpu": 1_000_000}
"""Examples are made in lots of this size, which hides the cost of launching many small operations."""


class Examples(NamedTuple):
    noisy: Tensor
    target: Tensor
    profile: Tensor
    """The noise's true profile, or the one that the user would state. Its last entry tells which."""
    target_is_clean: Tensor
    """1 where the target is free of noise, so that the profile can be trusted."""
    levels: Tensor
    """The noise's RMS in each cell."""
    spectrum: Tensor
    """All zero where the user would state the level."""
    faint: Tensor
    """A level below which the target is not to be trusted: training pictures have noise of their own."""
    has_target: Tensor
    """For each cell, 1 unless the target shows another scene there."""

    def pick(self, chosen: Tensor | slice) -> "Examples":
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
        if "planes" in samplers:
            self.shares["planes"] = self.shares.pop("noisy")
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
                    stacks = examples.noisy, examples.target, examples.levels, examples.has_target
                    noisy, target, levels, has_target = (stack.flip(-1 - use % 2) for stack in stacks)
                    examples = examples._replace(
                        noisy=noisy, target=target, levels=levels, has_target=has_target
                    )
                for chosen in torch.randperm(lot, generator=self.generator, device=device).split(size):
                    yield examples.pick(chosen)

    def make(self, kind: str, count: int) -> Examples:
        data, draws = self.recipe.data, Draws(count, self.generator)
        side = data.patch * (2 if kind == "noisy" else 1)
        role = ROLE_OF_KIND["noisy" if kind == "planes" else kind]
        patches = self.samplers[kind if kind == "planes" else role].crop(data.views, side, draws)
        if role == "clean" and data.textures:
            self._put_in_textures(patches, data.textures * TEXTURES_AMONG.get(kind, 1))
        if role == "clean" and data.recolour:
            patches = scenes.recolour(patches, data.recolour, draws)

        if role == "clean" and (share := data.screens * SCREENS_AMONG.get(kind, 1)):
            patches = patterns.screened(patches, share, draws)

        sigma, variance, agrees = None, None, None
        if kind == "white":
            patches = scenes.crispen(patches, data.crispen, draws) if data.crispen else patches
            patches = scenes.soften(patches, data.soften, draws) if data.soften else patches
            clean = with_channels(patches, self.channels)
            noisy, sigma = kinds.white(clean, self.recipe.noise, draws)
            variance = torch.ones_like(clean)
        elif kind == "pairs":
            noisy, clean = patches.chunk(2, 2)
            noisy, clean = kinds.varied_pair(noisy, clean, data.vary_pairs, draws)
        elif kind == "noisy":
            noisy, clean = neighbour_pair(patches, self.denoise(patches), draws)
        elif kind == "planes":
            noisy, clean, agrees = plane_pair(patches, draws)
        elif kind in instruments.KINDS:
            made = instruments.KINDS[kind](patches, self.channels, draws)
            made = instruments.toned(made, draws)
            turned = draws.chance(0.5)  # since lags and stripes are made along rows
            noisy, clean, variance = (torch.where(turned, part.mT, part) for part in made)
        else:
            noisy, clean = kinds.KINDS[kind](patches, self.channels, draws)

        if data.blanks and kind in ("photo", "filtered", "prints", "clean"):
            noisy, clean = patterns.with_silhouettes(noisy, clean, 3 * data.blanks, draws)

        noise = noisy - clean
        levels = true_levels(noise, variance)
        profile, spectrum = true_profiles(noise), true_spectra(noise, levels)
        faint = 0.05 * levels.amin(EXAMPLE, keepdim=True)
        faint += 1e-7 if kind in instruments.IN_LINEAR_LIGHT else FAINT_IN_BYTES
        stated = draws.chance(0 if sigma is None else STATED_SHARE)
        if sigma is not None:
            profile = torch.where(stated.view(-1, 1), stated_profiles(sigma), profile)
            spectrum, levels = spectrum * ~stated.view(-1, 1), torch.where(stated, sigma, levels)
        if data.blanks and role != "noisy":
            share = data.blanks * (kind == "white")  # a patch of other noise could not be told from a lawn
            factor = torch.where(stated, 1, patterns.quietened(noisy, share, draws))
            noisy, levels = torch.lerp(clean, noisy, factor), levels * pool(factor.square(), CELL).sqrt()
            noisy, clean, area = patterns.blanked(noisy, clean, data.blanks, draws)
            # A cell on the area's edge keeps its level, which its other pixels need.
            levels = levels * (stated | (pool(area.float(), CELL) < 1))
        target_is_clean = torch.full_like(profile[:, :1], float(role != "noisy"))
        has_target = torch.ones_like(levels) if agrees is None else pool(agrees, CELL).floor()
        return Examples(noisy, clean, profile, target_is_clean, levels, spectrum, faint, has_target)

    def _put_in_textures(self, patches: Tensor, share: float) -> None:
        luck = torch.rand(len(patches), generator=self.generator, device=self.generator.device)
        if count := int((luck < share).sum()):
            views, side = patches.shape[1], patches.shape[-1]
            candidates = self.samplers["clean"].crop(views, side, Draws(CANDIDATES * count, self.generator))
            draws = Draws(count, self.generator)
            part = draws.sometimes(0.4, patterns.regions(patches[:count], draws, 4), 1)
            textured = torch.lerp(patches[:count], patterns.most_textured(candidates, draws), part)
            patches[:count] = draws.sometimes(0.45, patterns.with_lawn(patches[:count], draws), textured)
