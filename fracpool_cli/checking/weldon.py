"""Check a result of Weldon pooling."""

from __future__ import annotations

from functools import partial

import numpy as np

from fracpool_cli.checking.comparison import (
    Comparison,
    clusters,
    conclude,
    numbers_text,
    verdict,
)
from fracpool_cli.checking.differences import Differences, Result, compare, in_shape
from fracpool_cli.checking.mistakes import explain
from fracpool_cli.checking.weldon_mistakes import (
    WeldonTrial,
    as_rows,
    columns_of,
    mistakes,
    recodings,
)
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.comparing import Tolerance


def check_weldon(trial: WeldonTrial, theirs: Result, tolerance: Tolerance) -> Comparison:
    if trial.settings.alpha is not None and theirs.mask is not None:
        raise FracpoolError("a score has no mask; check the scores alone, or the values and mask")
    extremes = trial.extremes()
    ours = trial.shown(extremes)
    theirs = in_shape(theirs, ours.values.shape)
    if theirs.values.size == ours.values.size and len(theirs.values) == len(ours.values):
        # Kernels often keep the axes of a row apart, as in [N, 2k, C].
        theirs = Result(
            as_rows(theirs.values), None if theirs.mask is None else as_rows(theirs.mask)
        )
    ours = ours._replace(mask=None) if theirs.mask is None else ours
    found = compare(ours, theirs, tolerance)
    lines, causes = [verdict(ours, theirs, found, tolerance)], {}
    if found and found.first:
        lines += _first_difference(trial, extremes, ours, found)
    if not found or found.first:
        recoded = partial(recodings, trial, extremes)
        causes = explain(ours, theirs, mistakes(trial, extremes, ours), recoded, tolerance)
    return conclude(ours, found, causes, lines)


def _first_difference(
    trial: WeldonTrial, extremes: Extremes, ours: Result, found: Differences
) -> list[str]:
    assert found.first is not None
    (bag, column), (bags, columns) = found.first, np.nonzero(found.anywhere)
    count, depth, _ = extremes.high.mask.shape
    places = [("bag", bags, count)]
    if trial.settings.alpha is not None:
        where = clusters([*places, ("channel", columns, depth)])
        first, shown = f"first: at {[bag, column]}, bag {bag}, channel {column}", np.array([column])
        kept = np.concatenate([side.values[bag, column] for side in (extremes.high, extremes.low)])
        first += f", whose extremes are {numbers_text(kept)}"
    else:
        side, channel, rank = columns_of(extremes)
        where, names = (
            clusters([*places, ("channel", channel[columns], depth)]),
            ("maxima", "minima"),
        )
        if len(set(side[columns])) < len(set(side)):
            where = f"{where.replace('all over', '')}; only the {names[side[column]]}".replace(
                ": ; ", ": "
            )
        first = (
            f"first: at {[bag, column]}, rank {rank[column] + 1} of the {names[side[column]]} "
            f"of bag {bag}, channel {channel[column]}"
        )
        near = abs(rank - rank[column]) < 5
        shown = np.flatnonzero((side == side[column]) & (channel == channel[column]) & near)
    lines = [where, first]
    for whose, (values, mask) in (("ours  ", ours), ("theirs", found[:2])):
        assert values is not None
        indices = "" if mask is None else f", mask {numbers_text(mask[bag, shown])}"
        lines.append(f"  {whose} {numbers_text(values[bag, shown])}{indices}")
    return lines
