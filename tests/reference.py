"""Slow, obvious loops that share no code with the engine."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np


def number(value):
    """One element as a Python number, without rounding."""
    if value.dtype.kind in "biu":
        return int(value)
    return value if value.dtype == np.longdouble else float(value)


def present(x, place, nodata, where):
    """One element as a number, or None if it is missing. `nodata` is a value of its dtype."""
    value = number(x[place])
    if where is not None and where[place]:
        return None
    if nodata is not None and (value == nodata or (value != value and nodata != nodata)):
        return None
    return value


def filler(dtype, nodata):
    return nodata if nodata is not None else 0 if dtype.kind in "biu" else math.nan


def winner(values, reduce="max", nan_policy="propagate", weights=None):
    """The position of the winner in a list of numbers, or None if it has none."""
    if nan_policy == "propagate":
        for position, value in enumerate(values):
            if value != value:
                return position
    numbers = [value for value in values if value is not None and value == value]
    if not numbers:
        return None
    if reduce == "mode":
        votes = Counter()
        for value, weight in zip(values, weights or [1] * len(values), strict=True):
            votes[value] += weight
        return values.index(max(numbers, key=votes.get))
    return values.index(min(numbers) if reduce == "min" else max(numbers))


def share(element, window, step):
    """How much of an element lies in a window of an area grid."""
    return min(element + 1, (window + 1) * step) - max(element, window * step)


def weights_in(grid, layout, out, places):
    """What each of the places of a result's window counts for: on an area grid, its share."""
    axes = [axis for axis, letter in enumerate(layout) if letter in "LDHW"]
    steps = {} if grid.weights is None else dict(zip(axes, grid.steps, strict=True))
    return [math.prod(share(place[a], out[a], s) for a, s in steps.items()) for place in places]


def total(values, weights, mean):
    """The weighted sum or mean of some numbers. It is exact if they are all finite."""
    odd = [float(value) for value in values if not math.isfinite(value)]
    if odd:
        return sum(odd)
    terms = [Fraction(*v.as_integer_ratio()) * w for v, w in zip(values, weights, strict=True)]
    return sum(terms) / sum(weights) if mean else sum(terms)


def rounded(exact, dtype, nodata):
    """The nearest value of a dtype that is not `nodata`."""
    nearest = round(exact) if dtype.kind in "biu" else float(exact)
    if nodata is None or number(np.array(nearest).astype(dtype)[()]) != nodata:
        return nearest
    if not math.isfinite(nodata):
        return nearest
    step = 1 if exact >= Fraction(*nodata.as_integer_ratio()) else -1
    if dtype.kind in "biu":
        return nearest + step
    return np.nextafter(dtype.type(nodata), dtype.type(step * math.inf))


def windows(shape, grid, layout):
    """The result's shape, and each result's position with the places of its window in order."""
    axes = [axis for axis, letter in enumerate(layout) if letter in "LDHW"]
    shape = list(shape)
    for axis, count in zip(axes, grid.output_size, strict=True):
        shape[axis] = count
    found = {}
    for out in np.ndindex(*shape):
        ranges = [[index] for index in out]
        for axis, starts, ends in zip(axes, grid.starts, grid.ends, strict=True):
            ranges[axis] = range(starts[out[axis]], ends[out[axis]])
        found[out] = list(itertools.product(*ranges))
    return shape, found


def totals(x, grid, layout, mean, nan_policy="propagate", nodata=None, where=None):
    """An array of each window's `total`, and of None where a window has no element."""
    shape, places_of = windows(x.shape, grid, layout)
    found = np.full(shape, None)
    for out, places in places_of.items():
        values, weights = [], []
        for place, weight in zip(places, weights_in(grid, layout, out, places), strict=True):
            value = present(x, place, nodata, where)
            if value is not None and (value == value or nan_policy != "omit"):
                values.append(value)
                weights.append(weight)
        if values:
            found[out] = total(values, weights, mean)
    return found


def pool(x, grid, layout, reduce="max", nan_policy="propagate", nodata=None, where=None):
    """Values and mask for one grid. The mask is -1 for an empty window, and else 0 for a mean."""
    axes = [axis for axis, letter in enumerate(layout) if letter in "LDHW"]
    shape, places_of = windows(x.shape, grid, layout)
    values, mask = np.empty(shape, x.dtype), np.full(shape, -1, np.int32)
    means = totals(x, grid, layout, True, nan_policy, nodata, where) if reduce == "mean" else None
    for out, places in places_of.items():
        window = [present(x, place, nodata, where) for place in places]
        weights = weights_in(grid, layout, out, places) if reduce == "mode" else None
        if (best := winner(window, reduce, nan_policy, weights)) is None:
            values[out] = filler(x.dtype, nodata)
        elif reduce == "mean":
            values[out], mask[out] = rounded(means[out], x.dtype, nodata), 0
        else:
            values[out] = x[places[best]]
            mask[out] = np.ravel_multi_index([places[best][a] for a in axes], grid.input_size)
    return values, mask


def pool_layers(x, grids, layout, reduce="max", nan_policy="propagate", nodata=None, where=None):
    """Values after every grid in turn, with a mask that points into `x`."""
    axes = [axis for axis, letter in enumerate(layout) if letter in "LDHW"]
    values, mask = pool(x, grids[0], layout, reduce, nan_policy, nodata, where)
    for grid in grids[1:]:
        values, step = pool(values, grid, layout, reduce, nan_policy, nodata, mask < 0)
        for out in np.ndindex(*step.shape):
            if step[out] >= 0 and reduce != "mean":
                place = list(out)
                for axis, at in zip(
                    axes, np.unravel_index(step[out], grid.input_size), strict=True
                ):
                    place[axis] = at
                step[out] = mask[tuple(place)]
        mask = step
    return values, mask


def ranking(values, highest, nan_policy):
    """Every instance's index, from the most extreme inwards."""
    nans = [i for i, value in enumerate(values) if value != value]
    numbers = [i for i, value in enumerate(values) if value is not None and value == value]
    numbers.sort(key=lambda i: (-values[i] if highest else values[i], i))
    return numbers if nan_policy == "omit" else nans + numbers


def weldon(x, k, k_low, nan_policy="propagate", rank_by=None, nodata=None, where=None):
    """Values and mask for `[N, L, C]`, padded with NaN, or an integer's missing value, and -1."""
    bags, length, channels = x.shape
    padding = filler(x.dtype, nodata if x.dtype.kind in "biu" else None)
    values = np.full((bags, channels * (k + k_low)), padding, x.dtype)
    mask = np.full(values.shape, -1, np.int32)
    for bag in range(bags):
        columns = itertools.count()
        for highest, count in ((True, k), (False, k_low)):
            for channel in range(channels):
                ranks = channel if rank_by is None else rank_by
                series = [present(x, (bag, i, ranks), nodata, where) for i in range(length)]
                for index in (ranking(series, highest, nan_policy) + [-1] * count)[:count]:
                    out, place = (bag, next(columns)), (bag, index, channel)
                    if index >= 0 and present(x, place, nodata, where) is not None:
                        values[out], mask[out] = x[place], index
    return values, mask
