"""What a step minimises, for every network."""

import itertools
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from degrain.errors import TrainingError
from degrain.networks.base import Network
from degrain.noise import METER_PATCH
from degrain.training.data.examples import Examples
from degrain.training.recipe import Recipe

PROFILE_JITTER = 0.03
"""A whole picture's profile differs a little from that of any part of it."""


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def error_floor(noise_level: Tensor) -> Tensor:
    """About half the squared error that is usual at a noise level.

    Without it, flat or clean examples, whose errors are tiny, take over the log loss at the cost of edges.
    """
    return (1 + 0.6 * (255 * noise_level) ** 1.25) / 255**2


def squared_errors(stack: Tensor, target: Tensor) -> Tensor:
    return (stack - target).square().mean((1, 2, 3, 4))


def meter_loss(measured: Tensor, examples: Examples) -> Tensor:
    misses = F.smooth_l1_loss(measured, examples.profile, reduction="none", beta=0.05)
    return ((misses[:, :1] + misses[:, 1:-1].mean(1, keepdim=True)) * examples.target_is_clean).mean()


class Objective(nn.Module):
    """Making one freezes the parameters that the recipe leaves as they are."""

    def __init__(
        self, network: Network, recipe: Recipe, device: torch.device, teacher: Network | None = None
    ) -> None:
        super().__init__()
        settings = recipe.optimiser
        if settings.loss == "meter" and not network.takes_profile:
            raise TrainingError("optimiser.loss is 'meter', but this network has no meter")
        self.trains_meter = network.takes_profile and (settings.loss == "meter" or not recipe.network.meter)
        network.requires_grad_(settings.loss != "meter")
        if network.takes_profile:
            network.get_submodule("meter").requires_grad_(self.trains_meter)
        self.network, self.loss, self.device = network, settings.loss, device
        self.teacher, self.batch_pixels = teacher, recipe.data.batch * recipe.data.patch**2
        self.autocasts = settings.precision == "auto" and has_bfloat16(device)

    def forward(self, examples: Examples) -> Tensor:
        if self.loss == "meter":
            return meter_loss(self.measure(examples.noisy), examples)
        profile, measured = self.noise_profiles(examples.noisy, examples.profile)
        denoised = self.run(self.network, examples.noisy, profile)
        if self.teacher is None:
            errors = squared_errors(denoised, examples.target)
        else:
            # The teacher's result lacks what no network can predict, which would only shake the gradient.
            # Its own error is added, so that each example counts as much as it does without a teacher.
            with torch.no_grad():
                teacher_result = self.run(self.teacher.eval(), examples.noisy, profile)
            errors = squared_errors(denoised, teacher_result) + squared_errors(
                teacher_result, examples.target
            )
        if self.loss == "log-mse":  # every noise level then counts alike
            loss = (errors + error_floor(examples.profile[:, 0].exp())).log().mean()
        else:
            loss = errors.mean() * (denoised[0, 0].numel() / 2 if self.loss == "half-sum" else 1)
        return loss + meter_loss(measured, examples) if self.trains_meter and measured is not None else loss

    def measure(self, noisy: Tensor) -> Tensor:
        patches = noisy.flatten(0, 1).unfold(2, METER_PATCH, METER_PATCH).unfold(3, METER_PATCH, METER_PATCH)
        patches = patches.permute(0, 2, 3, 4, 5, 1).flatten(0, 2).permute(0, 3, 1, 2)
        return self.network.get_submodule("meter")(patches, len(noisy))

    def noise_profiles(self, noisy: Tensor, known: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
        """Each patch's profile, and what the meter found. Only stated `known` profiles are used."""
        if not self.network.takes_profile:
            return None, None
        measured = self.measure(noisy)
        profile = measured.detach()
        if self.training:
            profile = profile + F.pad(PROFILE_JITTER * torch.randn_like(profile[:, 1:]), (0, 1))
        if known is not None:
            profile = torch.where(known[:, -1:] == 0, known, profile)
        return profile[:, None].expand(-1, noisy.shape[1], -1).flatten(0, 1), measured

    def run(self, network: Network, noisy: Tensor, profile: Tensor | None) -> Tensor:
        batch = noisy.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        with torch.autocast(self.device.type, torch.bfloat16, self.autocasts, cache_enabled=False):
            return network(batch, profile).reshape(noisy.shape)

    @torch.no_grad()
    def infer(self, noisy: Tensor, known: Tensor | None = None) -> Tensor:
        """A stack denoised as at inference, in pieces that are no larger than a training batch."""
        count = max(self.batch_pixels // noisy[0, :, 0].numel(), 1)
        training, denoised = self.training, torch.empty_like(noisy)
        try:
            self.eval()
            with torch.compiler.set_stance("force_eager"):  # other shapes and modes are not worth compiling
                for first in range(0, len(noisy), count):
                    piece = slice(first, first + count)
                    profile, _ = self.noise_profiles(noisy[piece], None if known is None else known[piece])
                    for tile in self._tiles(noisy.shape[-1]):
                        denoised[piece, ..., *tile] = self.run(
                            self.network, noisy[piece, ..., *tile], profile
                        )
        finally:
            self.train(training)
        return denoised

    def _tiles(self, side: int) -> Iterator[tuple[slice, ...]]:
        """A whole patch, or its parts for a network that takes one size only."""
        tile = self.network.geometry.tile or side
        return itertools.product([slice(start, start + tile) for start in range(0, side, tile)], repeat=2)
