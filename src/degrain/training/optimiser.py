"""Muon on the inner matrices with AdamW on the rest, or Adam on everything.

The rate is a tensor and nothing waits on the device, so that a whole step can be replayed as a CUDA graph.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn

from degrain.networks.base import Network
from degrain.training.objective import has_bfloat16
from degrain.training.recipe import OptimiserSettings, ScheduleSettings

MOMENTUM = 0.95
ADAM_RMS = 0.2
"""Muon's steps are scaled to this, the usual size of Adam's, so that one rate serves both."""


def rate_factor(schedule: ScheduleSettings, step: int, progress: float) -> float:
    """The share of the starting rate at a step, with this share of the budget spent."""
    warm = min((step + 1) / max(schedule.warmup, 1), 1)
    decayed = min((1 - progress) / schedule.decay, 1) if schedule.decay else 1
    dropped = next((factor for start, factor in sorted(schedule.drops, reverse=True) if progress >= start), 1)
    return warm * max(decayed, 0) * dropped


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring every singular value near 1, by the Newton-Schulz iteration of Muon (Jordan and others, 2024)."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Optimiser:
    """PyTorch's own Muon takes neither convolutions nor a tensor rate, and steps each matrix apart."""

    def __init__(self, network: Network, settings: OptimiserSettings, device: torch.device) -> None:
        self.settings, self.parameters = settings, list(network.parameters())
        self.rate = torch.zeros((), device=device)
        self.dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        hidden = [matrix for matrix in network.hidden_matrices() if matrix.requires_grad]
        by_shape: dict[torch.Size, list[nn.Parameter]] = defaultdict(list)
        for matrix in hidden if settings.kind == "muon" else ():
            by_shape[matrix.shape].append(matrix)
        self.stacks = [
            (alike, torch.zeros(len(alike), *shape, device=device)) for shape, alike in by_shape.items()
        ]

        self.factors = {
            parameter: factor
            for name, parameter in network.named_parameters()
            for part, factor in settings.faster.items()
            if part in name
        }
        inner, self.outer_rate = set(hidden), self.rate.clone()
        outer = [parameter for parameter in self.parameters if parameter not in inner]
        groups = [{"params": outer, "weight_decay": 0.0, "lr": self.outer_rate}]
        if settings.kind == "adam":
            groups.append({"params": hidden, "weight_decay": settings.weight_decay})
        self.adam = torch.optim.AdamW(
            groups, self.rate, settings.betas, fused=True, capturable=device.type == "cuda"
        )

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(self.parameters, self.settings.clip_norm)
        torch.mul(self.rate, self.settings.outer_factor, out=self.outer_rate)
        self.adam.step()
        for alike, momentum in self.stacks:
            gradients = torch.stack([matrix.grad for matrix in alike if matrix.grad is not None])
            momentum.lerp_(gradients, 1 - MOMENTUM)
            turns = orthogonalise(gradients.lerp(momentum, MOMENTUM).flatten(2).to(self.dtype))
            weights = torch.stack(list[Tensor](alike))
            steps = turns.reshape(weights.shape).float() * (ADAM_RMS * max(turns.shape[1:]) ** 0.5)
            for step, matrix in zip(steps, alike, strict=True) if self.factors else ():
                step *= self.factors.get(matrix, 1)
            weights -= self.rate * steps.add_(weights, alpha=self.settings.weight_decay)
            torch._foreach_copy_(list[Tensor](alike), weights.unbind())

    def state(self) -> dict[str, Tensor]:
        state = {f"muon.{index}": momentum for index, (_, momentum) in enumerate(self.stacks)}
        for index, moments in self.adam.state_dict()["state"].items():
            state |= {f"adam.{index}.{name}": value for name, value in moments.items()}
        return state

    def load_state(self, state: dict[str, Tensor]) -> None:
        for index, (_, momentum) in enumerate(self.stacks):
            momentum.copy_(state[f"muon.{index}"])
        ordered = [parameter for group in self.adam.param_groups for parameter in group["params"]]
        for key, value in state.items():
            if key.startswith("adam."):
                _, number, name = key.split(".")
                parameter = ordered[int(number)]
                # The fused step needs each moment in its parameter's memory layout.
                like = parameter.new_empty(()) if name == "step" else torch.empty_like(parameter)
                self.adam.state[parameter][name] = like.copy_(value)
