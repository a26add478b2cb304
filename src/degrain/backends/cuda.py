"""The PyTorch backend: for NVIDIA GPUs, and for validating a network while it trains."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from degrain.errors import InputError
from degrain.networks.base import Network
from degrain.networks.storage import load_network
from degrain.noise import PROFILE_SIZE
from degrain.spec import Floats

PASS_PIXELS = 1 << 20
"""A larger batch is run in parts of about this size, which bounds the memory on the GPU."""
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""All but cuDNN's, which builds a new plan for every batch size."""


def count_gpus() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


class TorchBackend:
    """Runs a network on the device that holds it, in evaluation mode, and leaves its mode as it was.

    `TorchBackend(network)` follows the weights as they change. `fused` fixes them at the first call instead.
    `half` is autocast to float16, so that a network can keep its sensitive layers in float32.
    """

    def __init__(self, network: Network, *, fused: bool = False, half: bool = False) -> None:
        self._network, self._fused, self._half = network, fused, half
        self._module: nn.Module = network.graphs()["float"] if fused else network
        self.device = next(network.parameters()).device
        self._lock = threading.Lock()

    @classmethod
    def load(cls, folder: Path, device: str, *, half: bool = True) -> "TorchBackend":
        network = load_network(folder).to(device)
        nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
        return cls(network, fused=True, half=half)

    def __call__(self, batch: Floats, profile: Floats | None = None) -> Floats:
        result = np.empty(batch.shape, np.float32)
        step = max(PASS_PIXELS // (batch.shape[2] * batch.shape[3]), 1)
        with self._evaluating(), torch.autocast(self.device.type, torch.float16, enabled=self._half):
            for start in range(0, len(batch), step):
                part = slice(start, start + step)
                inputs = [self._upload(batch[part]).contiguous(memory_format=torch.channels_last)]
                if self._network.takes_profile:
                    assert profile is not None
                    inputs.append(self._upload(np.broadcast_to(profile, (len(batch), PROFILE_SIZE))[part]))
                torch.from_numpy(result[part]).copy_(self._module(*inputs).contiguous())
        return result

    def measure(self, patches: Floats) -> Floats:
        with self._evaluating():
            return self._network.get_submodule("meter")(self._upload(patches))[0].cpu().numpy()

    def _upload(self, array: Floats) -> torch.Tensor:
        return torch.from_numpy(np.require(array, np.float32, ["C", "W"])).to(self.device)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        with self._lock, torch.no_grad(), sdpa_kernel(ATTENTION), ExitStack() as stack:
            if self._network.training:
                self._network.eval()
                stack.callback(self._network.train)
            if not self._fused:
                # Blocks compiled for training would compile again for this mode and for every size.
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            try:
                yield
            except torch.OutOfMemoryError as error:
                raise InputError("the GPU is out of memory: free some, or use the device cpu") from error
