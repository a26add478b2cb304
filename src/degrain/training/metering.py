"""How training tells a network of the noise, and what its meter is trained on."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from degrain.networks.base import Network
from degrain.noise import CELL, CLIPPED_SHARE, METER_PATCH, NO_LIMIT, TAIL_SHARE
from degrain.training.data.examples import Examples
from degrain.training.synthesis.imaging import EXAMPLE, pool

JITTER = 0.03
"""A whole picture's spectrum differs a little from that of any part of it."""


class Reading(ABC):
    """What a meter found in a stack of examples."""

    @abstractmethod
    def guide(self, examples: Examples | None) -> tuple[Tensor, ...]:
        """The network's further inputs for each patch: as measured, or the sigma that an example states."""

    @abstractmethod
    def loss(self, examples: Examples) -> Tensor:
        """For each example."""


class ProfileReading(Reading):
    def __init__(self, meter: nn.Module, noisy: Tensor, training: bool) -> None:
        patches = noisy.flatten(0, 1).unfold(2, METER_PATCH, METER_PATCH).unfold(3, METER_PATCH, METER_PATCH)
        patches = patches.permute(0, 2, 3, 4, 5, 1).flatten(0, 2).permute(0, 3, 1, 2)
        self.profile, self.views, self.training = meter(patches, len(noisy)), noisy.shape[1], training

    def guide(self, examples: Examples | None) -> tuple[Tensor, ...]:
        profile = _jittered(self.profile.detach(), self.training)
        if examples is not None:
            profile = torch.where(examples.profile[:, -1:] == 0, examples.profile, profile)
        return (profile.repeat_interleave(self.views, 0),)

    def loss(self, examples: Examples) -> Tensor:
        misses = _huber(self.profile - examples.profile)
        return misses[:, 0] + misses[:, 1:-1].mean(1)


class MapReading(Reading):
    """Maps each example as calibration would, or in training as if it were part of a wider picture."""

    def __init__(self, mapper: nn.Module, noisy: Tensor, training: bool) -> None:
        count, views = noisy.shape[:2]
        values = noisy.flatten(1)
        least, most = values.amin(1, keepdim=True), values.amax(1, keepdim=True)
        ends = torch.cat([least, most], 1)
        shares = (values[:, None] == ends[..., None]).float().mean(2)
        self.limits = torch.where(shares > CLIPPED_SHARE, ends, ends.new_tensor([-NO_LIMIT, NO_LIMIT]))

        some = values[:, :: values.shape[1] // 4096 | 1]
        tail = int(TAIL_SHARE * some.shape[1]) + 1
        low, high = some.topk(tail, largest=False).values[:, -1:], some.topk(tail).values[:, -1:]
        low, high = torch.where(high > low, low, least), torch.where(high > low, high, most)
        if training:
            low, high = _widened(low, high)
        span = (high - low).clamp_min(1e-9)
        image = ((values - low) / span).view(noisy.shape).flatten(0, 1)
        limits = ((self.limits - low) / span).repeat_interleave(views, 0)
        self.spectrum, levels = mapper(image.contiguous(memory_format=torch.channels_last), limits, count)
        self.log_levels = levels.unflatten(0, (count, views)) + span.log().view(-1, 1, 1, 1, 1)
        self.training = training

    def guide(self, examples: Examples | None) -> tuple[Tensor, ...]:
        spectrum, log_levels = _jittered(self.spectrum.detach(), self.training), self.log_levels.detach()
        if examples is not None:
            stated = examples.spectrum[:, -1:] == 0
            spectrum = spectrum * ~stated
            log_levels = torch.where(stated.view(-1, 1, 1, 1, 1), (examples.levels + 1e-6).log(), log_levels)
        views = log_levels.shape[1]
        with_margin = F.pad(log_levels.flatten(0, 1), (1, 1, 1, 1), mode="replicate")
        return spectrum.repeat_interleave(views, 0), with_margin, self.limits.repeat_interleave(views, 0)

    def loss(self, examples: Examples) -> Tensor:
        """Where there is little noise, a level may be anything that is harmless beside the cell's detail."""
        detail = examples.target.diff(dim=-1)[..., ::2].diff(dim=-2)[..., ::2, :].abs().mean(2, keepdim=True)
        true = examples.levels
        tolerated = torch.hypot(true, torch.hypot(0.06 * pool(detail, CELL // 2), examples.faint))
        audible = (true / tolerated).square()
        over = _huber(F.relu(self.log_levels - tolerated.log()))
        under = _huber(F.relu((true + 1e-12).log() - self.log_levels) * audible)
        # Noise that is overlooked only stays, whereas detail that is taken for noise is lost.
        levels = 6 * torch.log1p(over / 6) + 2 * torch.log1p(under / 2)
        spectrum = _huber(self.spectrum - examples.spectrum).mean(1) * examples.spectrum[:, -1]
        # And one lawn that is wiped out spoils a whole picture.
        excess = F.relu(self.log_levels.clamp_max(10).exp() - 1.3 * tolerated).square().mean(EXAMPLE)
        harm = 0.3 * torch.log1p(excess / tolerated.square().mean(EXAMPLE))
        return levels.mean(EXAMPLE) + harm + spectrum * audible.mean(EXAMPLE)


def read_noise(network: Network, noisy: Tensor) -> Reading | None:
    if not network.guide:
        return None
    reading = MapReading if network.takes_map else ProfileReading
    return reading(network.get_submodule("meter"), noisy, network.training)


def _widened(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """Often out to 0..1, and now and then as if something far brighter lay elsewhere."""
    share, luck, power = torch.rand(len(low), 3, device=low.device).split(1, 1)
    share = (2 * share - 0.6).clamp(0, 1)
    low, high = torch.lerp(low, low.clamp_max(0), share), torch.lerp(high, high.clamp_min(1), share)
    return low, low + (high - low) * torch.where(luck < 0.08, 300**power, 1)


def _jittered(found: Tensor, training: bool) -> Tensor:
    """The last entry is a flag, and stays."""
    return found + F.pad(JITTER * torch.randn_like(found[:, 1:]), (0, 1)) if training else found


def _huber(miss: Tensor) -> Tensor:
    return F.smooth_l1_loss(miss, torch.zeros_like(miss), reduction="none", beta=0.05)
