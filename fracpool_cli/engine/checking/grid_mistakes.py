"""The mistakes in a kernel's grid: its scheme, its arithmetic, its axes and its boundaries."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.layouts import axis_names, pooled_size, size_text
from fracpool_cli.engine.checking.differences import Result
from fracpool_cli.engine.checking.inference import forgiving
from fracpool_cli.engine.checking.leeway import find_leeway
from fracpool_cli.engine.checking.mistakes import Mistake
from fracpool_cli.engine.checking.pool_mistakes import right_kernel, scanned
from fracpool_cli.engine.checking.search import find_windows
from fracpool_cli.engine.checking.trial import Bounds, Trial, bounds_of
from fracpool_cli.engine.grids.families import DOUBLE, SINGLE, terms
from fracpool_cli.engine.grids.layering import make_layering
from fracpool_cli.engine.grids.planes import Layer, kept_shape, make_layer
from fracpool_cli.engine.grids.sizes import plan_cuts
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import FRAMEWORKS, SCHEMES, GridSettings

_MOVES = ((0, 1), (0, -1), (1, 1), (-1, -1), (1, 0), (-1, 0))
_MOST_NAMED = 3


def scheme_mistakes(
    trial: Trial, layers: Sequence[Layer], settings: GridSettings
) -> Iterator[Mistake]:
    """Grids that other settings make from the same `u` or the same seed."""
    us = layers[0].random_u if len(layers) == 1 or settings.seed is None else None
    samples = None if us is None else np.asarray(us)
    unseeded = {"like": None, "seed": None, "skip": 0, "global_seed": None, "u_file": None}

    def made(cause: str, how: str, us: Array | None, **changes: Any) -> Iterator[Mistake]:
        if us is not None:
            changes |= unseeded | {"random_u": tuple(us.tolist()) if us.ndim == 1 else None}
            changes.setdefault(
                "output_size", layers[-1].output_size if len(layers) == 1 else settings.output_size
            )
        if changes.get("output_size"):
            changes |= {"ratio": None, "fit": None}
        with suppress(FracpoolError):
            by_plane = us if us is not None and us.ndim > 1 else None
            other = replace(settings, **changes)
            layering = make_layering(trial.x.shape, trial.layout, trial.x.dtype, other, by_plane)
            yield Mistake(cause, how, trial.result(*layering.layers))

    for scheme in SCHEMES:
        how = f"their windows are those of scheme {scheme}, not {settings.scheme}"
        if scheme != settings.scheme and samples is not None:
            yield from made("scheme", how, samples, scheme=scheme)
            if settings.kernel_size and scheme != "torch":
                yield from made("scheme", how, samples, scheme=scheme, kernel_size=None)
        if scheme != settings.scheme and settings.seed is not None:
            yield from made("scheme", how, None, scheme=scheme)
    if settings.kernel_size and samples is not None:
        how = "their windows are disjoint: the kernel size was passed over"
        yield from made("scheme", how, samples, kernel_size=None)
    for like, name in FRAMEWORKS.items():
        if settings.seed is not None and like != settings.like:
            how = f"their windows are those that {name} draws from seed {settings.seed}"
            yield from made("scheme", how, None, like=like, scheme="paddle", global_seed=None)
    if samples is not None:
        first = samples.reshape(-1, samples.shape[-1])[0]
        if samples.ndim > 1:
            yield from made("scheme", "all their planes have the first plane's grid", first)
        yield from made("swapped-axes", "the axes have each other's u", samples[..., ::-1])
    swaps = {
        name: (getattr(settings, name) or ())[::-1]
        for name in ("kernel_size", "output_size", "ratio")
    }
    for name, swapped in swaps.items():
        if len(set(swapped)) > 1:
            how = f"the axes have each other's {name.replace('_', ' ')}"
            yield from made(
                "swapped-axes", how, None if name == "ratio" else samples, **{name: swapped}
            )
    if trial.theirs.values.ndim == len(trial.layout) and settings.output_size is None:
        size = pooled_size(trial.theirs.values.shape, trial.layout)
        if np.abs(np.subtract(size, layers[-1].output_size)).max() == 1:
            how = f"the size for the ratio was rounded to {size_text(size)}"
            yield from made("rounding", how, samples, output_size=size)


def swapped_windows(trial: Trial, layers: Sequence[Layer]) -> Iterator[Mistake]:
    if len(trial.layout.strip("NC")) > 1 and all(
        g.input_size == g.input_size[::-1] for g in layers
    ):
        turned = [make_layer(g.input_size, g.starts[::-1], g.ends[::-1]) for g in layers]
        yield Mistake("swapped-axes", "the axes have each other's windows", trial.result(*turned))


def arithmetic_mistakes(
    trial: Trial, layer: Layer, settings: GridSettings, ours: Result
) -> Iterator[Mistake]:
    """The formula of schemes paddle and torch, in another dtype or rounded another way."""
    if layer.random_u is None or settings.scheme not in ("paddle", "torch"):
        return
    cuts = plan_cuts(layer.input_size, settings, axis_names(trial.layout))[0]
    us = np.reshape(layer.random_u, (-1, len(cuts)))
    ways: list[tuple[str, DType, np.ufunc]]
    ways = [(f"computed in {real}", real, np.trunc) for real in (SINGLE, DOUBLE)]
    ways += [("rounded to nearest", SINGLE, np.rint), ("rounded up", SINGLE, np.ceil)]
    for (how, real, whole), pinned in itertools.product(ways, (True, False)):
        bounds = []
        for axis, cut in enumerate(cuts):
            alpha, u = terms(cut, us[:, axis], real)
            edges = whole((np.arange(cut.m + 1, dtype=real) + u[:, None]) * alpha).astype(np.int64)
            edges -= edges[:, :1].copy()
            if cut.kernel is None and pinned:
                edges[:, -1] = cut.n
            elif cut.kernel and settings.scheme == "torch":
                edges[:, -2] = cut.n - cut.kernel
            starts = edges[:, :-1]
            bounds.append(
                (starts, starts + cut.kernel if cut.kernel else edges[:, 1:] + cut.overlap)
            )
        if result := _with_windows(trial, layer, bounds, ours):
            yield Mistake("rounding", f"the boundaries were {how}", result)


def window_mistakes(trial: Trial, layer: Layer, ours: Result) -> Iterator[Mistake]:
    """Every window off by one, or else whatever windows their values show."""
    right, names = bounds_of(layer), axis_names(trial.layout)
    every = range(len(right))
    for axes, by in itertools.product(
        dict.fromkeys([tuple(every), *((a,) for a in every)]), _MOVES
    ):
        bounds = [(s + by[0], e + by[1]) if a in axes else (s, e) for a, (s, e) in enumerate(right)]
        if result := _with_windows(trial, layer, bounds, ours):
            sides = [
                f"{side} {_by(d)}" for side, d in zip(("starts", "ends"), by, strict=True) if d
            ]
            where = " and ".join(names[axis] for axis in axes)
            yield Mistake("window", f"{where}: every window {' and '.join(sides)}", result)


def inferred_windows(trial: Trial, layer: Layer) -> Iterator[Mistake]:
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
    yield Mistake("window", "; ".join(changes), trial.result(_as_layer(trial, layer, bounds)))


def _as_layer(trial: Trial, layer: Layer, bounds: Bounds) -> Layer:
    kept = kept_shape(trial.x.shape, trial.layout) if len(bounds[0][0]) > 1 else ()
    starts, ends = ([pair[side].reshape(*kept, -1) for pair in bounds] for side in (0, 1))
    return make_layer(layer.input_size, starts, ends)


def _with_windows(trial: Trial, layer: Layer, bounds: Bounds, ours: Result) -> Result | None:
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
    return trial.result(_as_layer(trial, layer, clipped))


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
        else:
            said.append(f"window {at} {('starts', 'ends')[side]} at {change}")
    more = f", and {len(said) - _MOST_NAMED} more" if len(said) > _MOST_NAMED else ""
    return f"{name}: {', '.join(said[:_MOST_NAMED])}{more}"
