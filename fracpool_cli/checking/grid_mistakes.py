"""The mistakes in a kernel's grid: its scheme, its arithmetic and its axes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.checking.differences import Result
from fracpool_cli.checking.mistakes import Mistake
from fracpool_cli.checking.trial import Trial
from fracpool_cli.checking.window_mistakes import with_windows
from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.layouts import axis_names, pooled_size, size_text
from fracpool_cli.engine.grids.families import DOUBLE, SINGLE, terms
from fracpool_cli.engine.grids.layers import make_layers
from fracpool_cli.engine.grids.planes import Layer, make_layer
from fracpool_cli.engine.grids.sizes import plan_cuts
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import FRAMEWORKS, SCHEMES

_UNSEEDED = {"like": None, "seed": None, "skip": 0, "global_seed": None, "u_file": None}


class _Other(NamedTuple):
    """Settings that someone might have had in mind instead."""

    cause: str
    how: str
    changes: dict[str, Any]
    us: Array | None = None
    """What takes the place of the seed."""


def setting_mistakes(
    trial: Trial, layers: Sequence[Layer], settings: GridSettings
) -> Iterator[Mistake]:
    """Grids that other settings make from the same `u` or the same seed."""
    known = layers[0].random_u if len(layers) == 1 or settings.seed is None else None
    samples = None if known is None else np.asarray(known)
    others = [*_other_schemes(settings, samples), *_other_axes(settings, samples)]
    others += _other_sizes(trial, layers[-1], settings, samples)
    for cause, how, changes, us in others:
        if us is not None:
            changes = (
                _UNSEEDED | {"random_u": tuple(us.tolist()) if us.ndim == 1 else None} | changes
            )
            if len(layers) == 1:  # Without its framework, a ratio could give another size.
                changes = {"output_size": layers[0].output_size} | changes
        if changes.get("output_size"):
            changes |= {"ratio": None, "fit": None}
        with suppress(FracpoolError):
            by_plane = None if us is None or us.ndim == 1 else us
            other = replace(settings, **changes, plane_u=by_plane)
            layering = make_layers(trial.x.shape, trial.layout, trial.x.dtype, other)
            yield Mistake(cause, how, trial.result(*layering.grids))


def _other_schemes(settings: GridSettings, us: Array | None) -> Iterator[_Other]:
    for scheme in (each for each in SCHEMES if each != settings.rule.name):
        how = f"their windows are those of scheme {scheme}, not {settings.rule.name}"
        if us is not None:
            yield _Other("scheme", how, {"scheme": scheme}, us)
        if us is not None and settings.kernel_size:
            yield _Other("scheme", how, {"scheme": scheme, "kernel_size": None}, us)
        if settings.seed is not None:
            yield _Other("scheme", how, {"scheme": scheme})
    if settings.kernel_size:
        how = "their windows are disjoint, as if there were no kernel size"
        yield _Other("scheme", how, {"kernel_size": None}, us)
    for like, framework in FRAMEWORKS.items():
        if settings.seed is not None and like != settings.like:
            how = f"their windows are those that {framework.title} draws from seed {settings.seed}"
            yield _Other("scheme", how, {"like": like, "scheme": None, "global_seed": None})
    if us is not None and us.ndim > 1:
        first = us.reshape(-1, us.shape[-1])[0]
        yield _Other("scheme", "all their planes have the first plane's grid", {}, first)


def _other_axes(settings: GridSettings, us: Array | None) -> Iterator[_Other]:
    if us is not None:
        yield _Other("swapped-axes", "the axes have each other's u", {}, us[..., ::-1])
    for name in ("kernel_size", "output_size", "ratio"):
        if len(set(given := getattr(settings, name) or ())) > 1:
            how = f"the axes have each other's {name.replace('_', ' ')}"
            yield _Other("swapped-axes", how, {name: given[::-1]})


def _other_sizes(
    trial: Trial, last: Layer, settings: GridSettings, us: Array | None
) -> Iterator[_Other]:
    if trial.theirs.values.ndim == len(trial.layout) and settings.output_size is None:
        size = pooled_size(trial.theirs.values.shape, trial.layout)
        if np.abs(np.subtract(size, last.output_size)).max() == 1:
            how = f"the size for the ratio was rounded to {size_text(size)}"
            yield _Other("rounding", how, {"output_size": size}, us)


def swapped_windows(trial: Trial, layers: Sequence[Layer]) -> Iterator[Mistake]:
    square = all(layer.input_size == layer.input_size[::-1] for layer in layers)
    if square and len(layers[0].input_size) > 1:
        turned = [make_layer(g.input_size, g.starts[::-1], g.ends[::-1]) for g in layers]
        yield Mistake("swapped-axes", "the axes have each other's windows", trial.result(*turned))


def arithmetic_mistakes(
    trial: Trial, layer: Layer, settings: GridSettings, ours: Result
) -> Iterator[Mistake]:
    """The formula of schemes paddle and torch, in another dtype or rounded another way."""
    if layer.random_u is None or settings.rule.name not in ("paddle", "torch"):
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
            elif cut.kernel and settings.rule.name == "torch":
                edges[:, -2] = cut.n - cut.kernel
            starts = edges[:, :-1]
            bounds.append(
                (starts, starts + cut.kernel if cut.kernel else edges[:, 1:] + cut.overlap)
            )
        if result := with_windows(trial, layer, bounds, ours):
            yield Mistake("rounding", f"the boundaries were {how}", result)
