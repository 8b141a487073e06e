"""Slow, obvious loops that share no code with the engine."""

import itertools
import math
from fractions import Fraction

import numpy as np


def number(value):
    """One element as a Python number, without rounding."""
    if value.dtype.kind in "biu":
        return int(value)
    return value if value.dtype == np.longdouble else float(value)


def winner(values, reduce="max", nan_policy="propagate"):
    """The position of the winner in a list of numbers, or None if it has none."""
    best = None
    for position, value in enumerate(values):
        if value != value:
            if nan_policy == "propagate":
                return position
        elif best is None or (value > values[best] if reduce == "max" else value < values[best]):
            best = position
    return best


def mean(values, dtype, nan_policy):
    if dtype.kind in "biu":
        return round(Fraction(sum(values), len(values)))
    if nan_policy == "omit":
        values = [value for value in values if value == value]
    if not values:
        return math.nan
    odd = [float(value) for value in values if not math.isfinite(value)]
    return sum(odd) if odd else float(sum(Fraction(float(v)) for v in values) / len(values))


def pool(x, grid, layout, reduce="max", nan_policy="propagate"):
    """Values and mask for one grid. The mask of a mean is all -1."""
    axes = [axis for axis, letter in enumerate(layout) if letter in "LDHW"]
    shape = list(x.shape)
    for axis, count in zip(axes, grid.output_size, strict=True):
        shape[axis] = count
    values, mask = np.empty(shape, x.dtype), np.full(shape, -1, np.int32)
    for out in np.ndindex(*shape):
        ranges = [[index] for index in out]
        for axis, starts, ends in zip(axes, grid.starts, grid.ends, strict=True):
            ranges[axis] = range(starts[out[axis]], ends[out[axis]])
        places = list(itertools.product(*ranges))
        window = [number(x[place]) for place in places]
        if reduce == "mean":
            values[out] = mean(window, x.dtype, nan_policy)
        elif (best := winner(window, reduce, nan_policy)) is None:
            values[out] = math.nan
        else:
            values[out] = x[places[best]]
            mask[out] = np.ravel_multi_index([places[best][a] for a in axes], grid.input_size)
    return values, mask


def pool_layers(x, grids, layout, reduce="max", nan_policy="propagate"):
    """Values after every grid in turn, with a mask that points into `x`."""
    axes = [axis for axis, letter in enumerate(layout) if letter in "LDHW"]
    values, mask = pool(x, grids[0], layout, reduce, nan_policy)
    for grid in grids[1:]:
        values, step = pool(values, grid, layout, reduce, nan_policy)
        for out in np.ndindex(*step.shape):
            if step[out] >= 0:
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
    missing = [i for i, value in enumerate(values) if value != value]
    present = [i for i, value in enumerate(values) if value == value]
    present.sort(key=lambda i: (-values[i] if highest else values[i], i))
    return present if nan_policy == "omit" else missing + present


def weldon(x, k, k_low, nan_policy="propagate", rank_by=None):
    """Values and mask for `[N, L, C]`, padded with NaN and -1 where a bag is short."""
    rows, masks = [], []
    for bag in x:
        row, mask = [], []
        for highest, count in ((True, k), (False, k_low)):
            for channel in range(bag.shape[1]):
                column = bag[:, channel if rank_by is None else rank_by]
                order = ranking([number(value) for value in column], highest, nan_policy)
                for index in (order + [-1] * count)[:count]:
                    row.append(bag[index, channel] if index >= 0 else math.nan)
                    mask.append(index)
        rows.append(row)
        masks.append(mask)
    return np.array(rows, x.dtype), np.array(masks, np.int32)
