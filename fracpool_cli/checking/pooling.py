"""Check a result of fractional pooling."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fracpool_cli.checking import report
from fracpool_cli.checking.causes import BEYOND_CHANCE, find_causes
from fracpool_cli.checking.comparison import Comparison, conclude
from fracpool_cli.checking.differences import Differences, ValuesAndMask, compare, in_shape
from fracpool_cli.checking.grid_inference.grids import GridFinder, Inference
from fracpool_cli.checking.grid_inference.readings import readings, their_size
from fracpool_cli.checking.grid_inference.variants import Expected
from fracpool_cli.checking.trial import Trial
from fracpool_cli.engine.arrays.layouts import axis_names, check_shape, pooled_axes, resized
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grids.layers import Layers, make_layers, receptive_fields
from fracpool_cli.engine.grids.planes import kept_axes
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings

Warn = Callable[[str], object]
_PLACES = {"N": "sample", "C": "channel", "L": "position", "D": "slice", "H": "row", "W": "column"}


def check_on_layers(trial: Trial, layers: Layers, warn: Warn) -> Comparison:
    return _check(_prepared(trial, layers), layers, warn)


def check_on_settings(trial: Trial, settings: GridSettings, warn: Warn) -> Comparison:
    """Without a size, it is that of their result. Without a seed or `u`, the grid is inferred."""
    check_shape(trial.x.shape, trial.layout)
    sizes = settings.output_size, settings.ratio, settings.fit, settings.pixel_step
    if all(each is None for each in sizes):
        settings = replace(settings, output_size=their_size(trial))
    layers = make_layers(trial.x.shape, trial.layout, trial.x.dtype, settings.seeded(1))
    trial = _prepared(trial, layers)
    if settings.fixed:
        return _check(trial, layers, warn)
    if settings.layers > 1:
        raise FracpoolError(
            f"{settings.layers} layers cannot be told apart in one result; give a seed, u or grid"
        )
    if settings.skip or settings.global_seed is not None:
        raise FracpoolError("skip and the global seed only have an effect with a seed; give that")
    kind = replace(settings, output_size=layers.output_size, ratio=None, fit=None)
    shape = resized(trial.x.shape, trial.layout, layers.output_size)
    found = _check_inferred(trial, Expected(kind), shape, warn)
    return _check(trial, layers, warn) if found is None else found


def _prepared(trial: Trial, layers: Layers) -> Trial:
    """Refuse what `pool` would, and give their result our shape if it only lacks that."""
    x, layout = trial.x, trial.layout
    Pooler(layers, layout, trial.settings, trial.theirs.mask is not None).check(x.shape, x.dtype)
    theirs = in_shape(trial.theirs, resized(x.shape, layout, layers.output_size))
    statistics = trial.statistics._replace(class_ranks=None)  # Some trials change the input.
    return replace(trial, theirs=theirs, statistics=statistics)


def _check_inferred(
    trial: Trial, expected: Expected, shape: tuple[int, ...], warn: Warn
) -> Comparison | None:
    """None if their result cannot be read as one of this shape."""
    was_named = expected.settings != GridSettings(expected.settings.output_size)
    as_given, is_certain = None, True
    for reading in readings(trial, shape):
        finder = GridFinder(reading)
        inference = finder.infer(expected)._replace(was_named=was_named)
        found = _check(trial, Layers((inference.grid,), trial.like), warn, finder, inference)
        if as_given is None:
            as_given, is_certain, warn = found, inference.is_certain, lambda warning: None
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
    warn: Warn,
    finder: GridFinder | None = None,
    inference: Inference | None = None,
) -> Comparison:
    for warning in layers.warnings:
        warn(warning)
    masks = trial.theirs.mask is not None
    pooler = Pooler(layers, trial.layout, trial.settings, masks, trial.statistics, warn)
    ours = ValuesAndMask(*pooler.pool_whole(trial.x, trial.missing)[:2])
    found = compare(ours, trial.theirs, trial.tolerance)
    agree = found is not None and found.first is None
    lines = [report.verdict(ours, trial.theirs, found, trial.tolerance)]
    if inference:
        lines += report.inference_lines(inference, agree, axis_names(trial.layout))
    if found and not agree:
        lines += _first_difference(trial, layers, ours, found)
    causes = {} if agree else find_causes(trial, layers, ours, found, finder)
    return conclude(ours, found, causes, lines, layers.grids, inference)


def _first_difference(
    trial: Trial, layers: Layers, ours: ValuesAndMask, found: Differences
) -> list[str]:
    layout, first = trial.layout, found.first
    assert first is not None
    axes = zip(layout, np.nonzero(found.anywhere), found.anywhere.shape, strict=True)
    lines = [report.where_line([(_PLACES[letter], at, length) for letter, at, length in axes])]
    fields = receptive_fields(layers.of_plane(tuple(first[axis] for axis in kept_axes(layout))))
    box: list[int | slice] = list(first)
    spans = []
    for axis, starts, ends in zip(pooled_axes(layout), fields.starts, fields.ends, strict=True):
        box[axis] = slice(starts[first[axis]], ends[first[axis]])
        spans.append(f"{_PLACES[layout[axis]]}s {starts[first[axis]]}:{ends[first[axis]]}")
    lines.append(f"first: at {list(first)}, whose window is {', '.join(spans)}")
    lines += ["  " + line for line in report.numbers_text(trial.x[tuple(box)]).splitlines()]
    for whose, (values, mask) in (("ours  ", ours), ("theirs", trial.theirs)):
        place = "" if mask is None else ", mask " + _index_text(int(mask[first]), fields.input_size)
        lines.append(f"  {whose} {report.numbers_text(np.asarray(values[first]))}{place}")
    return lines


def _index_text(index: int, size: tuple[int, ...]) -> str:
    if len(size) == 1 or not 0 <= index < np.prod(size):
        return str(index)
    return f"{index} = {tuple(map(int, np.unravel_index(index, size)))}"
