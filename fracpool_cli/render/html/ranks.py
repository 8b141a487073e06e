"""A Weldon result as a page's data, with the score for every k up to the one asked for."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.render.html.cuts import Excerpt
from fracpool_cli.render.html.document import Data
from fracpool_cli.render.html.packing import packed
from fracpool_cli.render.planes import Planes
from fracpool_cli.render.scores import first_ranks, score_parts
from fracpool_cli.render.views import Ranking, Theirs

_MOST_RANKS, _MOST_TERMS = 1000, 20_000_000


def ranks_data(
    ranking: Ranking,
    cut: Excerpt,
    planes: Planes,
    first_channel: int = 0,
    theirs: Theirs | None = None,
) -> Data:
    """`first_channel` is the source's channel behind the ranking's first."""
    series = np.ix_(planes.numbers_of(cut.samples), np.array(cut.channels) - first_channel)
    high, low = ranking.extremes.high, ranking.extremes.low
    held = Extremes(*(Ranked(side.values[series], side.mask[series]) for side in (high, low)))
    k = max(high.mask.shape[2], low.mask.shape[2])
    # Each step of the slider sums all ranks before it, for every series.
    listed = min(k, _MOST_RANKS, max(12, int((_MOST_TERMS / cut.planes) ** 0.5)))
    steps = [*range(1, listed + 1), *[k] * (k > listed)]

    def pack(array: Array) -> Data:
        shape = (*map(len, cut.samples), len(cut.channels), *array.shape[2:])
        return packed(array.reshape(shape), cut.origin[: len(cut.samples) + 1])

    def side_data(name: str, side: Ranked) -> Data:
        values, mask = first_ranks(side, listed)
        return {"name": name, "k": side.mask.shape[2], "values": pack(values), "mask": pack(mask)}

    sides = [side_data(*pair) for pair in (("highest", held.high), ("lowest", held.low))]
    data: Data = {
        "sides": [side for side in sides if side["k"]],
        "steps": steps,
        "alpha": ranking.alpha,
    }
    if ranking.alpha is not None:
        firsts = (Extremes(first_ranks(held.high, n), first_ranks(held.low, n)) for n in steps)
        scores = np.array([score_parts(first, ranking.alpha) for first in firsts])
        data["scores"] = pack(scores.transpose(2, 3, 0, 1))
    if theirs is not None:
        arrays = {"values": theirs.values, "mask": theirs.mask, "differs": theirs.differs}
        data["theirs"] = {
            name: pack(_by_series(array, ranking, listed)[series])
            for name, array in arrays.items()
            if array is not None
        }
    return data


def _by_series(rows: Array, ranking: Ranking, listed: int) -> Array:
    """A result's rows as `[N, C, entries]`: a score, or the listed highs and then lows."""
    if ranking.alpha is not None:
        return rows[..., None]
    _, channels, high = ranking.extremes.high.mask.shape
    sides = np.split(rows, [channels * high], axis=1)
    by_channel = [side.reshape(len(rows), channels, side.shape[1] // channels) for side in sides]
    return np.concatenate([side[..., :listed] for side in by_channel], axis=2)
