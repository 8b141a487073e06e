"""Check a result of fractional pooling."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fracpool_cli.checking.causes import BEYOND_CHANCE, find_causes
from fracpool_cli.checking.comparison import (
    Comparison,
    inference_lines,
    numbers_text,
    verdict,
    where_line,
)
from fracpool_cli.checking.differences import Differences, ValuesAndMask, compare, in_shape
from fracpool_cli.checking.grid_inference.finder import GridFinder, Inference
from fracpool_cli.checking.grid_inference.kinds import Expected
from fracpool_cli.checking.grid_inference.search import first_guesses
from fracpool_cli.checking.mistakes import misread, mistaken_layouts, moved_channels, relaid
from fracpool_cli.checking.pool_mistakes import other_reductions
from fracpool_cli.checking.trial import Trial, allowing_for_rounding, plain_planes
from fracpool_cli.engine.arrays.dtypes import is_float
from fracpool_cli.engine.arrays.layouts import (
    axis_names,
    check_shape,
    pooled_axes,
    pooled_size,
    resized,
)
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grids.layers import Layers, make_layers, receptive_fields
from fracpool_cli.engine.grids.planes import kept_axes, kept_shape
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings

_PLACES = {"N": "sample", "C": "channel", "L": "position", "D": "slice", "H": "row", "W": "column"}
_MOST_READINGS = 3


def check_on_layers(trial: Trial, layers: Layers) -> Comparison:
    """Check their result on the grids that were given."""
    return _check(_prepared(trial, layers), layers)


def check_on_settings(trial: Trial, settings: GridSettings) -> Comparison:
    """Check their result on the grids that the settings make.

    Without a size, it is that of their result. Without a seed or `u`, the grid is inferred.
    """
    check_shape(trial.x.shape, trial.layout)
    layers_by = partial(make_layers, trial.x.shape, trial.layout, trial.x.dtype)
    sizes = settings.output_size, settings.ratio, settings.fit, settings.pixel_step
    if all(each is None for each in sizes):
        # The default ratio can reach their size through other sizes than an output size does.
        has_layers = settings.layers > 1 and settings.fixed
        if has_layers and (by_default := check_on_layers(trial, layers_by(settings))):
            return by_default
        settings = replace(settings, output_size=_their_size(trial))
    layers = layers_by(settings.seeded(1))
    trial = _prepared(trial, layers)
    if settings.fixed:
        return _check(trial, layers)
    if settings.layers > 1:
        raise FracpoolError(
            f"{settings.layers} layers cannot be told apart in one result; give a seed, u or grid"
        )
    if settings.skip or settings.global_seed is not None:
        raise FracpoolError("skip and the global seed only have an effect with a seed; give that")
    kind = replace(settings, output_size=layers.output_size, ratio=None, fit=None)
    shape = resized(trial.x.shape, trial.layout, layers.output_size)
    found = _check_inferred(trial, Expected(kind), shape)
    return _check(trial, layers) if found is None else found


def _prepared(trial: Trial, layers: Layers) -> Trial:
    """Refuse what `pool` would, and give their result our shape if it only lacks that."""
    x, layout = trial.x, trial.layout
    Pooler(layers, layout, trial.settings, trial.theirs.mask is not None).check(x.shape, x.dtype)
    theirs = in_shape(trial.theirs, resized(x.shape, layout, layers.output_size))
    statistics = trial.statistics._replace(class_ranks=None)  # Some trials change the input.
    return replace(trial, theirs=theirs, statistics=statistics)


def _check_inferred(trial: Trial, expected: Expected, shape: tuple[int, ...]) -> Comparison | None:
    """Check on the grid that fits best, or None if their result cannot have this shape."""
    was_named = expected.settings != GridSettings(expected.settings.output_size)
    as_given, is_certain = None, True
    for reading in _ways_to_read(trial, shape):
        finder = GridFinder(reading)
        inference = finder.infer(expected)._replace(was_named=was_named)
        found = _check(trial, Layers((inference.grid,), trial.like), finder, inference)
        if as_given is None:
            as_given, is_certain = found, inference.is_certain
        is_slight = found.wrong_values is not None and found.wrong_values.sum() < BEYOND_CHANCE
        if not (found.agree or is_certain) and (is_slight or "window" in found.causes):
            continue  # The right grid may have been missed.
        if "window" in found.causes and reading.theirs.mask is not None:
            continue  # A miscounted mask can look like other windows.
        if "unwritten" in found.causes and reading.ignored is None:
            continue  # The zeros may have bent the grid.
        if found.agree or found.causes:
            return found
    if not is_certain:
        raise FracpoolError(
            "no grid was found that gives their result, but the input has too few different values "
            "to show that there is none; give the seed, u or grid, or check on random numbers"
        )
    return as_given


def _check(
    trial: Trial,
    layers: Layers,
    finder: GridFinder | None = None,
    inference: Inference | None = None,
) -> Comparison:
    """Pool, compare, and find the causes of any difference."""
    masks, warnings = trial.theirs.mask is not None, list(layers.warnings)
    pooler = Pooler(layers, trial.layout, trial.settings, masks, trial.statistics, warnings.append)
    ours = ValuesAndMask(*pooler.pool_whole(trial.x, trial.missing)[:2])
    found = compare(ours, trial.theirs, trial.tolerance)
    agree = found is not None and found.first is None
    lines = [verdict(ours, trial.theirs, found, trial.tolerance)]
    if inference:
        lines += inference_lines(inference, agree, axis_names(trial.layout))
    if found and not agree:
        lines += _first_difference(trial, layers, ours, found)
    causes = {} if agree else find_causes(trial, layers, ours, found, finder)
    if inference and inference.fits:  # Inferred layers are described by the scheme that fits best.
        scheme, kernel, overlap, _ = inference.fits[0]
        made_by = GridSettings(kernel_size=kernel, overlap=overlap, scheme=scheme)
        layers = replace(layers, settings=made_by)
    layers = replace(layers, warnings=tuple(warnings))
    return Comparison(*ours, causes, found, lines, layers, inference)


def _first_difference(
    trial: Trial, layers: Layers, ours: ValuesAndMask, found: Differences
) -> list[str]:
    """The report's lines on where the results differ, with the first such window."""
    layout, first = trial.layout, found.first
    assert first is not None
    axes = zip(layout, np.nonzero(found.anywhere), found.anywhere.shape, strict=True)
    lines = [where_line([(_PLACES[letter], at, length) for letter, at, length in axes])]
    fields = receptive_fields(layers.of_plane(tuple(first[axis] for axis in kept_axes(layout))))
    box: list[int | slice] = list(first)
    spans = []
    for axis, starts, ends in zip(pooled_axes(layout), fields.starts, fields.ends, strict=True):
        box[axis] = slice(starts[first[axis]], ends[first[axis]])
        spans.append(f"{_PLACES[layout[axis]]}s {starts[first[axis]]}:{ends[first[axis]]}")
    lines.append(f"first: at {list(first)}, whose window is {', '.join(spans)}")
    lines += ["  " + line for line in numbers_text(trial.x[tuple(box)]).splitlines()]
    for whose, (values, mask) in (("ours  ", ours), ("theirs", trial.theirs)):
        place = "" if mask is None else ", mask " + _index_text(int(mask[first]), fields.input_size)
        lines.append(f"  {whose} {numbers_text(np.asarray(values[first]))}{place}")
    return lines


def _index_text(index: int, size: tuple[int, ...]) -> str:
    if len(size) == 1 or not 0 <= index < np.prod(size):
        return str(index)
    return f"{index} = {tuple(map(int, np.unravel_index(index, size)))}"


def _their_size(trial: Trial) -> tuple[int, ...]:
    """The pooled size of their result, which may have its channels at the other end."""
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


def _ways_to_read(trial: Trial, shape: tuple[int, ...]) -> Iterator[Trial]:
    """Trials to infer a grid from, whose results have `shape`.

    First comes their result as it is, then without its zeros, and without its mask. Each of the
    others undoes one mistake, and is given only if a rough guess at the grid then explains more.
    """
    layout, theirs = trial.layout, in_shape(trial.theirs, shape)
    results = [theirs]
    for other in mistaken_layouts(layout) if theirs.values.ndim == len(layout) else ():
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
    """Trials that each take one mistake for granted: in NaN, the reduction or the layout."""
    layout, values = trial.layout, trial.theirs.values
    if is_float(trial.x.dtype) and (trial.x != trial.x).any():
        for policy in ("omit", "propagate"):
            yield replace(trial, settings=replace(trial.settings, nan_policy=policy))
    for _, other_trial in other_reductions(trial):
        yield other_trial
    for other in mistaken_layouts(layout):
        x, unmixed = misread(trial.x, layout, other), misread(values, layout, other)
        for pair in ((x, values), (trial.x, unmixed), (x, unmixed)):
            yield replace(trial, x=pair[0], theirs=ValuesAndMask(pair[1], None))


def _rough_errors(trial: Trial) -> int:
    """How many values of the first plane the best of a few guesses gets wrong."""
    plane = allowing_for_rounding(plain_planes(trial).take([0]))
    return min(map(plane.count_wrong, itertools.islice(first_guesses(plane), 4)))
