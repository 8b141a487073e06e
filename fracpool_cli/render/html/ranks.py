"""A Weldon result as a page's data, with the score for every k up to the one asked for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.render.html.document import Data
from fracpool_cli.render.html.excerpts import Excerpt
from fracpool_cli.render.html.packing import packed
from fracpool_cli.render.planes import Planes
from fracpool_cli.render.scores import entry_places, first_ranks, score_parts
from fracpool_cli.render.views import Ranking, Theirs, WeldonView

_MOST_RANKS, _MOST_TERMS = 1000, 20_000_000
_MOST_DIFFERENCES = 10_000


def ranks_data(
    ranking: Ranking,
    excerpt: Excerpt,
    planes: Planes,
    columns: Sequence[int],
    theirs: Theirs | None = None,
) -> Data:
    """`columns` has the ranking's channel behind each of the excerpt's."""
    series = np.ix_(planes.numbers_of(excerpt.samples), np.array(columns))
    high, low = ranking.extremes.high, ranking.extremes.low
    held = Extremes(*(Ranked(side.values[series], side.mask[series]) for side in (high, low)))
    k = max(high.mask.shape[2], low.mask.shape[2])
    # Each step of the slider sums all ranks before it, for every series.
    listed = min(k, _MOST_RANKS, max(12, int((_MOST_TERMS / excerpt.planes) ** 0.5)))
    steps = list(range(1, listed + 1))
    if k > listed:
        steps.append(k)

    def pack(array: Array) -> Data:
        shape = (*map(len, excerpt.samples), len(excerpt.channels), *array.shape[2:])
        return packed(array.reshape(shape), excerpt.origin[: len(excerpt.samples) + 1])

    def side_data(name: str, side: Ranked) -> Data:
        values, mask = first_ranks(side, listed)
        return {"name": name, "k": side.mask.shape[2], "values": pack(values), "mask": pack(mask)}

    sides = [side_data(*pair) for pair in (("highest", held.high), ("lowest", held.low))]
    data: Data = {
        "sides": [side for side in sides if side["k"]],
        "steps": steps,
        "alpha": ranking.alpha,
    }
    if ranking.alpha is not None or len(columns) > 1:
        alpha = 1 if ranking.alpha is None else ranking.alpha
        firsts = (Extremes(first_ranks(held.high, n), first_ranks(held.low, n)) for n in steps)
        scores = np.array([score_parts(first, alpha) for first in firsts])
        data["scores"] = pack(scores.transpose(2, 3, 0, 1))
    if theirs is not None:
        arrays = {"values": theirs.values, "mask": theirs.mask, "differs": theirs.differs}
        data["theirs"] = {
            name: pack(_by_series(array, ranking, listed)[series])
            for name, array in arrays.items()
            if array is not None
        }
    return data


def differences_data(
    view: WeldonView, excerpt: Excerpt, planes: Planes, columns: Sequence[int]
) -> Data | None:
    """The first entries of their result that are not ours, at any rank and in padding too."""
    ranking, theirs = view.ranking, view.theirs
    if theirs is None:
        return None
    held_bags = planes.numbers_of(excerpt.samples)
    places = entry_places(ranking, np.arange(theirs.differs.shape[1]))
    channel_of = np.full(len(view.channels), -1)
    channel_of[columns] = excerpt.channels
    held = theirs.differs[held_bags] & (channel_of[places.columns] >= 0)
    rows, entries = np.divmod(np.flatnonzero(held)[:_MOST_DIFFERENCES], held.shape[1])
    if not len(entries):
        return None
    bags = held_bags[rows]
    samples = np.unravel_index(bags, planes.sample_shape) if planes.sample_shape else ()
    arrays = {
        "series": np.stack([*samples, channel_of[places.columns[entries]]]).astype(np.int32),
        "ours": ranking.extremes.result(ranking.alpha)[bags, entries],
        "theirs": theirs.values[bags, entries],
    }
    if ranking.alpha is None:
        arrays["ourMask"] = ranking.extremes.mask[bags, entries]
        arrays["ranks"], arrays["isLow"] = places.ranks[entries] + 1, places.is_low[entries]
        if theirs.mask is not None:
            arrays["theirMask"] = theirs.mask[bags, entries]
    k = max(ranking.extremes.high.mask.shape[2], ranking.extremes.low.mask.shape[2])
    data = {name: packed(array) for name, array in arrays.items()}
    return data | {"total": int(np.count_nonzero(theirs.differs)), "k": k}


def _by_series(rows: Array, ranking: Ranking, listed: int) -> Array:
    """A result's rows as `[N, C, entries]`: a score, or the listed highs and then lows."""
    if ranking.alpha is not None:
        return rows[..., None]
    _, channels, high = ranking.extremes.high.mask.shape
    sides = np.split(rows, [channels * high], axis=1)
    by_channel = [side.reshape(len(rows), channels, side.shape[1] // channels) for side in sides]
    return np.concatenate([side[..., :listed] for side in by_channel], axis=2)
