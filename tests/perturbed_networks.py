"""Networks in which every weight and statistic matters, as after training, and model folders of them."""

import numpy as np
import torch

from degrain.networks import build
from degrain.training.export import export_network

SMALL = {
    "hdcnn": {"without": "rvb"},
    "dtnet": {"layers": 1},
    "fast": {"widths": [16, 32], "depths": [1, 1]},
}


def perturbed(architecture, channels=1, **arguments):
    torch.manual_seed(0)
    network = build(architecture, channels, arguments)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += torch.randn_like(parameter) * (0.003 if parameter.ndim > 1 else 0.03)
        norms = [module for module in network.modules() if hasattr(module, "running_var")]
        for norm in norms:
            norm.momentum = 1.0
        if norms:
            network(torch.rand(4, channels, 48, 48) * torch.linspace(0.4, 1, 4).view(4, 1, 1, 1))
    return network.eval()


def export(network, folder, architecture, arguments, **options):
    return export_network(
        network,
        folder,
        architecture=architecture,
        arguments=arguments,
        sigma_range=(0, 55),
        stages=[],
        **options,
    )


def noisy_batch(*shape):
    return np.random.default_rng(0).normal(0.5, 0.1, shape).astype(np.float32)
