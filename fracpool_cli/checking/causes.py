"""Why a result of fractional pooling differs: which mistakes to believe, and those in the grid."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from fracpool_cli.checking.comparison import fit_text
from fracpool_cli.checking.differences import Differences, ValuesAndMask
from fracpool_cli.checking.grid_inference.finder import GridFinder, Inference
from fracpool_cli.checking.grid_inference.kinds import Expected
from fracpool_cli.checking.mistakes import Explainer, Mistake
from fracpool_cli.checking.pool_mistakes import kernel_mistakes, miscounted_masks
from fracpool_cli.checking.trial import Bounds, Trial, bounds_of, is_by_plane
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import axis_names, pooled_size, size_text
from fracpool_cli.engine.grid import Layer
from fracpool_cli.engine.grids.families import arithmetic
from fracpool_cli.engine.grids.imitation import torch_samples
from fracpool_cli.engine.grids.layers import Layers, make_layers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import SCHEMES, TORCH

BEYOND_CHANCE = 64
"""No other draw gives so many wrong outputs just as a mistake in the kernel does."""
_COINCIDENCE = 1e-4
"""A match that any other draw would give more often than this is no evidence of a cause."""
_MOST_DRAWS = 1 << 22
_MOST_NAMED = 3
_MOST_LISTED = 16


def find_causes(
    trial: Trial,
    layers: Layers,
    ours: ValuesAndMask,
    found: Differences | None,
    finder: GridFinder | None,
) -> dict[str, str]:
    """The causes that reproduce their result, best first, each with its explanation.

    `finder` is what inferred the layers, if they were not given.
    """
    grids, settings = layers.grids, layers.settings
    other_masks = partial(miscounted_masks, trial, grids)
    is_sum = not trial.settings.reduction.has_winner
    explainer = Explainer(ours, trial.theirs, trial.tolerance, other_masks, is_sum)
    mistakes = chain(kernel_mistakes(trial, grids, ours), _size_mistakes(trial, layers))
    causes = explainer.all_causes(mistakes, found)
    if found is None or len(grids) > 1 or "rounding" in causes:
        return causes
    if finder is not None:
        if causes or finder.errors:
            return causes
        return explainer.causes(_other_windows(finder, layers, was_given=False))
    # On a square input, swapped axes only swap the axes' windows, as another draw may too.
    if causes.keys() - {"swapped-axes"} and np.count_nonzero(found.anywhere) >= BEYOND_CHANCE:
        return causes

    finder = GridFinder(trial, bounds_of(grids[0]))
    if settings is not None and settings.rule.is_random:
        kind = _undrawn(settings, layers.output_size)
        redrawn = finder.infer(Expected(kind, any_kernel=False, by_plane=layers.by_plane))
        draws = _other_draw(trial, settings, redrawn) if redrawn.fits else ()
        if "draw" in (draw := explainer.causes(draws)):
            if redrawn.chance > _COINCIDENCE:
                return draw
            swapped = explainer.causes(_swapped_u(trial, grids[0], settings))
            return draw | causes | swapped
    return causes or explainer.causes(_other_windows(finder, layers, was_given=True))


def _other_windows(finder: GridFinder, layers: Layers, was_given: bool) -> Iterator[Mistake]:
    """The mistakes where their windows are not of the expected kind.

    `layers` are the caller's if `was_given`, and else the nearest grid that was inferred.
    """
    trial, right = finder.trial, bounds_of(layers.grids[0])
    if was_given and any(map(_common_shift, right, finder.windows)):
        yield from _their_windows(finder, right, was_given)  # An off-by-one is the likelier.
    inference = finder.infer(Expected(GridSettings(layers.output_size)))
    # Shuffled steps can cut so many grids that a few misplaced boundaries fit them too.
    is_far = trial.wrong(layers.grids[0]).mean() > 0.25
    for fit in inference.fits[:1]:
        if not was_given or is_far or fit.u_ranges or not SCHEMES[fit.scheme].is_random:
            how = f"their windows are those of {fit_text(fit, axis_names(trial.layout))}"
            yield Mistake("scheme" if was_given else "window", how, trial.result(inference.grid))
    yield from _their_windows(finder, right, was_given)


def _with_settings(trial: Trial, settings: GridSettings, **changes: Any) -> Iterator[ValuesAndMask]:
    """The result with changed settings, if those make a grid."""
    with suppress(FracpoolError):
        changed = replace(settings, **changes)
        yield trial.result(*make_layers(trial.x.shape, trial.layout, trial.x.dtype, changed).grids)


def _size_mistakes(trial: Trial, layers: Layers) -> Iterator[Mistake]:
    """Sizes that the axes swapped, or that were rounded another way."""
    if (settings := layers.settings) is None:
        return
    for name in ("kernel_size", "output_size", "ratio"):
        if len(set(given := getattr(settings, name) or ())) > 1:
            how = f"the axes have each other's {name.replace('_', ' ')}"
            for result in _with_settings(trial, settings, **{name: given[::-1]}):
                yield Mistake("swapped-axes", how, result)
    if trial.theirs.values.ndim == len(trial.layout) and settings.output_size is None:
        size = pooled_size(trial.theirs.values.shape, trial.layout)
        if np.abs(np.subtract(size, layers.output_size)).max() == 1:
            for result in _with_settings(trial, settings, output_size=size, ratio=None, fit=None):
                yield Mistake("rounding", f"the size was rounded to {size_text(size)}", result)


def _other_draw(trial: Trial, settings: GridSettings, inference: Inference) -> Iterator[Mistake]:
    """Another skip or draw, where `inference` found a grid of the kind that `settings` make."""
    for skip in _skips(trial, settings, inference):
        for result in _with_settings(trial, settings, skip=skip):
            yield Mistake("draw", f"the seed gives their windows with skip {skip}", result)
    how = fit_text(inference.fits[0], axis_names(trial.layout))
    yield Mistake("draw", f"their windows are another draw of {how}", trial.result(inference.grid))


def _swapped_u(trial: Trial, grid: Layer, settings: GridSettings) -> Iterator[Mistake]:
    """The axes have each other's `u`."""
    if grid.random_u is not None:
        us = np.flip(grid.random_u, -1)
        swapped = {"plane_u": us} if us.ndim > 1 else {"random_u": tuple(us.tolist())}
        for result in _with_settings(
            trial, _undrawn(settings, grid.output_size), like=None, **swapped
        ):
            yield Mistake("swapped-axes", "the axes have each other's u", result)


def _undrawn(settings: GridSettings, size: tuple[int, ...]) -> GridSettings:
    """The kind of grid that some settings make, without their seed or `u`."""
    kernel, overlap, scheme = settings.kernel_size, settings.overlap, settings.rule.name
    return GridSettings(size, None, kernel, overlap, scheme, like=settings.like)


def _skips(trial: Trial, settings: GridSettings, inference: Inference) -> list[int]:
    """The skips at which PyTorch's draws fit every plane, of so few that it is no coincidence."""
    if settings.like is None or settings.rule != TORCH or settings.seed is None:
        return []
    count = int(min(_MOST_DRAWS, _COINCIDENCE / max(inference.chance, 1e-99)))
    planes = inference.fits[0].ranges_by_plane[:32]
    ranges = list(itertools.chain(*(axes[::-1] if len(axes) == 2 else axes for axes in planes)))
    real = arithmetic(TORCH, settings.like, trial.x.dtype)
    draws, skips = torch_samples(settings.seed, 0, count + len(ranges), real), np.arange(count)
    for at, spans in enumerate(ranges):
        us = draws[skips + at]
        skips = skips[np.any([(low - 1e-6 <= us) & (us <= high + 1e-6) for low, high in spans], 0)]
    return [int(skip) for skip in skips[:3]]


def _their_windows(finder: GridFinder, right: Bounds, was_given: bool) -> Iterator[Mistake]:
    """Say where their windows lie: as changes to the `right` ones if given, and else as a list."""
    trial, bounds, names = finder.trial, finder.windows, axis_names(finder.trial.layout)
    if not all((ends - starts == 1).all() for starts, ends in bounds):
        bounds, how = _most_like(right, finder), "no scheme that fracpool knows has their windows"
    elif all((np.diff(starts) == 1).all() for starts, _ in bounds):
        how = "their result is a crop of the input"
    else:
        how = "each of their windows is one element, as in a nearest-neighbour resize"
    if was_given:
        how = "; ".join(filter(None, map(_changes, names, right, bounds)))
    else:
        how += "; the first plane's: " if is_by_plane(bounds) else ": "
        how += "; ".join(map(_listed, names, bounds))
    if how:
        yield Mistake("window", how, trial.result(trial.layer(bounds)))


def _most_like(right: Bounds, finder: GridFinder) -> Bounds:
    """Of all the windows that give their values, those that are most like `right`."""
    bounds = []
    for (starts, ends), limits in zip(right, finder.limits, strict=True):
        starts = np.clip(starts, limits.lowest_starts, limits.highest_starts)
        ends = np.clip(ends, limits.lowest_ends, limits.highest_ends)
        bounds.append((np.sort(starts), np.sort(np.maximum(ends, starts + 1))))
    return finder.windows if finder.loose.count_wrong(bounds) else bounds


def _listed(name: str, windows: tuple[Array, Array]) -> str:
    """The first plane's windows on one axis, as in `height 0:2 2:3`."""
    spans = [f"{a}:{b}" for a, b in np.stack(windows, -1)[0, :_MOST_LISTED]]
    return " ".join([name, *spans] if len(spans) == windows[0].shape[1] else [name, *spans, "..."])


def _common_shift(old: tuple[Array, Array], new: tuple[Array, Array]) -> list[int] | None:
    """How far every start and end moved, but for the outer windows, which may be clipped."""
    moves = (np.stack(new, -1) - np.stack(old, -1))[:, 1:-1].reshape(-1, 2)
    is_common = len(moves) > 2 and moves[0].any() and (moves == moves[0]).all()
    return list(moves[0]) if is_common else None


def _changes(name: str, old: tuple[Array, Array], new: tuple[Array, Array]) -> str:
    """Which windows of one axis moved, in the first plane where any did."""
    before, after = np.broadcast_arrays(np.stack(old, -1), np.stack(new, -1))
    planes, windows = np.nonzero((before != after).any(2))
    if len(planes) == 0:
        return ""
    plane, windows = planes[0], windows[planes == planes[0]]
    where = name if len(before) == 1 else f"{name} of plane {plane}"
    if shift := _common_shift(old, new):
        return "{}: every start is off by {:+}, and every end by {:+}".format(where, *shift)
    phrases = [
        "window {} is {}:{}, not {}:{}".format(at, *after[plane, at], *before[plane, at])
        for at in windows[:_MOST_NAMED]
    ]
    if len(windows) > _MOST_NAMED:
        phrases.append(f"and {len(windows) - _MOST_NAMED} more")
    return f"{where}: {', '.join(phrases)}"
