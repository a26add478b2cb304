"""Scores the live network on fixed examples made from the held-out data."""

from degrain.training.data.examples import ExampleMaker
from degrain.training.data.profiles import by_pixel
from degrain.training.objective import Objective, squared_errors
from degrain.training.synthesis.imaging import EXAMPLE

PIXELS_A_KIND = {"cuda": 4_000_000, "cpu": 200_000}


class Validation:
    def __init__(self, maker: ExampleMaker, objective: Objective) -> None:
        data = maker.recipe.data
        count = max(PIXELS_A_KIND[objective.device.type] // (data.views * data.patch**2), 1)
        count = min(count, 32 * data.batch // data.views)
        self.examples = {kind: maker.make(kind, count) for kind in maker.shares}
        self.objective = objective

    def __call__(self) -> dict[str, float]:
        """Mean PSNR for each kind of example. For noisy pictures alone, it is against their noisy targets."""
        scores = {}
        for kind, examples in self.examples.items():
            denoised = self.objective.infer(examples.noisy, examples)
            errors = squared_errors(denoised, examples.target, by_pixel(examples.has_target))
            shares = examples.has_target.mean(EXAMPLE)
            if len(errors := (errors / shares)[shares > 0]):
                scores[kind] = round(float(-10 * errors.clamp_min(1e-6).log10().mean()), 3)
        return scores
