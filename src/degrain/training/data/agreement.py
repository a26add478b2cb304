"""Finds where two noisy planes show one scene with independent noise, without knowing that noise.

The tests are ratios, so that its level may follow brightness and place. Maps have a value for each cell.
"""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

CELL = 16
LEAST_LIKENESS = 0.5
"""The correlation of two planes' cells, below which they are unrelated."""
MOST_SHARED = 0.3
"""The correlation of two planes' finest detail where they are flat. It is 1 in a duplicate."""
MOST_EXPLAINED = 0.07
"""The share of the planes' difference that a shift or a change of focus may explain."""
COARSEST_NOISE, COARSER_THAN_NOISE = 1.0, 3.0
"""A difference that is so many times coarser than the stack's noise is a change."""
LOUDER_THAN_NOISE = 6.0
"""So is one with so many times the power that flat cells have, unless its cell is brighter."""
MOST_DRIFT = 0.1
"""The power of a steady change from plane to plane, as a share of the noise's."""


class Comparison(NamedTuple):
    detail: Tensor
    """The variance of the planes' mean, from 4 pixels up."""
    coarseness: Tensor
    """The power of their difference from 4 pixels up, against the rest. NaN where they are equal."""
    changed: Tensor
    is_related: bool
    """They have no cut between them, and their noise is not the same."""


def compare(first: Tensor, second: Tensor) -> Comparison:
    """Of two CHW planes, with sides of two cells or more."""
    mean, difference = (first + second) / 2, first - second
    brightness = _by_cell(mean)
    detail = _coarse_power(mean) - _by_cell(F.avg_pool2d(mean, CELL).square(), 1)
    power, coarse = _by_cell(difference.square()), _coarse_power(difference)
    detail = detail.where(power > 0, torch.nan)

    darker = brightness < _where_flat(brightness, detail)
    changed = darker & (power > LOUDER_THAN_NOISE * _where_flat(power, detail))
    for scale in 1, 2, 4:
        changed |= _explained(difference, mean, scale) > MOST_EXPLAINED
    likeness = torch.corrcoef(torch.stack([_by_cell(plane).flatten() for plane in (first, second)]))[0, 1]
    shared = min(_where_flat(_shared_detail(first, second, axis), detail) for axis in (1, 2))
    is_related = bool(likeness > LEAST_LIKENESS) and shared < MOST_SHARED
    return Comparison(detail, coarse / (power - coarse).clamp_min(0), changed, is_related)


def agreeing_cells(comparisons: Sequence[Comparison]) -> list[Tensor]:
    """For each pair of one stack, a mask of the cells in which either plane can be the other's target.

    A pair that agrees only where it is flat gets none, since it would teach a network to flatten.
    """
    usual = [_where_flat(pair.coarseness, pair.detail) for pair in comparisons if pair.is_related]
    limit = COARSER_THAN_NOISE * torch.tensor(usual).nanmedian().clamp_max(COARSEST_NOISE)
    masks = []
    for pair in comparisons:
        agrees = (pair.coarseness < limit) & ~pair.changed
        detailed = pair.detail >= pair.detail.nanquantile(0.75)
        masks.append(agrees & (pair.is_related and agrees[detailed].float().mean() > 0.5))
    return masks


def drifts(triples: Iterable[tuple[Tensor, Tensor]]) -> bool:
    """Whether the scene changes steadily, if too faintly for any one cell to show it, as it does in depth.

    Each triple of planes is given as its two differences. Noise alone gives them a correlation of -1/2.
    """
    correlations = [
        float((early * late).sum() / (early.norm() * late.norm()))
        for early, late in triples
        if early.any() and late.any()
    ]
    return bool(correlations) and median(correlations) > (MOST_DRIFT - 1) / (MOST_DRIFT + 2)


def _explained(difference: Tensor, mean: Tensor, scale: int) -> Tensor:
    """The largest share of the difference, around each cell, that follows a slope or curvature of the mean.

    With one scene the planes could be swapped, so it would follow none, whatever the noise.
    """
    difference, mean = F.avg_pool2d(difference, scale), F.avg_pool2d(mean, scale)
    padded = F.pad(mean, (1, 1, 1, 1), mode="replicate")
    left, right = padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]
    above, below = padded[:, :-2, 1:-1], padded[:, 2:, 1:-1]

    def around(values: Tensor) -> Tensor:
        return F.avg_pool2d(_by_cell(values, CELL // scale)[None], 3, 1, 1)[0]

    shapes = right - left, below - above, left + right + above + below - 4 * mean
    along = [around(shape * difference).square() / around(shape.square()) for shape in shapes]
    return torch.stack(along).nan_to_num().amax(0) / around(difference.square())


def _shared_detail(first: Tensor, second: Tensor, axis: int) -> Tensor:
    margin = (0, 0, 2, 2) if axis == 1 else (2, 2)
    first, second = (F.pad(plane.diff(n=4, dim=axis), margin) for plane in (first, second))
    return 2 * _by_cell(first * second) / _by_cell(first.square() + second.square())


def _by_cell(values: Tensor, side: int = CELL) -> Tensor:
    return F.avg_pool2d(values.mean(0, keepdim=True), side)[0]


def _coarse_power(plane: Tensor) -> Tensor:
    return _by_cell(F.avg_pool2d(plane, 4).square(), CELL // 4)


def _where_flat(values: Tensor, detail: Tensor) -> float:
    """The median over the flattest quarter of the cells."""
    return float(values[detail <= detail.nanquantile(0.25)].nanmedian())
