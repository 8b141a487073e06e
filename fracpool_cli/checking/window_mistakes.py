"""Windows that lie elsewhere than they should, and by how much."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fracpool_cli.checking.differences import Result
from fracpool_cli.checking.inference import Fit, forgiving, infer_grid
from fracpool_cli.checking.leeway import find_leeway
from fracpool_cli.checking.mistakes import Mistake, reproduces
from fracpool_cli.checking.pool_mistakes import right_kernel, scanned
from fracpool_cli.checking.search import find_windows
from fracpool_cli.checking.trial import Bounds, Trial, bounds_of
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import axis_names
from fracpool_cli.engine.grids.families import arithmetic
from fracpool_cli.engine.grids.generators import torch_samples
from fracpool_cli.engine.grids.layers import make_layers
from fracpool_cli.engine.grids.planes import Layer, kept_shape
from fracpool_cli.settings.comparing import Expected
from fracpool_cli.settings.grids import GridSettings

_MOVES = ((0, 1), (0, -1), (1, 1), (-1, -1), (1, 0), (-1, 0))
_MOST_NAMED = 3
_MOST_DRAWS = 1 << 22


def moved_windows(trial: Trial, layer: Layer, ours: Result) -> Iterator[Mistake]:
    """Every window of one axis, or of all, off by one."""
    right, names = bounds_of(layer), axis_names(trial.layout)
    every = range(len(right))
    for axes, by in itertools.product(
        dict.fromkeys([tuple(every), *((a,) for a in every)]), _MOVES
    ):
        bounds = [(s + by[0], e + by[1]) if a in axes else (s, e) for a, (s, e) in enumerate(right)]
        if result := with_windows(trial, layer, bounds, ours):
            sides = [
                f"{side} {_by(d)}" for side, d in zip(("starts", "ends"), by, strict=True) if d
            ]
            where = " and ".join(names[axis] for axis in axes)
            yield Mistake("window", f"{where}: every window {' and '.join(sides)}", result)


def inferred_windows(
    trial: Trial, layer: Layer, settings: GridSettings | None
) -> Iterator[Mistake]:
    planes, right = forgiving(trial.by_planes()), bounds_of(layer)
    found = find_windows(planes, right)
    if planes.errors(found).any():
        return
    # Of all the windows that give their result, describe those that are most like ours.
    nearest = [
        (
            np.clip(s, limits.first_starts, limits.last_starts),
            np.clip(e, limits.first_ends, limits.last_ends),
        )
        for (s, e), limits in zip(right, find_leeway(planes, found), strict=True)
    ]
    nearest = [(np.sort(s), np.sort(np.maximum(e, s + 1))) for s, e in nearest]
    bounds = found if planes.errors(nearest).any() else nearest
    kept = kept_shape(trial.x.shape, trial.layout)
    changes = [
        text
        for name, old, new in zip(axis_names(trial.layout), right, bounds, strict=True)
        if (text := _changes(name, old, new, kept))
    ]
    how = "; ".join(changes)
    if settings is not None and settings.layers == 1:
        how = _with_other_draws(trial, settings, how)
    yield Mistake("window", how, trial.result(trial.layer(bounds)))


def _with_other_draws(trial: Trial, settings: GridSettings, changes: str) -> str:
    """Says so if their windows are of the right kind, and only drawn differently."""
    expected = Expected(settings.rule.name, settings.kernel_size, settings.overlap, settings.like)
    inference = infer_grid(trial, expected)
    if not inference.fits:
        return changes
    fit = inference.fits[0]
    for skip in _skips(trial, settings, fit):
        other = replace(settings, skip=skip)
        layers = make_layers(trial.x.shape, trial.layout, trial.x.dtype, other).grids
        if reproduces(trial.result(*layers).values, trial.theirs.values, trial.tolerance):
            return f"the seed gives their windows with skip {skip}"
    what = "u" if fit.u_ranges else "seed"
    each = " for each plane" * (inference.grid.starts[0].ndim > 1)
    return f"scheme {fit.scheme} gives their windows with another {what}{each}; {changes}"


def _skips(trial: Trial, settings: GridSettings, fit: Fit) -> list[int]:
    """Where PyTorch's early draws lie in every plane's ranges, if that can hardly be chance."""
    if settings.like != "torch" or settings.seed is None or not fit.u_ranges:
        return []
    planes = fit.u_ranges if isinstance(fit.u_ranges[0][0][0], list) else [fit.u_ranges]
    real = arithmetic("torch", "torch", trial.x.dtype)
    draws, skips = torch_samples(settings.seed, 0, _MOST_DRAWS, real), np.arange(_MOST_DRAWS - 96)
    in_order = (axes[::-1] if len(axes) == 2 else axes for axes in planes[:32])
    for at, ranges in enumerate(itertools.chain.from_iterable(in_order)):
        us = draws[skips + at]
        skips = skips[np.any([(low - 1e-6 <= us) & (us <= high + 1e-6) for low, high in ranges], 0)]
    return skips.tolist() if len(skips) == 1 else []


def with_windows(trial: Trial, layer: Layer, bounds: Bounds, ours: Result) -> Result | None:
    """Pool with windows that may reach outside, where a kernel clips them, or be empty."""
    clipped = [
        (np.maximum(s, 0), np.minimum(e, n))
        for (s, e), n in zip(bounds, layer.input_size, strict=True)
    ]
    if any((ends <= starts).all() for starts, ends in clipped):
        return None
    if any((ends <= starts).any() for starts, ends in clipped):
        return scanned(trial, [clipped], right_kernel(trial), ours)
    if any((np.diff(side) < 0).any() for pair in clipped for side in pair):
        return None
    return trial.result(trial.layer(clipped))


def _by(distance: int) -> str:
    return f"{abs(distance)} {'late' if distance > 0 else 'early'}"


def _changes(
    name: str, old: tuple[Array, Array], new: tuple[Array, Array], kept: Sequence[int]
) -> str:
    """Which starts and ends of one axis moved, in the first plane where any did."""
    before, after = np.broadcast_arrays(np.stack(old, -1), np.stack(new, -1))
    planes = np.flatnonzero((before != after).any((1, 2)))
    if not len(planes):
        return ""
    if len(before) > 1:
        plane = list(map(int, np.unravel_index(planes[0], kept)))
        name += f" of plane {plane}" + (
            f" (and of {len(planes) - 1} more)" if planes[1:].size else ""
        )
    before, after = before[planes[0]].tolist(), after[planes[0]].tolist()
    said: list[str] = []
    for at, side in np.argwhere(np.not_equal(before, after)).tolist():
        was, now = before[at][side], after[at][side]
        change = f"{now}, not {was} ({now - was:+})"
        if side == 0 and at and (before[at - 1][1], after[at - 1][1]) == (was, now):
            said[-1] = f"boundary {at} is {change}"
        elif side == 1 and after[at][0] - before[at][0] == now - was and "boundary" not in said[-1]:
            said[-1] = (
                f"window {at} is {after[at][0]}:{now}, not {before[at][0]}:{was} ({now - was:+})"
            )
        else:
            said.append(f"window {at} {('starts', 'ends')[side]} at {change}")
    more = f", and {len(said) - _MOST_NAMED} more" if len(said) > _MOST_NAMED else ""
    return f"{name}: {', '.join(said[:_MOST_NAMED])}{more}"
