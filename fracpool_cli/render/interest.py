"""Which of many planes a still picture shows, and a page opens on."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.render.planes import Choice, Planes
from fracpool_cli.render.views import PoolView, WeldonView


def point_of_interest(view: PoolView, planes: Planes) -> tuple[Choice, tuple[int, ...] | None]:
    """The plane to show, and in its output the first difference or the top Weldon instance."""
    if view.theirs is not None and view.theirs.differs.any():
        differs = planes.arranged(view.theirs.differs)
        shape = (math.prod(planes.sample_shape), *differs.shape[len(planes.sample_shape) :])
        sample, channel, *spot = map(int, np.unravel_index(differs.argmax(), shape))
        return Choice(planes, sample, channel), tuple(spot)
    choice = Choice(planes, 0, 1 if planes.colours > 2 else 0)
    if view.heads:
        sides = view.heads[0].extremes.high, view.heads[0].extremes.low
        ranked = np.concatenate([side.mask[0, choice.channel, :1] for side in sides])
        size = pooled_size(view.results[0].values.shape, view.source.layout)
        return choice, tuple(int(at[0]) for at in planes.places(ranked, size))
    return choice, None


def ranked_series(view: WeldonView) -> tuple[int, int]:
    """The ranking's bag and channel to show: the first that differs, or the one that ranked."""
    rank_by, (_, channels, high) = view.ranking.rank_by, view.ranking.extremes.high.mask.shape
    if view.theirs is None or not view.theirs.differs.any():
        return 0, rank_by % channels if isinstance(rank_by, int) else 0
    bag, entry = np.argwhere(view.theirs.differs)[0].tolist()
    if view.ranking.alpha is not None:
        return bag, entry
    low = view.ranking.extremes.low.mask.shape[2]
    return bag, entry // high if entry < channels * high else (entry - channels * high) // low
