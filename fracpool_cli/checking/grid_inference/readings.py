"""Ways to read their result where no grid is given: its size, and what might hide its grid."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from fracpool_cli.checking.differences import ValuesAndMask, in_shape
from fracpool_cli.checking.grid_inference.search import first_guesses
from fracpool_cli.checking.mixups import misread, mixups, moved_channels, relaid
from fracpool_cli.checking.planes import allowing_for_rounding, plain_planes
from fracpool_cli.checking.pool_mistakes import other_reductions
from fracpool_cli.checking.trial import Trial
from fracpool_cli.engine.arrays.dtypes import is_float
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.grids.planes import kept_shape
from fracpool_cli.errors import FracpoolError

_MOST_READINGS = 3


def their_size(trial: Trial) -> tuple[int, ...]:
    x, layout, given = trial.x, trial.layout, trial.theirs.values.shape
    for reading in (layout, *moved_channels(layout)):
        lengths = relaid(x, layout, reading).shape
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

    First comes their result as it is, then without its zeros, and without its mask. Each of the
    others undoes one mistake, and is given only if a rough guess at the grid then explains more.
    """
    layout, theirs = trial.layout, in_shape(trial.theirs, shape)
    results = [theirs]
    for other in mixups(layout) if theirs.values.ndim == len(layout) else ():
        mask = None if theirs.mask is None else relaid(theirs.mask, other, layout)
        results.append(ValuesAndMask(relaid(theirs.values, other, layout), mask))
    fitting = [replace(trial, theirs=each) for each in results if each.values.shape == shape]
    if not fitting:
        return
    yield fitting[0]
    if (zeros := fitting[0].theirs.values == 0).any() and not zeros.all():
        yield replace(fitting[0], ignored=zeros)
    if theirs.mask is not None:
        yield replace(fitting[0], theirs=fitting[0].theirs._replace(mask=None))
    as_given = _rough_errors(fitting[0])
    others = [(_rough_errors(each), each) for each in (*fitting[1:], *_undone(fitting[0]))]
    for errors, reading in sorted(others, key=lambda each: each[0])[:_MOST_READINGS]:
        if errors < 0.9 * as_given:
            yield reading


def _undone(trial: Trial) -> Iterator[Trial]:
    layout, values = trial.layout, trial.theirs.values
    if is_float(trial.x.dtype) and (trial.x != trial.x).any():
        for policy in ("omit", "propagate"):
            yield replace(trial, settings=replace(trial.settings, nan_policy=policy))
    for _, other_trial in other_reductions(trial):
        yield other_trial
    for other in mixups(layout):
        x, unmixed = misread(trial.x, layout, other), misread(values, layout, other)
        for pair in ((x, values), (trial.x, unmixed), (x, unmixed)):
            yield replace(trial, x=pair[0], theirs=ValuesAndMask(pair[1], None))


def _rough_errors(trial: Trial) -> int:
    """How many values of the first plane the best of a few guesses gets wrong."""
    plane = allowing_for_rounding(plain_planes(trial).take([0]))
    return min(map(plane.count_wrong, itertools.islice(first_guesses(plane), 4)))
