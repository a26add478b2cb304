"""HDCNN, from "A Hybrid CNN for Image Denoising" (Zheng, Zhi, Zeng, Tian and You, 2022).

    clean = noisy - C(FB(RVB(DB(noisy))))                                     (Eq. 1)

docs/papers.md lists the readings chosen where the paper is silent.
"""

from functools import cached_property
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from degrain.core.types import Geometry
from degrain.networks.base import Network
from degrain.networks.parts import Init, affine_of, check_choice

WIDTH = 64
REPVGG_BLOCKS = 22
Ablation = Literal["nothing", "fb", "rvb", "dilation", "bn", "db"]

RECTIFIED_MEAN = 0.7
"""The mean of a rectified Gaussian over its deviation. With this shift, BN then ReLU leaves one unchanged."""


def fold(kernel: Tensor, norm: nn.Module) -> tuple[Tensor, Tensor]:
    """The kernel and bias of one convolution that equals `kernel` followed by `norm`."""
    if not isinstance(norm, nn.BatchNorm2d):
        return kernel, torch.zeros(WIDTH, dtype=kernel.dtype, device=kernel.device)
    scale, shift = affine_of(norm)
    return kernel * scale.view(-1, 1, 1, 1), shift


def normalisation(wanted: bool) -> nn.Module:
    return nn.BatchNorm2d(WIDTH) if wanted else nn.Identity()


class ConvLayer(nn.Module):
    """Conv+BN+ReLU, or Conv+ReLU."""

    def __init__(self, inputs: int = WIDTH, *, dilation: int = 1, norm: bool) -> None:
        super().__init__()
        self.dilation = dilation
        self.conv = nn.Conv2d(inputs, WIDTH, 3, padding=dilation, dilation=dilation, bias=False)
        self.norm = normalisation(norm)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.norm(self.conv(x)))

    def fused(self) -> tuple[Tensor, Tensor]:
        return fold(self.conv.weight, self.norm)

    def start_near_identity(self) -> None:
        self.conv.weight[:, :, 1, 1] += torch.eye(WIDTH)
        if isinstance(self.norm, nn.BatchNorm2d):
            self.norm.bias.fill_(RECTIFIED_MEAN)


class RepVGGBlock(nn.Module):
    """R(B(x) + BC(x) + BC1(x)) (Eq. 5)."""

    dilation = 1

    def __init__(self, *, norm: bool) -> None:
        super().__init__()
        self.conv3 = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, bias=False)
        self.conv1 = nn.Conv2d(WIDTH, WIDTH, 1, bias=False)
        self.norm3, self.norm1, self.norm0 = (normalisation(norm) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.norm0(x) + self.norm3(self.conv3(x)) + self.norm1(self.conv1(x)))

    def fused(self) -> tuple[Tensor, Tensor]:
        """The two pointwise branches go into the centre tap of the 3x3 one."""
        weight = self.conv3.weight
        index = torch.arange(WIDTH, device=weight.device)
        identity = (index.view(-1, 1, 1, 1) == index.view(1, -1, 1, 1)).to(weight.dtype)
        kernel3, bias3 = fold(weight, self.norm3)
        kernel1, bias1 = fold(self.conv1.weight, self.norm1)
        kernel0, bias0 = fold(identity, self.norm0)
        centre = weight.new_tensor([[0, 0, 0], [0, 1, 0], [0, 0, 0]])
        return kernel3 + (kernel1 + kernel0) * centre, bias3 + bias1 + bias0

    def start_near_identity(self) -> None:
        for conv, norm, gain in (self.conv3, self.norm3, 0.2), (self.conv1, self.norm1, 0.05):
            (norm if isinstance(norm, nn.BatchNorm2d) else conv).weight.mul_(gain)
        if isinstance(self.norm0, nn.BatchNorm2d):
            self.norm0.bias.fill_(RECTIFIED_MEAN)


class HDCNN(Network):
    """`without` names an ablation of Table I. HDCNN-B is this same network, trained on all noise levels."""

    def __init__(self, channels: int, *, without: Ablation = "nothing", init: Init = "identity") -> None:
        super().__init__()
        check_choice("without", without, Ablation)
        check_choice("init", init, Init)
        norm = without != "bn"
        dilations = {"db": [], "dilation": [1] * 6}.get(without, [1, 2, 1, 1, 1, 1])
        refinement_norms = [] if without == "fb" else [norm, norm, False, False]

        self.channels = channels
        self.first = ConvLayer(channels, norm=norm)
        self.db = nn.Sequential(*(ConvLayer(dilation=dilation, norm=norm) for dilation in dilations))
        self.rvb = nn.Sequential(*(RepVGGBlock(norm=norm) for _ in range(REPVGG_BLOCKS * (without != "rvb"))))
        self.fb = nn.Sequential(*(ConvLayer(norm=wanted) for wanted in refinement_norms))
        self.last = nn.Conv2d(WIDTH, channels, 3, padding=1)
        self.geometry = Geometry(halo=sum(layer.dilation for layer in self.layers()) + 1)

        if init == "identity":
            with torch.no_grad():
                for layer in self.layers()[1:]:
                    layer.start_near_identity()
                for parameter in self.last.parameters():
                    parameter.zero_()

    def forward(self, noisy: Tensor, *noise: Tensor) -> Tensor:
        # One channel has no layout of its own, so the first layer may come out in either.
        features = self.first(noisy).contiguous(memory_format=torch.channels_last)
        return noisy - self.last(self.fb(self.rvb(self.db(features))))

    def layers(self) -> list[ConvLayer | RepVGGBlock]:
        """Every layer but the last, in order."""
        return [module for module in self.modules() if isinstance(module, ConvLayer | RepVGGBlock)]

    def blocks(self) -> list[nn.Module]:
        # Two shapes only. The five layers that are one of a kind would each cost a compilation.
        return [*self.rvb, *(layer for layer in self.db if layer.dilation == 1), *list(self.fb)[:2]]

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for layer in self.layers()[1:] for weight in layer.parameters() if weight.ndim == 4]

    def graphs(self) -> dict[str, nn.Module]:
        return {"float": FusedHDCNN(self)}


class FusedHDCNN(nn.Module):
    """HDCNN for inference: plain convolutions with ReLUs between them."""

    def __init__(self, network: HDCNN) -> None:
        super().__init__()
        self.network = network

    @cached_property
    def convolutions(self) -> list[tuple[Tensor, Tensor, int]]:
        """The kernel, bias and dilation of every layer but the last."""
        return [(*layer.fused(), layer.dilation) for layer in self.network.layers()]

    def forward(self, noisy: Tensor) -> Tensor:
        x = noisy
        for kernel, bias, dilation in self.convolutions:
            x = F.relu_(F.conv2d(x, kernel, bias, padding=dilation, dilation=dilation))
        return noisy - self.network.last(x)
