"""The mistakes of a fractional pooling kernel, other than in its grid."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from fracpool_cli.checking.differences import ValuesAndMask, differs
from fracpool_cli.checking.mistakes import (
    Mistake,
    misread,
    mistaken_layouts,
    miswritten,
    narrower_dtypes,
    other_bases,
    relaid,
)
from fracpool_cli.checking.trial import Trial, bounds_of
from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.fractional.regions import ImageStatistics
from fracpool_cli.engine.grid import Layer
from fracpool_cli.engine.grids.planes import from_planes, kept_shape
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.reductions import MAX, MEAN, MIN

_STARTS = {0: "0", -1: "-1", 2.0**-126: "FLT_MIN, just above 0", 2.0**-1022: "DBL_MIN"}


def kernel_mistakes(
    trial: Trial, layers: Sequence[Layer], ours: ValuesAndMask
) -> Iterator[Mistake]:
    """Each known mistake with the result that it gives, the likeliest first."""
    has_our_shape = ours.values.shape == trial.theirs.values.shape
    groups = (_start_values, _ties, _nans, _reductions, _roundings) if has_our_shape else ()
    for group in (*groups, _layouts):
        with suppress(FracpoolError):  # A mistake can make a sum overflow.
            yield from group(trial, layers, ours)


def _with_theirs(
    trial: Trial, result: ValuesAndMask, where: Array, values: ArrayLike
) -> ValuesAndMask:
    """`result` with these values and their own mask entries at `where`.

    Where nothing won, a kernel shows the value that it started from, and any index.
    """
    mask, their_mask = result.mask, trial.theirs.mask
    if mask is not None and their_mask is not None:
        mask = np.where(where, their_mask, mask)
    return ValuesAndMask(np.where(where, values, as_numbers(result.values)), mask)


def _start_values(trial: Trial, layers: Sequence[Layer], ours: ValuesAndMask) -> Iterator[Mistake]:
    """A running extreme that begins at a number which not every element beats."""
    values, reduction = as_numbers(ours.values), trial.settings.reduction
    for number, name in _STARTS.items() if trial.is_plain and reduction.compares_values else ():
        if (start := np.array(number).astype(values.dtype)).item() == number:
            unbeaten = values <= start if reduction.keeps_highest else values >= start
            if (values[unbeaten] != start).any():
                how = f"the running {reduction.noun} began at {name}"
                yield Mistake("zero-start", how, _with_theirs(trial, ours, unbeaten, start))


def _ties(trial: Trial, layers: Sequence[Layer], ours: ValuesAndMask) -> Iterator[Mistake]:
    """Other ways to break ties, found by pooling ranks that have the position mixed in."""
    applies = ours.mask is not None and trial.is_plain and trial.settings.reduction.compares_values
    if not applies or differs(ours.values, trial.theirs.values, trial.tolerance).any():
        return
    area = math.prod(trial.size)
    by_rows = np.arange(area).reshape(trial.size)
    by_columns = np.arange(area).reshape(trial.size[::-1]).T
    orders = {
        "last element, as with >=": by_rows,
        "first element column by column": area - 1 - by_columns,
        "last element column by column": by_columns,
    }
    ranks = np.unique(as_numbers(trial.x), return_inverse=True)[1].reshape(trial.x.shape)
    absent = is_missing(trial.x, trial.missing) | (trial.x != trial.x)
    ones = [1] * len(kept_shape(trial.x.shape, trial.layout))
    for which, order in orders.items():
        places = from_planes(order[None], ones, trial.layout)
        keys = ranks * area + (places if trial.settings.reduction.keeps_highest else -places)
        mask = replace(trial, x=keys, missing=Missing(where=absent)).result(*layers).mask
        assert mask is not None and ours.mask is not None
        mask = np.where(ours.values != ours.values, ours.mask, mask)  # NaN has its own rule.
        how = f"a tie goes to the {which}; it should go to the first, row by row"
        yield Mistake("ties", how, ValuesAndMask(ours.values, mask))


def _nans(trial: Trial, layers: Sequence[Layer], ours: ValuesAndMask) -> Iterator[Mistake]:
    """Other rules for NaN and missing values."""
    if trial.missing.value is not None or trial.missing.where is not None:
        unaware = replace(trial, missing=Missing())
        yield Mistake("nan", "missing values count as numbers", unaware.result(*layers))
    x, theirs = as_numbers(trial.x), as_numbers(trial.theirs.values)
    if not np.isnan(x.max()):
        return

    def under(policy: str, *grids: Layer, like: str | None = None) -> ValuesAndMask:
        settings = replace(trial.settings, nan_policy=policy)
        return replace(trial, x=x, like=like, settings=settings).result(*(grids or layers))

    omitted = under("omit")
    unbeaten = np.isnan(omitted.values) & ~(abs(theirs) < 65504)  # It began at a huge number.
    yield Mistake("nan", "NaN is passed over", _with_theirs(trial, omitted, unbeaten, theirs))
    yield Mistake("nan", "NaN wins, and the mask names the first", under("propagate"))
    yield Mistake("nan", "NaN wins, and the mask names the last", under("propagate", like="torch"))
    zeroed = replace(trial, x=np.where(np.isnan(x), 0, x))
    yield Mistake("nan", "NaN counts as 0", zeroed.result(*layers))
    if len(layers) == 1 and trial.is_plain and trial.settings.reduction.compares_values:
        firsts = under("propagate", trial.layer([(s, s + 1) for s, _ in bounds_of(layers[0])]))
        how = "NaN wins only as a window's first element, as with best = first; if (x > best)"
        yield Mistake("nan", how, _with_theirs(trial, omitted, np.isnan(firsts.values), np.nan))


def _reductions(trial: Trial, layers: Sequence[Layer], ours: ValuesAndMask) -> Iterator[Mistake]:
    """Another reduction than ours."""
    for how, other in other_reductions(trial):
        is_sum = not other.settings.reduction.has_winner
        if is_sum and is_float(trial.theirs.values.dtype) and not is_float(trial.x.dtype):
            other = replace(other, x=trial.x.astype(np.float64))
        yield Mistake("reduce", how, other.result(*layers), is_sum=is_sum)


def other_reductions(trial: Trial) -> Iterator[tuple[str, Trial]]:
    """Trials of what a kernel might keep instead, by the stored numbers alone."""
    ours = trial.settings.reduction
    for row in (MAX, MIN, MEAN):
        how = f"they keep each window's {row.noun}, not its {ours.noun}"
        if row == ours:
            how = f"they keep each channel's {row.noun}, with no regard to classes, alpha or scale"
        if row != ours or not trial.is_plain:
            settings = PoolSettings(row.name, trial.settings.nan_policy)
            yield how, replace(trial, settings=settings, statistics=ImageStatistics())


def _roundings(trial: Trial, layers: Sequence[Layer], ours: ValuesAndMask) -> Iterator[Mistake]:
    """Means that are rounded another way, and narrower dtypes."""
    if trial.settings.reduction == MEAN and not is_float(trial.x.dtype):
        exact = replace(trial, like=None, x=trial.x.astype(np.float64)).result(*layers).values
        means = {"truncated": np.trunc(exact), "rounded down": np.floor(exact)}
        means |= {"rounded to nearest": np.rint(exact), "not rounded": exact}
        means["rounded with halves going up"] = np.floor(exact + 0.5)
        for how, values in means.items():
            yield Mistake(
                "rounding", f"the mean was {how}", ValuesAndMask(values, None), is_sum=True
            )
    yield from narrower_dtypes(trial.x, lambda x: replace(trial, x=x).result(*layers), ours)


def _layouts(trial: Trial, layers: Sequence[Layer], ours: ValuesAndMask) -> Iterator[Mistake]:
    """The input read, or the result written, with its axes in another order."""
    layout = trial.layout
    for other, cause in mistaken_layouts(layout).items():
        of_misread = replace(trial, x=misread(trial.x, layout, other)).result(*layers)
        read = f"the input's memory was read as {other}, but it is {layout}"
        written = f"their result is laid out as {other}, not {layout}"
        yield Mistake(cause, read, of_misread)
        for way in (relaid, miswritten):
            rearrange = partial(way, layout=layout, other=other)
            yield Mistake(cause, written, ours, rearrange)
            yield Mistake(cause, f"{read}, and {written}", of_misread, rearrange)


def miscounted_masks(
    trial: Trial, layers: Sequence[Layer], mask: Array
) -> Iterator[tuple[str, str, Array]]:
    """The causes, descriptions and masks of other ways to count a right mask."""
    layout, size, kept = trial.layout, trial.size, kept_shape(trial.x.shape, trial.layout)
    depth = kept[-1] if "C" in layout else 1
    numbers = np.arange(math.prod(kept)).reshape(-1, *[1] * len(size))
    bags, channels = np.divmod(from_planes(numbers, kept, layout), depth)
    yield from other_bases(mask, bags, channels, depth, math.prod(size))
    places = np.unravel_index(np.maximum(mask, 0), size)
    if len(size) > 1:
        by_columns = _flat(places[::-1], size[::-1])
        yield "swapped-axes", "their mask counts column by column, as x*H + y", by_columns
    if len(layers) == 1 and pooled_size(mask.shape, layout) == layers[0].output_size:
        bounds = list(enumerate(bounds_of(layers[0])))
        offsets = [places[axis] - _along(trial, axis, starts) for axis, (starts, _) in bounds]
        widths = [_along(trial, axis, ends - starts) for axis, (starts, ends) in bounds]
        how = "their mask counts within each window, not the plane"
        yield "mask-base", how, _flat(offsets, widths)
        yield "mask-base", how, _flat(offsets, [each.max() for each in widths])


def _along(trial: Trial, axis: int, numbers: Array) -> Array:
    """A number for each window of an axis, as `[planes, m]`, shaped to go with a result."""
    kept = kept_shape(trial.x.shape, trial.layout)
    shaped = numbers.reshape(len(numbers), *[1] * axis, -1, *[1] * (len(trial.size) - axis - 1))
    return from_planes(shaped, kept if len(numbers) > 1 else [1] * len(kept), trial.layout)


def _flat(places: Sequence[Array], lengths: Sequence[Array | int]) -> Array:
    """Row-major flat indices from each axis's places. A length may differ from window to window."""
    flat = places[0]
    for place, length in zip(places[1:], lengths[1:], strict=True):
        flat = flat * length + place
    return flat
