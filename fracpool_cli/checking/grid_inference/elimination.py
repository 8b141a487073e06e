"""Try all the grids of one kind, for data whose values fit many windows by chance.

A grid that gives a wrong value rules out every grid with the same window there, which is a large
share of them all. So a few poolings either find a grid that fits, or show that there is none.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from fracpool_cli.checking.grid_inference.shuffled import all_orders, count_orders
from fracpool_cli.checking.grid_inference.variants import STEPS, Variant
from fracpool_cli.checking.trial import Bounds, Trial
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_axes

_MOST_ORDERS = 2048
_MOST_ENTRIES = 1 << 23

Choices = tuple[Bounds, Array]
"""Each axis's windows, with a row for each way to cut it, and which rows make a grid together."""


def u_steps(variant: Variant) -> Array:
    """Windows change about once in `1 / n` of `u`. Rounding gives round numbers their own."""
    spread = np.linspace(1, STEPS - 1, 3 * max(cut.n for cut in variant.cuts)).astype(np.int64)
    return np.union1d(spread, np.arange(1, 100) * (STEPS // 100))


def all_choices(variant: Variant) -> Choices | None:
    """None if there are too many to try."""
    cuts = variant.cuts
    if not variant.settings.rule.has_u:
        counts = [count_orders(cut) for cut in cuts]
        if max(counts) > _MOST_ORDERS or math.prod(counts) > _MOST_ENTRIES:
            return None
        axes = [all_orders(variant, axis) for axis in range(len(cuts))]
        return axes, np.ones(counts, bool)
    if 3 * max(cut.n for cut in cuts) * max(cut.m for cut in cuts) > _MOST_ENTRIES:
        return None
    axes, rows = [], []
    for axis in range(len(cuts)):
        starts, ends = variant.windows(axis, u_steps(variant))
        is_new = np.append(True, (np.diff(starts, axis=0) | np.diff(ends, axis=0)).any(1))
        axes.append((starts[is_new], ends[is_new]))
        rows.append(is_new.cumsum() - 1)
    if math.prod(counts := [len(starts) for starts, _ in axes]) > _MOST_ENTRIES:
        return None
    possible = np.full(counts, not variant.needs_one_u)
    possible[tuple(rows)] = True
    return axes, possible


def eliminate(trial: Trial, choices: Choices) -> Bounds | None:
    """One of the choices that gives their result in all planes, or None if none does."""
    rng, axes, possible = np.random.default_rng(0), choices[0], choices[1].copy()
    kept = tuple(set(range(trial.x.ndim)) - set(pooled_axes(trial.layout)))
    while possible.any():
        rows = np.unravel_index(rng.choice(np.flatnonzero(possible)), possible.shape)
        bounds = [(s[[row]], e[[row]]) for (s, e), row in zip(axes, rows, strict=True)]
        wrong = np.argwhere(trial.wrong(bounds).any(kept))
        if len(wrong) == 0:
            return bounds
        # For 64 wrong outputs, a bit says whether a row has the same window as the one just tried.
        bits = []
        for (starts, ends), row, at in zip(axes, rows, rng.choice(wrong, 64).T, strict=True):
            same = (starts[:, at] == starts[row, at]) & (ends[:, at] == ends[row, at])
            bits.append(np.packbits(same).view(np.int64))
        possible &= functools.reduce(np.bitwise_and, np.ix_(*bits)) == 0
    return None
