"""Check a result of Weldon pooling, and name the mistakes that a Weldon kernel can have."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fracpool_cli.checking.comparison import Comparison, numbers_text, verdict, where_line
from fracpool_cli.checking.differences import Differences, ValuesAndMask, compare, differs, in_shape
from fracpool_cli.checking.mistakes import (
    Explainer,
    Mistake,
    misread,
    moved_channels,
    narrower_dtypes,
    other_bases,
)
from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.weldon.pooling import Extremes, weldon_strips
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import Tolerance, WeldonSettings


def _as_rows(*parts: Array) -> Array:
    """Join the parts side by side, with one row for each bag."""
    return np.hstack([part.reshape(len(part), part[0].size) for part in parts])


_JOINS: dict[str, Callable[[Array, Array], Array]] = {
    "": _as_rows,
    "the minima come before the maxima": lambda high, low: _as_rows(low, high),
    "each channel's minima follow its maxima": lambda high, low: _as_rows(np.dstack([high, low])),
    "each channel's maxima follow its minima": lambda high, low: _as_rows(np.dstack([low, high])),
    "it runs rank by rank, not channel by channel": lambda high, low: _as_rows(high.mT, low.mT),
}


@dataclass(frozen=True)
class WeldonTrial:
    """An input and its settings, on which to try out mistakes."""

    x: Array
    layout: str
    settings: WeldonSettings
    missing: Missing

    def extremes(self) -> Extremes:
        """The highest and the lowest instances of all bags."""
        strips = [e for _, e in weldon_strips(self.x, self.layout, self.settings, self.missing)]
        high, low = (
            Ranked(*map(np.concatenate, zip(*sides, strict=True)))
            for sides in ([e.high for e in strips], [e.low for e in strips])
        )
        return Extremes(high, low)

    def result_of(self, extremes: Extremes) -> ValuesAndMask:
        """The values and the mask, or the scores, that these extremes give."""
        alpha = self.settings.alpha
        return ValuesAndMask(extremes.result(alpha), extremes.mask if alpha is None else None)

    def result(self, **changes: Any) -> ValuesAndMask:
        """The result with some of the trial's fields changed."""
        return self.result_of(replace(self, **changes).extremes())


def _mistakes(trial: WeldonTrial, extremes: Extremes, ours: ValuesAndMask) -> Iterator[Mistake]:
    """Each known mistake with the result that it gives, the likeliest first."""
    if trial.settings.alpha is None:
        yield from _orders(extremes)
    elif extremes.high.mask.size and extremes.low.mask.size:
        how = "their score is the sum of the two sides' means; it should be half of that"
        yield Mistake("not-halved", how, ValuesAndMask(ours.values * 2, None))
    for group in (_negated, _ties, _nans, _zero_starts, _layouts, _shares):
        with suppress(FracpoolError):  # A mistake can leave a bag too short.
            yield from group(trial, extremes)
    yield from narrower_dtypes(trial.x, lambda x: trial.result(x=x), ours)


def _orders(extremes: Extremes) -> Iterator[Mistake]:
    """The sides, channels or ranks in another order."""

    def backwards(side: Ranked) -> Ranked:
        return Ranked(*(each[..., ::-1] for each in side))

    def by_instance(side: Ranked) -> Ranked:
        return Ranked(*(np.take_along_axis(each, side.mask.argsort(2), 2) for each in side))

    high, low = extremes.high, extremes.low
    rank_orders = {
        "": (high, low),
        "the minima descend": (high, backwards(low)),
        "the maxima ascend": (backwards(high), low),
        "both sides run backwards": (backwards(high), backwards(low)),
        "each side is in the order of its instances": (by_instance(high), by_instance(low)),
    }
    for ranks_how, (high, low) in rank_orders.items():
        for join_how, join in _JOINS.items():
            if how := ", and ".join(filter(None, (join_how, ranks_how))):
                result = ValuesAndMask(join(high.values, low.values), join(high.mask, low.mask))
                yield Mistake("order", how, result)


def _negated(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    """Minima that were found as the maxima of `-x`, and not negated back."""
    high, low = (Ranked(as_numbers(v), mask) for v, mask in (extremes.high, extremes.low))
    if low.values.dtype.kind in "if":
        result = trial.result_of(Extremes(high, Ranked(-low.values, low.mask)))
        yield Mistake("negated", "the minima are still negated, as top_k(-x) gives them", result)


def _ties(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    """Ties that go to the higher index, as they do if the instances are ranked in reverse."""
    axes, x = pooled_axes(trial.layout), trial.x
    index = tuple(slice(None, None, -1 if axis in axes else 1) for axis in range(x.ndim))
    reverse = replace(trial, x=x[index], missing=trial.missing.part(x.shape, index)).extremes()
    last = math.prod(pooled_size(x.shape, trial.layout)) - 1
    high, low = (Ranked(v, np.where(m < 0, m, last - m)) for v, m in (reverse.high, reverse.low))
    mixes = {
        "": (high, low),
        " among the minima": (extremes.high, low),
        " among the maxima": (high, extremes.low),
    }
    for where, sides in mixes.items():
        how = f"a tie{where} goes to the higher index; it should go to the lower"
        yield Mistake("ties", how, trial.result_of(Extremes(*sides)))


def _nans(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    """Other rules for NaN."""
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
        yield Mistake("nan", how, trial.result_of(Extremes(high.high, low.low)))
    yield Mistake("nan", "NaN counts as 0", trial.result(x=np.where(np.isnan(x), 0, x)))


def _zero_starts(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    """Running extremes that begin at 0."""
    high, low = (Ranked(as_numbers(v), mask) for v, mask in (extremes.high, extremes.low))
    high_from_0 = Ranked(np.maximum(high.values, 0), high.mask)
    low_from_0 = Ranked(np.minimum(low.values, 0), low.mask)
    mixes = {"maxima": (high_from_0, low), "minima": (high, low_from_0)}
    for which, sides in (mixes | {"extremes": (high_from_0, low_from_0)}).items():
        values = trial.result_of(Extremes(*sides)).values  # Their mask has no winner to name.
        if differs(values, trial.result_of(extremes).values).any():
            yield Mistake(
                "zero-start", f"the running {which} began at 0", ValuesAndMask(values, None)
            )


def _layouts(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    """The input read with its channels at the other end."""
    x, layout = trial.x, trial.layout
    for other in moved_channels(layout):
        how = f"the input's memory was read as {other}, but it is {layout}"
        yield Mistake("layout", how, trial.result(x=misread(x, layout, other)))
        yield Mistake("layout", f"the input was taken to be {other}", trial.result(layout=other))


def _shares(trial: WeldonTrial, extremes: Extremes) -> Iterator[Mistake]:
    """A k that is a share, rounded another way."""
    settings, instances = trial.settings, math.prod(pooled_size(trial.x.shape, trial.layout))
    ks = settings.k, settings.k if settings.k_low is None else settings.k_low
    if float in map(type, ks):
        for how, to_whole in (("down", math.floor), ("half to even", round), ("up", math.ceil)):
            high, low = (k if isinstance(k, int) else to_whole(k * instances) for k in ks)
            if high or low:
                result = trial.result(settings=replace(settings, k=high, k_low=low))
                yield Mistake("rounding", f"the share was rounded {how}", result)


def _columns_of(extremes: Extremes) -> tuple[Array, Array, Array]:
    """The side, the channel and the rank of each column of the values."""
    high, low = (np.indices(s.mask.shape[1:]).reshape(2, -1) for s in (extremes.high, extremes.low))
    channel, rank = np.hstack([high, low])
    return np.repeat([0, 1], [high.shape[1], low.shape[1]]), channel, rank


def _miscounted_masks(
    trial: WeldonTrial, extremes: Extremes, mask: Array
) -> Iterator[tuple[str, str, Array]]:
    """The causes, descriptions and masks of other ways to count a right mask."""
    (bags, depth, _), channels = extremes.high.mask.shape, _columns_of(extremes)[1]
    if mask.shape == (bags, len(channels)):
        area = math.prod(pooled_size(trial.x.shape, trial.layout))
        yield from other_bases(mask, np.arange(bags)[:, None], channels, depth, area)


def check_weldon(trial: WeldonTrial, theirs: ValuesAndMask, tolerance: Tolerance) -> Comparison:
    """Compare their values or scores with ours, and find the causes of any difference."""
    is_score = trial.settings.alpha is not None
    if is_score and theirs.mask is not None:
        raise FracpoolError("a score has no mask; check the scores alone, or the values and mask")
    extremes = trial.extremes()
    ours = trial.result_of(extremes)
    values, mask = in_shape(theirs, ours.values.shape)
    if values.size == ours.values.size and len(values) == len(ours.values):
        # Kernels often keep the axes of a row apart, as in [N, 2k, C].
        values, mask = _as_rows(values), None if mask is None else _as_rows(mask)
    theirs = ValuesAndMask(values, mask)
    if mask is None:
        ours = ours._replace(mask=None)
    found = compare(ours, theirs, tolerance)
    lines, causes = [verdict(ours, theirs, found, tolerance)], {}
    if found is None or found.first is not None:
        other_masks = partial(_miscounted_masks, trial, extremes)
        explainer = Explainer(ours, theirs, tolerance, other_masks, is_score)
        causes = explainer.all_causes(_mistakes(trial, extremes, ours), found)
    if found and found.first is not None:
        lines += _first_difference(is_score, extremes, ours, found)
    return Comparison(*ours, causes, found, lines, Layers(()))


def _first_difference(
    is_score: bool, extremes: Extremes, ours: ValuesAndMask, found: Differences
) -> list[str]:
    """The report's lines on where the results differ, with the ranks around the first place."""
    assert found.first is not None
    (bag, column), (bags, columns) = found.first, np.nonzero(found.anywhere)
    count, depth, _ = extremes.high.mask.shape
    if is_score:
        where = where_line([("bag", bags, count), ("channel", columns, depth)])
        kept = np.concatenate([side.values[bag, column] for side in (extremes.high, extremes.low)])
        place = f"bag {bag}, channel {column}, whose extremes are {numbers_text(kept)}"
        shown = np.array([column])
    else:
        side, channel, rank = _columns_of(extremes)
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
