"""Ways to read their result where no grid is given: its size, and what might hide its grid."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

from fracpool_cli.checking.differences import Result, in_shape
from fracpool_cli.checking.mixups import misread, mixups, moved_channels, relaid
from fracpool_cli.checking.search import winners_explain
from fracpool_cli.checking.trial import Trial
from fracpool_cli.engine.arrays.dtypes import Array, is_float
from fracpool_cli.engine.arrays.layouts import check_shape, pooled_size
from fracpool_cli.engine.grids.planes import kept_shape
from fracpool_cli.errors import FracpoolError


def their_size(trial: Trial) -> tuple[int, ...]:
    x, layout, given = trial.x, trial.layout, trial.theirs.values.shape
    check_shape(x.shape, layout)
    for reading in (layout, *moved_channels(layout)):
        lengths = x.shape if reading == layout else relaid(x, layout, reading).shape
        for shape in _with_ones(given, len(layout)):
            fits = all(m <= n for m, n in zip(shape, lengths, strict=True))
            if fits and kept_shape(shape, reading) == kept_shape(x.shape, layout):
                return pooled_size(shape, reading)
    raise FracpoolError(
        f"their result has shape {given}, which no pooling of shape {x.shape} (layout {layout}) "
        "gives; give the input first, its layout if that is wrong, or an output size"
    )


def _with_ones(shape: tuple[int, ...], length: int) -> Iterator[tuple[int, ...]]:
    """The shape with so many axes, by adding or dropping axes of length 1."""
    while len(shape) > length and 1 in shape:
        shape = (*shape[: shape.index(1)], *shape[shape.index(1) + 1 :])
    for places in itertools.combinations(reversed(range(length)), len(shape)):
        lengths = dict(zip(reversed(places), shape, strict=True))
        yield tuple(lengths.get(axis, 1) for axis in range(length))


def readings(trial: Trial, shape: tuple[int, ...]) -> Iterator[Trial]:
    """Trials to infer a grid from, whose results have `shape`.

    The first takes their result as it is. In each of the others a mistake is undone, and a grid
    then shows.
    """
    layout, theirs = trial.layout, in_shape(trial.theirs, shape)
    others = mixups(layout) if theirs.values.ndim == len(layout) else {}
    results = [theirs, *(_each(relaid, theirs, other, layout) for other in others)]
    fitting = [replace(trial, theirs=each) for each in results if each.values.shape == shape]
    for first in fitting[:1]:
        yield first
        yield from filter(winners_explain, itertools.chain(fitting[1:], _undone(first)))


def _undone(trial: Trial) -> Iterator[Trial]:
    layout, values = trial.layout, Result(trial.theirs.values, None)
    for other in mixups(layout):
        x, theirs = misread(trial.x, layout, other), _each(misread, values, layout, other)
        for pair in ((x, values), (trial.x, theirs), (x, theirs)):
            yield replace(trial, x=pair[0], theirs=pair[1])
    for policy in ("omit", "propagate") if is_float(trial.x.dtype) else ():
        yield replace(trial, settings=replace(trial.settings, nan_policy=policy))


def _each(way: Callable[[Array, str, str], Array], result: Result, *layouts: str) -> Result:
    values, mask = result
    return Result(way(values, *layouts), None if mask is None else way(mask, *layouts))
