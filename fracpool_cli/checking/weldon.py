"""Check a result of Weldon pooling."""

from __future__ import annotations

from functools import partial

import numpy as np

from fracpool_cli.checking import weldon_mistakes
from fracpool_cli.checking.comparison import Comparison, conclude
from fracpool_cli.checking.differences import Differences, ValuesAndMask, compare, in_shape
from fracpool_cli.checking.mistakes import Explainer
from fracpool_cli.checking.report import numbers_text, verdict, where_line
from fracpool_cli.checking.weldon_mistakes import WeldonTrial, as_rows, columns_of
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.comparing import Tolerance


def check_weldon(trial: WeldonTrial, theirs: ValuesAndMask, tolerance: Tolerance) -> Comparison:
    is_score = trial.settings.alpha is not None
    if is_score and theirs.mask is not None:
        raise FracpoolError("a score has no mask; check the scores alone, or the values and mask")
    extremes = trial.extremes()
    ours = trial.result_of(extremes)
    values, mask = in_shape(theirs, ours.values.shape)
    if values.size == ours.values.size and len(values) == len(ours.values):
        # Kernels often keep the axes of a row apart, as in [N, 2k, C].
        values, mask = as_rows(values), None if mask is None else as_rows(mask)
    theirs = ValuesAndMask(values, mask)
    if mask is None:
        ours = ours._replace(mask=None)
    found = compare(ours, theirs, tolerance)
    lines = [verdict(ours, theirs, found, tolerance)]
    if found and found.first is None:
        return conclude(ours, found, {}, lines)

    other_masks = partial(weldon_mistakes.other_masks, trial, extremes)
    explainer = Explainer(ours, theirs, tolerance, other_masks, is_score)
    causes = explainer.everyday_causes(weldon_mistakes.mistakes(trial, extremes, ours), found)
    if found:
        lines += _first_difference(is_score, extremes, ours, found)
    return conclude(ours, found, causes, lines)


def _first_difference(
    is_score: bool, extremes: Extremes, ours: ValuesAndMask, found: Differences
) -> list[str]:
    assert found.first is not None
    (bag, column), (bags, columns) = found.first, np.nonzero(found.anywhere)
    count, depth, _ = extremes.high.mask.shape
    if is_score:
        where = where_line([("bag", bags, count), ("channel", columns, depth)])
        kept = np.concatenate([side.values[bag, column] for side in (extremes.high, extremes.low)])
        place = f"bag {bag}, channel {column}, whose extremes are {numbers_text(kept)}"
        shown = np.array([column])
    else:
        side, channel, rank = columns_of(extremes)
        name = ("maxima", "minima")[side[column]]
        notes = [f"only the {name}"] if len(set(side[columns])) < len(set(side)) else []
        where = where_line([("bag", bags, count), ("channel", channel[columns], depth)], *notes)
        place = f"rank {rank[column] + 1} of the {name} of bag {bag}, channel {channel[column]}"
        near = abs(rank - rank[column]) < 5
        shown = np.flatnonzero((side == side[column]) & (channel == channel[column]) & near)
    lines = [where, f"first: at {[bag, column]}, {place}"]
    for whose, (values, mask) in (("ours  ", ours), ("theirs", ValuesAndMask(*found[:2]))):
        indices = "" if mask is None else f", mask {numbers_text(mask[bag, shown])}"
        lines.append(f"  {whose} {numbers_text(values[bag, shown])}{indices}")
    return lines
