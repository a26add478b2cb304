"""Compiles the networks, and proves on one batch that they still learn what they would have."""

import torch
from torch import Tensor

from degrain.errors import TrainingError
from degrain.training.data.examples import Examples
from degrain.training.objective import Objective

COMPILERS = {"cuda": "inductor"}
"""By kind of device. On a CPU, compiling needs a C++ compiler and gains little."""
TOLERANCE = 0.25
"""The share of its norm that a gradient may be off by. A compiler's faults are grosser than that."""
NUDGE, NUDGES_ALLOWED = 2**-10, 3
"""Rounding alone can outweigh a small gradient. Weights nudged by this share show how far."""
NEGLIGIBLE = 1e-4
"""The share of the largest gradient below which a difference does not count."""
OFF_ZERO = 0.01


def compile_and_check(objective: Objective, examples: Examples) -> None:
    """Compile forwards and backwards, and compare the gradients with eager ones. No weight is changed."""
    network = objective.network
    parameters = {name: value for name, value in network.named_parameters() if value.requires_grad}
    state = {name: value.clone() for name, value in network.state_dict().items()}
    generator = torch.Generator(objective.device).manual_seed(0)

    def noise_like(tensor: Tensor) -> Tensor:
        return torch.randn(tensor.shape, generator=generator, device=tensor.device)

    def gradients() -> tuple[Tensor, ...]:
        with torch.random.fork_rng([objective.device] if objective.device.type == "cuda" else []):
            return torch.autograd.grad(objective(examples), list(parameters.values()), materialize_grads=True)

    try:
        with torch.no_grad():
            for value in parameters.values():
                if not value.any():  # a layer that starts at zero would hide all those before it
                    value.add_(noise_like(value), alpha=OFF_ZERO)
        eager = gradients()
        for part in filter(None, (network, objective.teacher)):
            for block in part.blocks():
                block.compile(dynamic=False, backend=COMPILERS[objective.device.type])
        compiled = gradients()
        with torch.no_grad():
            for value in parameters.values():
                value.addcmul_(value, noise_like(value), value=NUDGE)
        with torch.compiler.set_stance("force_eager"):
            nudged = gradients()
    finally:
        network.load_state_dict(state)

    floor = NEGLIGIBLE * max(float(gradient.norm()) for gradient in eager)
    wrong = [
        name
        for name, wanted, found, near in zip(parameters, eager, compiled, nudged, strict=True)
        if (found - wanted).norm().nan_to_num(torch.inf)
        > TOLERANCE * wanted.norm() + NUDGES_ALLOWED * (near - wanted).norm() + floor
    ]
    if wrong:
        raise TrainingError(
            f"compiled by PyTorch {torch.__version__}, {len(wrong)} of the network's {len(parameters)} "
            f"gradients are wrong, such as that of {wrong[0]}: train with --no-compile"
        )
