"""The mistakes of a Weldon kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fracpool_cli.checking.differences import Result
from fracpool_cli.checking.mistakes import Mistake, coarser, other_bases
from fracpool_cli.checking.mixups import misread, moved_channels
from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.weldon.pooling import Extremes, weldon_strips
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import WeldonSettings

Join = Callable[[Array, Array], Array]
"""From the two sides, each `[N, C, k]`, to the result."""


def as_rows(*parts: Array) -> Array:
    return np.hstack([part.reshape(len(part), part[0].size) for part in parts])


_JOINS: dict[str, Join] = {
    "the minima come before the maxima": lambda high, low: as_rows(low, high),
    "each channel's minima follow its maxima": lambda high, low: as_rows(np.dstack([high, low])),
    "each channel's maxima follow its minima": lambda high, low: as_rows(np.dstack([low, high])),
    "it runs rank by rank, not channel by channel": lambda high, low: as_rows(high.mT, low.mT),
    "": as_rows,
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


def mistakes(trial: WeldonTrial, extremes: Extremes, ours: Result) -> Iterator[Mistake]:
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
    for other in moved_channels(layout):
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


def columns_of(extremes: Extremes) -> tuple[Array, Array, Array]:
    """The side, the channel and the rank of each column of the values."""
    sides = [
        np.indices((1, *side.mask.shape[1:])).reshape(3, -1)
        for side in (extremes.high, extremes.low)
    ]
    sides[1][0] = 1
    side, channel, rank = np.hstack(sides)
    return side, channel, rank


def recodings(
    trial: WeldonTrial, extremes: Extremes, mask: Array
) -> Iterator[tuple[str, str, Array]]:
    (bags, depth, _), channels = extremes.high.mask.shape, columns_of(extremes)[1]
    if mask.shape == (bags, len(channels)):
        area = math.prod(pooled_size(trial.x.shape, trial.layout))
        yield from other_bases(mask, np.arange(bags)[:, None], channels, depth, area)
