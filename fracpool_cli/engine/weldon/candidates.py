"""Weldon pooling of bags that come in chunks: each chunk keeps only its own extremes."""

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
    """The instances of some chunks that can be among the extremes of the whole bags.

    They are `[N, C, M]`, in the order of the whole bags, so that ties fall as they do there.
    """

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
    """Join the candidates of several boxes of the same bags, and keep their extremes."""
    index = np.concatenate([part.flat_index for part in parts], 2)
    x = np.concatenate([part.bags.x for part in parts], 2)
    where = _joined([part.bags.missing.where for part in parts])
    rank_values = _joined([part.bags.rank_values for part in parts])
    order = np.argsort(index, 2, kind="stable")
    joined = _taken(Bags(x, Missing(parts[0].bags.missing.value, where), rank_values), order)
    kept, at = _extremes(joined, counts, settings)
    index = np.take_along_axis(np.take_along_axis(index, order, 2), at, 2)
    return Candidates(kept, index, np.sum([part.instance_counts for part in parts], 0))


def _joined(arrays: Sequence[Array | None]) -> Array | None:
    given = [array for array in arrays if array is not None]
    return np.concatenate(given, 2) if given else None


def _extremes(bags: Bags, counts: tuple[int, int], settings: WeldonSettings) -> tuple[Bags, Array]:
    """The instances of both sides, and their indices. Gaps and repeats are marked as missing."""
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
    """The instances at those flat indices, with their marks and the numbers that rank them."""
    x, (value, where), rank_values = bags
    return Bags(
        at_instances(x, at),
        Missing(value, None if where is None else at_instances(where, at)),
        None if rank_values is None else at_instances(rank_values, at),
    )
