"""DTNet, from "A Dynamic Network with Transformer for Image Denoising" (Song, Wang and Zhao, 2024).

A residual block (RB), then encoder layers of self-attention and a multidimensional enhancement block (MDEB),
then one convolution. docs/papers.md lists the readings chosen where the paper is silent.

Tokens stay (N, 576, 256) throughout. That is a 24x24 map with its channels last, so the 1x1 convolutions are
linear layers and no layer copies its input into another layout.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from degrain.core.types import Geometry
from degrain.errors import InputError
from degrain.networks.base import Network
from degrain.networks.int8 import int8_linear
from degrain.networks.odconv import ODConv, StaticConv, filter_each
from degrain.networks.parts import Init, affine_of, check_choice

TILE = 48
FEATURES = 64
PATCH = 2
GRID = TILE // PATCH
TOKENS = GRID * GRID
WIDTH = FEATURES * PATCH * PATCH
INNER = 4 * WIDTH
HEADS = 8

Ablation = Literal["nothing", "odconv", "mdeb"]
Skip = Literal["input", "normalised"]
Linear = Callable[..., Tensor]
"""`F.linear`, or what stands in for it in int8."""


def cut_tokens(features: Tensor) -> Tensor:
    """One token for each 2x2 cell, in the order of pixel-unshuffle."""
    cells = features.reshape(-1, FEATURES, GRID, PATCH, GRID, PATCH)
    return cells.permute(0, 2, 4, 1, 3, 5).reshape(-1, TOKENS, WIDTH)


def join_tokens(tokens: Tensor) -> Tensor:
    cells = tokens.reshape(-1, GRID, GRID, FEATURES, PATCH, PATCH)
    return cells.permute(0, 1, 4, 2, 5, 3).reshape(-1, TILE, TILE, FEATURES).permute(0, 3, 1, 2)


class ResidualBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(FEATURES, FEATURES, 5, padding=2)
        self.conv2 = nn.Conv2d(FEATURES, FEATURES, 5, padding=2)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv2(F.relu(self.conv1(x)))


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Multi-head attention among all the tokens of each tile."""
    heads = [x.reshape(-1, TOKENS, HEADS, WIDTH // HEADS).transpose(1, 2) for x in (query, key, value)]
    return (
        F.scaled_dot_product_attention(heads[0], heads[1], heads[2])
        .transpose(1, 2)
        .reshape(-1, TOKENS, WIDTH)
    )


class Attention(nn.Module):
    """Positions are added to queries and keys, but not to values (Eq. 5)."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = (
            nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(4)
        )

    def forward(self, tokens: Tensor, positions: Tensor, linear: Linear = F.linear) -> Tensor:
        placed = tokens + positions
        query, key = linear(placed, self.query.weight), linear(placed, self.key.weight)
        return linear(attend(query, key, linear(tokens, self.value.weight)), self.output.weight)


def fold(linear: nn.Linear, norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    scale, shift = affine_of(norm)
    return linear.weight * scale[:, None], linear.bias * scale + shift


class MDEB(nn.Module):
    """1x1 convolution, ODConv and 1x1 convolution, each followed by BN, and the first two by GELU (Eq. 6)."""

    def __init__(self, *, dynamic: bool) -> None:
        super().__init__()
        self.expand, self.expand_norm = nn.Linear(WIDTH, INNER), nn.BatchNorm1d(INNER)
        self.filter, self.filter_norm = (ODConv if dynamic else StaticConv)(INNER), nn.BatchNorm1d(INNER)
        self.reduce, self.reduce_norm = nn.Linear(INNER, WIDTH), nn.BatchNorm1d(WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        x = F.gelu(self.expand_norm(self.expand(tokens.reshape(-1, WIDTH))))
        x = F.gelu(self.filter_norm(self.filter(x.view(-1, GRID, GRID, INNER)).reshape(-1, INNER)))
        return self.reduce_norm(self.reduce(x)).view(-1, TOKENS, WIDTH)

    def fused(self, linear: Linear) -> Callable[[Tensor], Tensor]:
        """The block for inference, with each BN folded into the step before it."""
        expand, reduce = fold(self.expand, self.expand_norm), fold(self.reduce, self.reduce_norm)
        scale, shift = affine_of(self.filter_norm)

        def filter_one(x: Tensor) -> Tensor:
            """One tile has one kernel, so this is an ordinary depthwise convolution."""
            maps = x.transpose(1, 2).reshape(1, INNER, GRID, GRID)
            kernel = (self.filter.kernels(F.adaptive_avg_pool2d(maps, 1).flatten(1))[0] * scale).t()
            maps = F.conv2d(maps, kernel.reshape(INNER, 1, 3, 3), shift, padding=1, groups=INNER)
            return maps.reshape(1, INNER, TOKENS).transpose(1, 2)

        def filter_many(x: Tensor) -> Tensor:
            kernels = (self.filter.kernels(x.mean(1)) * scale).to(x.dtype)
            return filter_each(x.view(-1, GRID, GRID, INNER), kernels).view_as(x).add_(shift)

        def enhance(tokens: Tensor) -> Tensor:
            x = F.gelu(linear(tokens, *expand))
            return linear(F.gelu(filter_one(x) if len(x) == 1 else filter_many(x)), *reduce)

        return enhance

    def start_near_identity(self) -> None:
        self.reduce_norm.weight.fill_(0.05)
        # BN undoes the bank's scale, which only sets how far one step of Adam turns the filters.
        self.filter.bank.normal_(std=0.1)


class FeedForward(nn.Module):
    """A plain Transformer's block, which stands in for the MDEB in an ablation."""

    def __init__(self) -> None:
        super().__init__()
        self.expand, self.reduce = nn.Linear(WIDTH, INNER), nn.Linear(INNER, WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.reduce(F.relu(self.expand(tokens)))

    def fused(self, linear: Linear) -> Callable[[Tensor], Tensor]:
        expand, reduce = self.expand, self.reduce
        return lambda x: linear(F.relu(linear(x, expand.weight, expand.bias)), reduce.weight, reduce.bias)

    def start_near_identity(self) -> None:
        for parameter in self.reduce.parameters():
            parameter.mul_(0.05)


class EncoderLayer(nn.Module):
    def __init__(self, without: Ablation, attention_skip: Skip) -> None:
        super().__init__()
        self.skips_normalised = attention_skip == "normalised"
        self.norm = nn.LayerNorm(WIDTH)
        self.attention = Attention()
        self.enhance = FeedForward() if without == "mdeb" else MDEB(dynamic=without != "odconv")

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        attended = self.attend(tokens, positions)
        return attended + self.enhance(attended)

    def attend(self, tokens: Tensor, positions: Tensor, linear: Linear = F.linear) -> Tensor:
        normalised = self.norm(tokens)
        attended = self.attention(normalised, positions, linear)
        return (normalised if self.skips_normalised else tokens) + attended


class DTNet(Network):
    """Denoises 48x48 tiles. `without` names an ablation of Table 6.

    The paper's equations are `global_residual=False, attention_skip="normalised"`. The defaults follow the
    networks that it builds on: the tail predicts the noise, and attention is added to its own input.
    """

    geometry = Geometry(tile=TILE)

    def __init__(
        self,
        channels: int,
        *,
        layers: int = 12,
        global_residual: bool = True,
        attention_skip: Skip = "input",
        without: Ablation = "nothing",
        init: Init = "identity",
    ) -> None:
        super().__init__()
        check_choice("attention_skip", attention_skip, Skip)
        check_choice("without", without, Ablation)
        check_choice("init", init, Init)
        if not isinstance(layers, int) or layers < 1:
            raise InputError(f"layers must be a whole number from 1 up, not {layers!r}")
        if not isinstance(global_residual, bool):
            raise InputError(f"global_residual must be true or false, not {global_residual!r}")

        self.channels, self.global_residual = channels, global_residual
        self.first = nn.Conv2d(channels, FEATURES, 3, padding=1)
        self.rb = nn.Sequential(ResidualBlock(), ResidualBlock())
        self.embed = nn.Linear(WIDTH, WIDTH)
        self.positions = nn.Parameter(torch.randn(TOKENS, WIDTH))
        self.encoder = nn.ModuleList(EncoderLayer(without, attention_skip) for _ in range(layers))
        self.last = nn.Conv2d(FEATURES, channels, 3, padding=1)
        if init == "identity":
            self.start_near_identity()

    def forward(self, noisy: Tensor, *noise: Tensor) -> Tensor:
        tokens = self.head(noisy)
        for layer in self.encoder:
            tokens = layer(tokens, self.positions)
        return self.tail(tokens, noisy)

    def head(self, noisy: Tensor) -> Tensor:
        if not torch.jit.is_tracing() and noisy.shape[-2:] != (TILE, TILE):
            raise InputError(
                f"DTNet takes tiles of {TILE}x{TILE} pixels, not {noisy.shape[-2]}x{noisy.shape[-1]}: "
                'degrain.denoise(image, model="dtnet") cuts and blends them'
            )
        # One channel has no layout of its own, so the first layer may come out in either.
        tokens = cut_tokens(self.rb(self.first(noisy).contiguous(memory_format=torch.channels_last)))
        # Under autocast, the sum that runs through all the layers keeps full precision.
        return tokens.to(noisy.dtype) + self.embed(tokens)

    def tail(self, tokens: Tensor, noisy: Tensor) -> Tensor:
        output = self.last(join_tokens(tokens)).to(noisy.dtype)
        return noisy - output if self.global_residual else output

    def layers(self) -> list[EncoderLayer]:
        return [layer for layer in self.encoder if isinstance(layer, EncoderLayer)]

    @torch.no_grad()
    def start_near_identity(self) -> None:
        assert self.first.bias is not None
        self.first.bias.copy_(-0.5 * self.first.weight.sum((1, 2, 3)))  # mid-grey maps to zero
        for layer in self.layers():
            layer.attention.output.weight.zero_()
            layer.enhance.start_near_identity()
        for parameter in self.last.parameters():
            parameter.zero_()

    def blocks(self) -> list[nn.Module]:
        return list(self.encoder)

    def hidden_matrices(self) -> list[nn.Parameter]:
        inner = [*self.rb.parameters(), *self.embed.parameters()]
        for layer in self.layers():
            for part in layer.attention, layer.enhance.expand, layer.enhance.reduce:
                inner += part.parameters()
        return [parameter for parameter in inner if parameter.ndim > 1]

    def graphs(self) -> dict[str, nn.Module]:
        graphs: dict[str, nn.Module] = {"float": FusedDTNet(self, F.linear)}
        # What int8 costs is known only for the default reading of the paper. The last layer stays float.
        if self.global_residual and not self.layers()[0].skips_normalised and len(self.encoder) > 1:
            graphs["int8"] = FusedDTNet(self, int8_linear)
        return graphs


class FusedDTNet(nn.Module):
    """DTNet for inference."""

    def __init__(self, network: DTNet, linear: Linear) -> None:
        super().__init__()
        self.network = network
        # Rounding in the last layer would double what int8 costs on pictures with almost no noise.
        self.linears = [linear] * (len(network.encoder) - 1) + [F.linear]

    @cached_property
    def enhancers(self) -> list[Callable[[Tensor], Tensor]]:
        return [
            layer.enhance.fused(linear)
            for layer, linear in zip(self.network.layers(), self.linears, strict=True)
        ]

    def forward(self, noisy: Tensor) -> Tensor:
        tokens = self.network.head(noisy)
        for layer, linear, enhance in zip(self.network.layers(), self.linears, self.enhancers, strict=True):
            attended = layer.attend(tokens, self.network.positions, linear)
            tokens = attended + enhance(attended)
        return self.network.tail(tokens, noisy)
