"""Check a result of Weldon pooling."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.checking.comparison import (
    Comparison,
    clusters,
    conclude,
    numbers_text,
    verdict,
)
from fracpool_cli.engine.checking.differences import Differences, Result, compare, in_shape
from fracpool_cli.engine.checking.mistakes import (
    Mistake,
    coarser,
    explain,
    misread,
    other_bases,
    other_layouts,
)
from fracpool_cli.engine.weldon import Extremes, Ranked, weldon_strips
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.comparing import Tolerance
from fracpool_cli.settings.operators import WeldonSettings

Join = Callable[[Array, Array], Array]
"""From the two sides, each `[N, C, k]`, to the result."""


def _rows(*parts: Array) -> Array:
    return np.hstack([part.reshape(len(part), part[0].size) for part in parts])


_JOINS: dict[str, Join] = {
    "the minima come before the maxima": lambda high, low: _rows(low, high),
    "each channel's minima follow its maxima": lambda high, low: _rows(np.dstack([high, low])),
    "each channel's maxima follow its minima": lambda high, low: _rows(np.dstack([low, high])),
    "it runs rank by rank, not channel by channel": lambda high, low: _rows(high.mT, low.mT),
    "": _rows,
}
_DIRECTIONS = {"": (1, 1), "the minima descend": (1, -1), "the maxima ascend": (-1, 1)}
_DIRECTIONS["both sides run backwards"] = (-1, -1)


@dataclass(frozen=True)
class WeldonTrial:
    x: Array
    layout: str
    settings: WeldonSettings
    missing: Missing

    def extremes(self) -> Extremes:
        strips = [e for _, e in weldon_strips(self.x, self.layout, self.settings, self.missing)]
        high, low = (
            Ranked(*map(np.concatenate, zip(*sides, strict=True)))
            for sides in ([e.high for e in strips], [e.low for e in strips])
        )
        return Extremes(high, low)

    def shown(self, extremes: Extremes) -> Result:
        alpha = self.settings.alpha
        return Result(extremes.result(alpha), extremes.mask if alpha is None else None)

    def result(self, **changes: object) -> Result:
        return self.shown(replace(self, **changes).extremes())  # type: ignore[arg-type]


def check_weldon(trial: WeldonTrial, theirs: Result, tolerance: Tolerance) -> Comparison:
    if trial.settings.alpha is not None and theirs.mask is not None:
        raise FracpoolError("a score has no mask; check the scores alone, or the values and mask")
    extremes = trial.extremes()
    ours = trial.shown(extremes)
    theirs = in_shape(theirs, ours.values.shape)
    if theirs.values.size == ours.values.size and len(theirs.values) == len(ours.values):
        # Kernels often keep the axes of a row apart, as in [N, 2k, C].
        theirs = Result(_rows(theirs.values), None if theirs.mask is None else _rows(theirs.mask))
    ours = ours._replace(mask=None) if theirs.mask is None else ours
    found = compare(ours, theirs, tolerance)
    lines, causes = [verdict(ours, theirs, found, tolerance)], {}
    if found and found.first:
        lines += _first_difference(trial, extremes, ours, found)
    if not found or found.first:
        recodings = partial(_recodings, trial, extremes)
        causes = explain(ours, theirs, _mistakes(trial, extremes, ours), recodings, tolerance)
    return conclude(ours, found, causes, lines)


def _mistakes(trial: WeldonTrial, extremes: Extremes, ours: Result) -> Iterator[Mistake]:
    if trial.settings.alpha is None:
        yield from _orders(extremes)
    for group in (_ties, _nans, _zero_starts, _layouts, _shares):
        with suppress(FracpoolError):  # A mistake can leave a bag too short.
            yield from group(trial, extremes)
    yield from coarser(trial.x, lambda x: trial.result(x=x), ours)


def _orders(extremes: Extremes) -> Iterator[Mistake]:
    sides = extremes.high, extremes.low
    turns = {
        how: [
            np.arange(side.mask.shape[2])[None, None, ::step]
            for side, step in zip(sides, steps, strict=True)
        ]
        for how, steps in _DIRECTIONS.items()
    }
    turns["each side is in the order of its instances"] = [side.mask.argsort(2) for side in sides]
    for turned, orders in turns.items():
        for joined in sorted(_JOINS, key=bool):
            join, pairs = _JOINS[joined], list(zip(sides, orders, strict=True))
            values, mask = (
                join(*(np.take_along_axis(side[part], order, 2) for side, order in pairs))
                for part in (0, 1)
            )
            if how := ", and ".join(filter(None, (joined, turned))):
                yield Mistake("order", how, Result(values, mask))


def _ties(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    index = tuple(
        slice(None, None, -1 if a in pooled_axes(trial.layout) else 1) for a in range(trial.x.ndim)
    )
    flipped = replace(trial, x=trial.x[index], missing=trial.missing.part(trial.x.shape, index))
    last, backwards = math.prod(pooled_size(trial.x.shape, trial.layout)) - 1, flipped.extremes()
    high, low = (
        Ranked(v, np.where(m < 0, m, last - m)) for v, m in (backwards.high, backwards.low)
    )
    mixes = {
        "": (high, low),
        " among the minima": (extremes.high, low),
        " among the maxima": (high, extremes.low),
    }
    for where, sides in mixes.items():
        how = f"a tie{where} goes to the higher index; it should go to the lower"
        yield Mistake("ties", how, trial.shown(Extremes(*sides)))


def _nans(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    x = as_numbers(trial.x)
    if not (is_float(x.dtype) and np.isnan(x.max())):
        return
    loose = replace(trial.settings, pad_short=True)
    kept, omitted = (
        replace(trial, settings=replace(loose, nan_policy=policy)).extremes()
        for policy in ("propagate", "omit")
    )
    mixes = {
        "NaN is passed over": (omitted, omitted),
        "NaN is the most extreme value on both sides": (kept, kept),
        "NaN ranks above every number, as in a sort": (kept, omitted),
        "NaN ranks below every number": (omitted, kept),
    }
    for how, (high, low) in mixes.items():
        if high.high.mask.shape[:2] == low.low.mask.shape[:2]:
            yield Mistake("nan", how, trial.shown(Extremes(high.high, low.low)))
    yield Mistake("nan", "NaN counts as 0", trial.result(x=np.where(np.isnan(x), 0, x)))


def _zero_starts(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    def clipped(side: Ranked, beats: np.ufunc, unset: int) -> Ranked:
        values = as_numbers(side.values)
        won = beats(values, 0) | (values != values)
        return Ranked(np.where(won, values, values.dtype.type(0)), np.where(won, side.mask, unset))

    for unset in (-1, 0):
        high, low = clipped(extremes.high, np.greater, unset), clipped(extremes.low, np.less, unset)
        mixes = {
            "extremes": (high, low),
            "maxima": (high, extremes.low),
            "minima": (extremes.high, low),
        }
        for which, sides in mixes.items():
            how = f"the running {which} began at 0"
            shown = trial.shown(Extremes(*(Ranked(as_numbers(v), m) for v, m in sides)))
            # With scores, a mask of -1 would leave the zeros out of the mean.
            if unset == 0 or trial.settings.alpha is None:
                yield Mistake("zero-start", how, shown)


def _layouts(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    x, layout = trial.x, trial.layout
    for other in other_layouts(layout):
        how = f"the input's memory was read as {other}, but it is {layout}"
        yield Mistake("layout", how, trial.result(x=misread(x, layout, other)))
        how = f"the input was taken to be {other}, not {layout}"
        yield Mistake("layout", how, trial.result(layout=other))


def _shares(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    settings, instances = trial.settings, math.prod(pooled_size(trial.x.shape, trial.layout))
    ks = settings.k, settings.k if settings.k_low is None else settings.k_low
    if float in map(type, ks):
        for how, whole in (("down", math.floor), ("half to even", round), ("up", math.ceil)):
            high, low = (k if isinstance(k, int) else whole(k * instances) for k in ks)
            if high or low:
                result = trial.result(settings=replace(settings, k=high, k_low=low))
                yield Mistake("rounding", f"the share was rounded {how}", result)


def _places(extremes: Extremes) -> tuple[Array, Array, Array]:
    """The side, the channel and the rank of each column of the values."""
    sides = [
        np.indices((1, *side.mask.shape[1:])).reshape(3, -1)
        for side in (extremes.high, extremes.low)
    ]
    sides[1][0] = 1
    side, channel, rank = np.hstack(sides)
    return side, channel, rank


def _recodings(
    trial: WeldonTrial, extremes: Extremes, mask: Array
) -> Iterator[tuple[str, str, Array]]:
    (bags, depth, _), channels = extremes.high.mask.shape, _places(extremes)[1]
    if mask.shape == (bags, len(channels)):
        area = math.prod(pooled_size(trial.x.shape, trial.layout))
        yield from other_bases(mask, np.arange(bags)[:, None], channels, depth, area)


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
        side, channel, rank = _places(extremes)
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
