"""The PyTorch backend: for NVIDIA GPUs, and for validating a network while it trains."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from degrain.core.forking import ForkGuard
from degrain.core.types import Floats
from degrain.errors import InputError
from degrain.networks.base import Network
from degrain.networks.storage import load_network

PASS_PIXELS = 1 << 20
"""A larger batch is run in parts of about this size, which bounds the memory on the GPU."""
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""All but cuDNN's, which builds a new plan for every batch size."""
_GUARD = ForkGuard("PyTorch")


def count_gpus() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def has_kernels(index: int) -> bool:
    """Whether this PyTorch was built for a GPU. Binaries serve their generation; PTX, later ones too."""
    capability = torch.cuda.get_device_capability(index)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        capability >= (int(major), int(minor)) and (kind == "compute" or capability[0] == int(major))
        for kind, major, minor in built
    )


class TorchBackend:
    """Runs a network on the device that holds it, in evaluation mode, and leaves its mode as it was.

    `TorchBackend(network)` follows the weights as they change. `fused` fixes them at the first call instead.
    `half` is autocast to float16, so that a network can keep its sensitive layers in float32.
    """

    def __init__(self, network: Network, *, fused: bool = False, half: bool = False) -> None:
        _GUARD.check()
        self._network, self._fused, self._half = network, fused, half
        self._module: nn.Module = network.graphs()["float"] if fused else network
        self.device = next(network.parameters()).device
        # PyTorch plans convolutions anew on each thread, so one thread runs the network for all callers.
        self._runner = ThreadPoolExecutor(1, "degrain-network")

    @classmethod
    def load(cls, folder: Path, device: str, *, half: bool = True) -> "TorchBackend":
        network = load_network(folder).to(device)
        nn.utils.convert_conv2d_weight_memory_format(network, torch.channels_last)
        return cls(network, fused=True, half=half)

    def __call__(self, batch: Floats, *guide: Floats) -> Floats:
        repeated = (np.broadcast_to(part, (len(batch), *part.shape)) for part in guide)
        inputs, result = [self._staged(part) for part in (batch, *repeated)], self._buffer(batch.shape)
        step = max(PASS_PIXELS // (batch.shape[2] * batch.shape[3]), 1)
        for out, *parts in zip(*(tensor.split(step) for tensor in (result, *inputs)), strict=True):
            self._runner.submit(self._denoise, parts, out).result()
        return result.numpy()

    def measure(self, *inputs: Floats) -> list[Floats]:
        meter, staged = self._network.get_submodule("meter"), [self._staged(part) for part in inputs]
        found = self._runner.submit(self._run, meter, staged, False).result()
        return [part.cpu().numpy() for part in (found if isinstance(found, tuple) else [found])]

    def _buffer(self, shape: tuple[int, ...]) -> Tensor:
        """Memory that a GPU reads and writes directly. Every call starts by taking some."""
        _GUARD.check()
        return torch.empty(shape, dtype=torch.float32, device="cpu", pin_memory=self.device.type == "cuda")

    def _staged(self, array: Floats) -> Tensor:
        staged = self._buffer(array.shape)
        staged.numpy()[...] = array
        return staged

    def _denoise(self, inputs: list[Tensor], out: Tensor) -> None:
        out.copy_(self._run(self._module, inputs, self._half).contiguous())

    def _run(self, module: nn.Module, inputs: list[Tensor], half: bool) -> Any:
        with torch.no_grad(), sdpa_kernel(ATTENTION), ExitStack() as stack:
            stack.enter_context(torch.autocast(self.device.type, torch.float16, enabled=half))
            if self._network.training:
                self._network.eval()
                stack.callback(self._network.train)
            if not self._fused:
                # Blocks compiled for training would compile again for this mode and for every size.
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            try:
                batch, *others = (tensor.to(self.device, non_blocking=True) for tensor in inputs)
                return module(batch.contiguous(memory_format=torch.channels_last), *others)
            except torch.OutOfMemoryError as error:
                raise InputError("the GPU is out of memory: free some, or use the device cpu") from error
