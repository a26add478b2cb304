"""What a step minimises, for every network."""

import itertools
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from degrain.errors import TrainingError
from degrain.networks.base import Network
from degrain.training.data.examples import Examples
from degrain.training.data.profiles import by_pixel
from degrain.training.metering import read_noise
from degrain.training.recipe import Recipe
from degrain.training.synthesis.imaging import EXAMPLE


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def even_weighting(examples: Examples) -> tuple[Tensor | float, Tensor]:
    """Weights for the squared errors, and about half of the mean that is usual at the examples' noise.

    Without that floor, flat or clean examples, whose errors are tiny, take over the log loss.
    """
    return 1, (1 + 0.6 * (255 * examples.profile[:, 0].exp()) ** 1.25) / 255**2


def local_weighting(examples: Examples) -> tuple[Tensor | float, Tensor]:
    """The same, such that an error in a quiet part counts as much as one in a loud part."""
    power, faint = examples.levels.square(), (2.5 * examples.faint).square()
    # A cell beside a loud one holds part of its edge, which cannot be as exact.
    around = F.avg_pool2d(power.flatten(0, 1), 3, 1, 1, count_include_pad=False).view(power.shape)
    power = torch.maximum(power, around / 2)
    unit = power + faint + 0.03 * power.mean(EXAMPLE, keepdim=True)
    return by_pixel(1 / unit), ((0.045 * power + faint) / unit).mean(EXAMPLE) + 0.005


def squared_errors(stack: Tensor, target: Tensor, weights: Tensor | float = 1) -> Tensor:
    return ((stack - target).square() * weights).mean(EXAMPLE)


class Objective(nn.Module):
    """Making one freezes the parameters that the recipe leaves as they are."""

    def __init__(
        self, network: Network, recipe: Recipe, device: torch.device, teacher: Network | None = None
    ) -> None:
        super().__init__()
        settings = recipe.optimiser
        if settings.loss == "meter" and not network.guide:
            raise TrainingError("optimiser.loss is 'meter', but this network has no meter")
        self.trains_meter = bool(network.guide) and (settings.loss == "meter" or not recipe.network.meter)
        network.requires_grad_(settings.loss != "meter")
        if network.guide:
            network.get_submodule("meter").requires_grad_(self.trains_meter)
        self.network, self.loss, self.device = network, settings.loss, device
        self.teacher, self.batch_pixels = teacher, recipe.data.batch * recipe.data.patch**2
        self.autocasts = settings.precision == "auto" and has_bfloat16(device)

    def forward(self, examples: Examples) -> Tensor:
        reading = read_noise(self.network, examples.noisy)
        loss = examples.noisy.new_zeros(())
        if reading and self.trains_meter:
            loss = (reading.loss(examples) * examples.target_is_clean[:, 0]).mean()
        if self.loss == "meter":
            return loss
        guide = reading.guide(examples) if reading else ()
        is_local = self.network.takes_map and self.loss == "log-mse"
        weights, floor = (local_weighting if is_local else even_weighting)(examples)
        weights = weights * by_pixel(examples.has_target)
        denoised = self.run(self.network, examples.noisy, guide)
        if self.teacher is None:
            errors = squared_errors(denoised, examples.target, weights)
        else:
            # The teacher's result lacks what no network can predict, which would only shake the gradient.
            # Its own error is added, so that each example counts as much as it does without a teacher.
            with torch.no_grad():
                own = read_noise(self.teacher.eval(), examples.noisy)
                taught = self.run(self.teacher, examples.noisy, own.guide(examples) if own else ())
            errors = squared_errors(denoised, taught, weights)
            errors = errors + squared_errors(taught, examples.target, weights)
        if self.loss == "log-mse":  # every noise level then counts alike
            return loss + (errors + floor).log().mean()
        return loss + errors.mean() * (denoised[0, 0].numel() / 2 if self.loss == "half-sum" else 1)

    def run(self, network: Network, noisy: Tensor, guide: tuple[Tensor, ...]) -> Tensor:
        batch = noisy.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        with torch.autocast(self.device.type, torch.bfloat16, self.autocasts, cache_enabled=False):
            return network(batch, *guide).reshape(noisy.shape)

    @torch.no_grad()
    def infer(self, noisy: Tensor, stating: Examples | None = None) -> Tensor:
        """A stack denoised as at inference, in pieces that are no larger than a training batch."""
        count = max(self.batch_pixels // noisy[0, :, 0].numel(), 1)
        training, denoised = self.training, torch.empty_like(noisy)
        try:
            self.eval()
            with torch.compiler.set_stance("force_eager"):  # other shapes and modes are not worth compiling
                for first in range(0, len(noisy), count):
                    piece = slice(first, first + count)
                    reading = read_noise(self.network, noisy[piece])
                    guide = reading.guide(stating and stating.pick(piece)) if reading else ()
                    for rows, columns in self._tiles(noisy.shape[-1]):
                        part = piece, ..., rows, columns
                        denoised[part] = self.run(self.network, noisy[part], guide)
        finally:
            self.train(training)
        return denoised

    def _tiles(self, side: int) -> Iterator[tuple[slice, ...]]:
        """A whole patch, or its parts for a network that takes one size only."""
        tile = self.network.geometry.tile or side
        return itertools.product([slice(start, start + tile) for start in range(0, side, tile)], repeat=2)
