"""A Weldon score and its terms, as the engine works them out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.render.views import Ranking


def first_ranks(side: Ranked, k: int) -> Ranked:
    return Ranked(side.values[..., :k], side.mask[..., :k])


def score_parts(extremes: Extremes, alpha: float) -> list[Array]:
    """The score, then the mean of each side that has any ranks. All are `[N, C]`."""
    sides = [side for side in (extremes.high, extremes.low) if side.mask.shape[2]]
    means = [Extremes(side, first_ranks(side, 0)).score(1) for side in sides]
    return [extremes.score(alpha), *means]


def channel_scores(ranking: Ranking) -> Array:
    """`[N, C]`. Where no score was asked for, WELDON's own, whose alpha is 1."""
    return ranking.extremes.score(1 if ranking.alpha is None else ranking.alpha)


def columns_by_score(ranking: Ranking, bag: int = 0) -> list[int]:
    """The ranking's channels, the strongest first and those that score NaN last."""
    return [int(at) for at in np.argsort(-channel_scores(ranking)[bag], kind="stable")]


class EntryPlaces(NamedTuple):
    """Where some entries of a result's row come from."""

    columns: Array
    is_low: Array
    ranks: Array
    """Counted from 0."""


def entry_places(ranking: Ranking, entries: Array) -> EntryPlaces:
    """A row has a score for each channel, or else all channels' highest and then their lowest."""
    if ranking.alpha is not None:
        return EntryPlaces(entries, np.zeros(len(entries), bool), np.zeros_like(entries))
    _, channels, high = ranking.extremes.high.mask.shape
    is_low = entries >= channels * high
    k = np.where(is_low, ranking.extremes.low.mask.shape[2], high)
    columns, ranks = np.divmod(np.where(is_low, entries - channels * high, entries), k)
    return EntryPlaces(columns, is_low, ranks)
