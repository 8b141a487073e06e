"""Give a page a Weldon result as data, with the score for every k up to the one asked for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.render.html.document import Data, packed
from fracpool_cli.render.html.excerpts import Excerpt
from fracpool_cli.render.planes import Planes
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
    """The ranks of an excerpt's bags. `columns` has the column of each of its channels."""
    series = np.ix_(excerpt.sample_numbers(planes), np.array(columns))
    high, low = ranking.extremes.high, ranking.extremes.low
    sides = (Ranked(side.values[series], side.mask[series]) for side in (high, low))
    held, k = replace(ranking, extremes=Extremes(*sides)), _largest_k(ranking)
    # Each step of the slider sums all ranks before it, for every bag and channel.
    count = math.prod(map(np.size, series))
    listed = min(k, _MOST_RANKS, max(12, int((_MOST_TERMS / count) ** 0.5)))
    steps = list(range(1, listed + 1))
    if k > listed:
        steps.append(k)

    def pack(array: Array) -> Data:
        shape = (*map(len, excerpt.samples), len(excerpt.channels), *array.shape[2:])
        return packed(array.reshape(shape), excerpt.origin[: len(excerpt.samples) + 1])

    def side_data(name: str, side: Ranked) -> Data:
        values, mask = (pack(part[..., :listed]) for part in side)
        return {"name": name, "k": side.mask.shape[2], "values": values, "mask": mask}

    data: Data = {
        "sides": [side_data(*pair) for pair in held.sides.items()],
        "steps": steps,
        "alpha": ranking.alpha,
    }
    if ranking.alpha is not None or len(columns) > 1:
        scores = np.array([held.with_k(step).score_terms() for step in steps])
        data["scores"] = pack(scores.transpose(2, 3, 0, 1))
    if theirs is not None:
        data["theirs"] = {
            name: pack(_by_channel(array, ranking, listed)[series])
            for name, array in theirs._asdict().items()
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
    held_bags = excerpt.sample_numbers(planes)
    owners, is_low, ranks = ranking.entry_places(np.arange(theirs.differs.shape[1]))
    channel_of = np.full(len(view.channels), -1)
    channel_of[columns] = excerpt.channels
    held = theirs.differs[held_bags] & (channel_of[owners] >= 0)
    rows, entries = np.divmod(np.flatnonzero(held)[:_MOST_DIFFERENCES], held.shape[1])
    if not len(entries):
        return None
    bags = held_bags[rows]
    samples = np.unravel_index(bags, planes.sample_shape) if planes.sample_shape else ()
    arrays = {
        "series": np.stack([*samples, channel_of[owners[entries]]]).astype(np.int32),
        "ours": ranking.extremes.result(ranking.alpha)[bags, entries],
        "theirs": theirs.values[bags, entries],
    }
    if ranking.alpha is None:
        arrays["ourMask"] = ranking.extremes.mask[bags, entries]
        arrays["ranks"], arrays["isLow"] = ranks[entries] + 1, is_low[entries]
        if theirs.mask is not None:
            arrays["theirMask"] = theirs.mask[bags, entries]
    data = {name: packed(array) for name, array in arrays.items()}
    return data | {"total": int(np.count_nonzero(theirs.differs)), "k": _largest_k(ranking)}


def _largest_k(ranking: Ranking) -> int:
    return max(int(side.mask.shape[2]) for side in ranking.sides.values())


def _by_channel(rows: Array, ranking: Ranking, listed: int) -> Array:
    """A result's rows as `[N, C, entries]`: a score, or the listed highs and then lows."""
    if ranking.alpha is not None:
        return rows[..., None]
    _, channels, high = ranking.extremes.high.mask.shape
    sides = np.split(rows, [channels * high], axis=1)
    by_channel = [side.reshape(len(rows), channels, side.shape[1] // channels) for side in sides]
    return np.concatenate([side[..., :listed] for side in by_channel], axis=2)
