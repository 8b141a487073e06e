"""Check a result of fractional pooling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fracpool_cli.checking import grid_mistakes, pool_mistakes, window_mistakes
from fracpool_cli.checking.comparison import (
    Comparison,
    clusters,
    conclude,
    inference_lines,
    numbers_text,
    verdict,
)
from fracpool_cli.checking.differences import Differences, Result, compare, in_shape
from fracpool_cli.checking.inference import Inference, infer_grid
from fracpool_cli.checking.mistakes import Mistake, explain
from fracpool_cli.checking.readings import readings, their_size
from fracpool_cli.checking.trial import Trial
from fracpool_cli.engine.arrays.layouts import (
    axis_names,
    check_shape,
    pooled_axes,
    resized,
)
from fracpool_cli.engine.arrays.nans import refuse_nan
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grids.layers import Layers, make_layers
from fracpool_cli.engine.grids.planes import Layer, kept_axes
from fracpool_cli.engine.grids.trace import receptive_fields
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.comparing import Expected
from fracpool_cli.settings.grids import GridSettings

Warn = Callable[[str], object]
_PLACES = {"N": "sample", "C": "channel", "L": "position", "D": "slice", "H": "row", "W": "column"}


def check_on_layers(
    trial: Trial,
    layering: Layers,
    warn: Warn,
    settings: GridSettings | None = None,
    inference: Inference | None = None,
) -> Comparison:
    """`settings` made the layering, or `inference` found it, or it was given."""
    trial = replace(trial, theirs=in_shape(trial.theirs, _shape(trial, layering.output_size)))
    for departure in layering.warnings:
        warn(departure)
    masks = trial.theirs.mask is not None
    pooler = Pooler(layering, trial.layout, trial.settings, masks, trial.statistics, warn)
    ours = Result(*pooler.pool_whole(trial.x, trial.missing)[:2])
    found = compare(ours, trial.theirs, trial.tolerance)
    agree = found is not None and found.first is None
    lines = [verdict(ours, trial.theirs, found, trial.tolerance)]
    if inference:
        lines += inference_lines(inference, agree, axis_names(trial.layout))
    if found and not agree:
        lines += _first_difference(trial, layering, ours, found)
    causes = {} if agree else _causes(trial, layering.grids, settings, ours, found)
    return conclude(ours, found, causes, lines, layering.grids, inference)


def check_on_settings(trial: Trial, settings: GridSettings, warn: Warn) -> Comparison:
    """Without a size, it is that of their result. Without a seed or `u`, the grid is inferred."""
    check_shape(trial.x.shape, trial.layout)
    if settings.output_size is None and settings.ratio is None and settings.fit is None:
        settings = replace(settings, output_size=their_size(trial))
    layering = make_layers(trial.x.shape, trial.layout, trial.x.dtype, settings.seeded(1))
    if settings.fixed:
        return check_on_layers(trial, layering, warn, settings)
    _check_inferable(trial, settings, layering)
    expected = Expected(settings.scheme, settings.kernel_size, settings.overlap, settings.like)
    plain = None
    for reading in readings(trial, _shape(trial, layering.output_size)):
        inference = infer_grid(reading, expected)
        inferred = Layers((inference.grid,), trial.like)
        hear = warn if plain is None else lambda message: None
        found = check_on_layers(trial, inferred, hear, None, inference)
        if found.agree or found.causes:
            return found
        plain = found if plain is None else plain
    return check_on_layers(trial, layering, warn) if plain is None else plain


def _check_inferable(trial: Trial, settings: GridSettings, layering: Layers) -> None:
    masks = trial.theirs.mask is not None
    Pooler(layering, trial.layout, trial.settings, masks).check(trial.x.shape, trial.x.dtype)
    if trial.settings.nan_policy == "raise":
        refuse_nan(trial.x, trial.missing)
    if settings.layers > 1:
        raise FracpoolError(
            f"{settings.layers} layers cannot be told apart in one result; give a seed or a u, "
            "or no layers, to infer the one grid that they amount to"
        )
    if settings.skip or settings.global_seed is not None:
        raise FracpoolError("skip and the global seed only have an effect with a seed; give that")
    if trial.settings.rank_by is not None:
        raise FracpoolError("a grid cannot be inferred from whole pixels; give a seed, u or grid")


def _shape(trial: Trial, size: Sequence[int]) -> tuple[int, ...]:
    return resized(trial.x.shape, trial.layout, size)


def _causes(
    trial: Trial,
    layers: Sequence[Layer],
    settings: GridSettings | None,
    ours: Result,
    found: Differences | None,
) -> dict[str, str]:
    if trial.settings.nan_policy == "raise":
        trial = replace(trial, settings=replace(trial.settings, nan_policy="propagate"))

    def explained(mistakes: Iterator[Mistake]) -> dict[str, str]:
        recodings = partial(pool_mistakes.recodings, trial, layers)
        return explain(ours, trial.theirs, mistakes, recodings, trial.tolerance)

    causes = explained(_mistakes(trial, layers, settings, ours))
    # Free windows explain the most and so say the least: they are the last resort.
    open_ended = causes.keys() <= {"scheme", "swapped-axes", "rounding"}
    if found and found.in_values.any() and open_ended and trial.settings.rank_by is None:
        layering = Layers(tuple(layers))
        if len(layers) == 1 or not layering.by_plane:
            whole = layers[0] if len(layers) == 1 else receptive_fields(layering.of_plane())
            causes |= explained(window_mistakes.inferred_windows(trial, whole, settings))
    return causes


def _mistakes(
    trial: Trial, layers: Sequence[Layer], settings: GridSettings | None, ours: Result
) -> Iterator[Mistake]:
    """The likeliest first, for where several give the same result."""
    same_shape = ours.values.shape == trial.theirs.values.shape
    if same_shape:
        yield from pool_mistakes.kernel_mistakes(trial, layers, ours)
    if settings:
        yield from grid_mistakes.setting_mistakes(trial, layers, settings)
    yield from grid_mistakes.swapped_windows(trial, layers)
    yield from pool_mistakes.layout_mistakes(trial, layers, ours)
    if same_shape:
        yield from pool_mistakes.rounding_mistakes(trial, layers, ours)
    if same_shape and len(layers) == 1:
        yield from window_mistakes.moved_windows(trial, layers[0], ours)
        if settings:
            yield from grid_mistakes.arithmetic_mistakes(trial, layers[0], settings, ours)


def _first_difference(
    trial: Trial, layering: Layers, ours: Result, found: Differences
) -> list[str]:
    layout, first = trial.layout, found.first
    assert first is not None
    axes = zip(layout, np.nonzero(found.anywhere), found.anywhere.shape, strict=True)
    lines = [clusters([(_PLACES[letter], at, length) for letter, at, length in axes])]
    fields = receptive_fields(layering.of_plane(tuple(first[axis] for axis in kept_axes(layout))))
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
