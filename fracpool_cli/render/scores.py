"""A Weldon score and its terms, as the engine works them out."""

from __future__ import annotations

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.engine.weldon.ranking import Ranked


def first_ranks(side: Ranked, k: int) -> Ranked:
    return Ranked(side.values[..., :k], side.mask[..., :k])


def score_parts(extremes: Extremes, alpha: float) -> list[Array]:
    """The score, then the mean of each side that has any ranks. All are `[N, C]`."""
    sides = [side for side in (extremes.high, extremes.low) if side.mask.shape[2]]
    means = [Extremes(side, first_ranks(side, 0)).score(1) for side in sides]
    return [extremes.score(alpha), *means]
