"""Checks a card's geometry against what its network does, since a wrong one fails late or leaves seams."""

from pathlib import Path

import numpy as np

from degrain.core.types import Backend, Floats, round_up
from degrain.errors import ModelError
from degrain.models.card import CARD_FILE, Card
from degrain.noise import white_guide

SIGMA = 0.1
SEAM_LIMIT = 0.05
"""The RMS by which a tile's edge may differ, as a share of the noise. It leaves room for int8's rounding."""
KEPT = 32
"""The side of the part whose edge is compared."""


def check_geometry(backend: Backend, card: Card, folder: Path) -> None:
    """Run the smallest tile that the card allows, then a strip with its halo and with more."""
    geometry = card.geometry

    def misfit(reason: str) -> ModelError:
        return ModelError(f"{folder / CARD_FILE} is damaged: its geometry does not fit the network, {reason}")

    def run(tile: Floats) -> Floats:
        refusal = misfit(f"which does not take {tile.shape[2]}x{tile.shape[3]} pixels")
        try:
            result = backend(tile, *white_guide(card.guide, SIGMA, *tile.shape[2:]))
        except MemoryError:
            raise
        except Exception as error:  # the runtimes' errors have no other base class in common
            raise refusal from error
        if result.shape != tile.shape:
            raise refusal
        return result

    side = geometry.tile or geometry.alignment
    run(_noisy_blocks(card.channels, side, side))
    if geometry.tile is None:
        kept, halo = round_up(KEPT, side), round_up(geometry.halo, side)
        strip = _noisy_blocks(card.channels, kept, kept + halo + kept)
        seam = (run(strip[..., : kept + halo]) - run(strip)[..., : kept + halo])[..., kept - 1]
        if np.sqrt(np.mean(np.square(seam))) > SEAM_LIMIT * SIGMA:
            raise misfit(f"which sees further than a halo of {geometry.halo}")


def _noisy_blocks(channels: int, height: int, width: int) -> Floats:
    """A scene that cannot be denoised without context, as a flat one could."""
    noise, blocks = np.random.default_rng(0).normal(0, SIGMA, (2, 1, channels, height, width))
    scene = blocks[..., np.arange(height)[:, None] // 4, np.arange(width) // 4]
    return (0.5 + scene + noise).astype(np.float32)
