"""Scores the live network on fixed examples made from the held-out files."""

import torch

from degrain.training.data.examples import ExampleMaker
from degrain.training.objective import Objective, squared_errors

PIXELS_A_KIND = {"cuda": 4_000_000, "cpu": 200_000}


class Validation:
    def __init__(self, maker: ExampleMaker, objective: Objective) -> None:
        data = maker.recipe.data
        count = max(PIXELS_A_KIND[objective.device.type] // (data.views * data.patch**2), 1)
        count = min(count, 32 * data.batch // data.views)
        self.examples = {kind: maker.make(kind, count) for kind in maker.shares}
        self.objective, self.size = objective, data.batch // data.views

    def __call__(self) -> dict[str, float]:
        """Mean PSNR for each kind of example. For noisy pictures alone, it is against their noisy targets."""
        scores = {}
        for kind, examples in self.examples.items():
            parts = zip(examples.noisy.split(self.size), examples.profile.split(self.size), strict=True)
            denoised = torch.cat([self.objective.infer(noisy, profile) for noisy, profile in parts])
            errors = squared_errors(denoised, examples.target)
            scores[kind] = round(float(-10 * errors.clamp_min(1e-6).log10().mean()), 3)
        return scores
