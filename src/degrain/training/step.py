"""One training step. On a single GPU it is recorded once and replayed, so that Python is not the limit."""

import torch
from torch import Tensor, nn

from degrain.training.data.examples import Examples
from degrain.training.optimiser import Optimiser

STEPS_BEFORE_RECORDING = 3


class TrainingStep:
    def __init__(self, objective: nn.Module, optimiser: Optimiser) -> None:
        self.objective, self.optimiser = objective, optimiser

    def __call__(self, examples: Examples) -> Tensor:
        """Train on a batch and return its loss, without waiting for the device."""
        self.optimiser.zero_grad()
        loss: Tensor = self.objective(examples)
        loss.backward()
        self.optimiser.step()
        return loss.detach()


class CudaGraphStep(TrainingStep):
    def __init__(self, objective: nn.Module, optimiser: Optimiser) -> None:
        super().__init__(objective, optimiser)
        self.stream, self.graph, self.calls = torch.cuda.Stream(), torch.cuda.CUDAGraph(), 0

    def __call__(self, examples: Examples) -> Tensor:
        self.calls += 1
        if self.calls <= STEPS_BEFORE_RECORDING:  # these compile, pick kernels and make the optimiser's state
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                loss = super().__call__(examples)
            torch.cuda.synchronize()
            return loss
        if self.calls == STEPS_BEFORE_RECORDING + 1:
            self.inputs = Examples(*(part.clone() for part in examples))
            self.optimiser.zero_grad()
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.loss = super().__call__(self.inputs)
        for recorded, part in zip(self.inputs, examples, strict=True):
            recorded.copy_(part)
        self.graph.replay()
        return self.loss.clone()
