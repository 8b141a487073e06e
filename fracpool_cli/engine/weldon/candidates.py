"""The few instances of a part of the bags that can be among the extremes of the whole."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.backends.seam import Rule
from fracpool_cli.engine.weldon.pooling import Bags, at_instances, count_present
from fracpool_cli.engine.weldon.ranking import rank_instances
from fracpool_cli.settings.operators import WeldonSettings


class Candidates(NamedTuple):
    """`[N, C, M]`, in the order of the whole bags, so that ties fall as they do there."""

    bags: Bags
    flat_index: Array
    """`[N, C or 1, M]`: each one's flat index in its whole bag."""
    instance_counts: Array
    """`[N, C or 1]`: how many instances they were picked from, if a share needs to know."""


def candidates_of(
    part: Bags,
    corner: Sequence[int],
    size: Sequence[int],
    counts: tuple[int, int],
    settings: WeldonSettings,
) -> Candidates:
    """The `counts` highest and lowest of a box that lies at `corner` in bags of `size`."""
    kept, at = _extremes(part, counts, settings)
    places = np.unravel_index(at, part.x.shape[2:])
    moved = tuple(place + start for place, start in zip(places, corner, strict=True))
    present = np.zeros(at.shape[:2], np.int64)
    if isinstance(settings.k, float) or isinstance(settings.k_low, float):
        present = count_present(part.ranks(settings.rank_by), settings.nan_policy == "omit")
    return Candidates(kept, np.asarray(np.ravel_multi_index(moved, size)), present)


def merged(
    parts: Sequence[Candidates], counts: tuple[int, int], settings: WeldonSettings
) -> Candidates:
    """The candidates among those of several boxes of the same bags."""
    index = np.concatenate([part.flat_index for part in parts], 2)
    x, where, rank_values = (
        None if each[0] is None else np.concatenate(each, 2)
        for each in zip(*map(_arrays, parts), strict=True)
    )
    assert x is not None
    order = np.argsort(index, 2, kind="stable")
    joined = _taken(Bags(x, Missing(parts[0].bags.missing.value, where), rank_values), order)
    kept, at = _extremes(joined, counts, settings)
    index = np.take_along_axis(np.take_along_axis(index, order, 2), at, 2)
    return Candidates(kept, index, np.sum([part.instance_counts for part in parts], 0))


def _arrays(part: Candidates) -> tuple[Array, Array | None, Array | None]:
    return part.bags.x, part.bags.missing.where, part.bags.rank_values


def _extremes(bags: Bags, counts: tuple[int, int], settings: WeldonSettings) -> tuple[Bags, Array]:
    """Both sides' instances, and their places. Gaps and repeats are marked as missing."""
    ranks, instances = bags.ranks(settings.rank_by), math.prod(bags.x.shape[2:])
    rule = Rule.of(ranks.x.dtype, settings.nan_policy, ranks.missing.value)
    fitted = min(counts[0], instances), min(counts[1], instances)
    sides = rank_instances(ranks.x, ranks.missing.where, fitted, rule)
    found = np.sort(np.concatenate([side.mask for side in sides], 2), 2)
    absent = found < 0
    absent[..., 1:] |= found[..., 1:] == found[..., :-1]
    at = np.maximum(found, 0)
    x, (value, masked), rank_values = _taken(bags, at)
    where = np.broadcast_to(absent, x.shape) if masked is None else masked | absent
    return Bags(x, Missing(value, where), rank_values), at


def _taken(bags: Bags, at: Array) -> Bags:
    x, (value, where), rank_values = bags
    return Bags(
        at_instances(x, at),
        Missing(value, None if where is None else at_instances(where, at)),
        None if rank_values is None else at_instances(rank_values, at),
    )
