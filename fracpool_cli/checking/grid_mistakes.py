"""The mistakes in how a kernel's grid was drawn, and in its sizes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fracpool_cli.checking.differences import ValuesAndMask
from fracpool_cli.checking.grid_inference.grids import Inference
from fracpool_cli.checking.mistakes import Mistake
from fracpool_cli.checking.report import fit_text
from fracpool_cli.checking.trial import Trial
from fracpool_cli.engine.arrays.layouts import axis_names, pooled_size, size_text
from fracpool_cli.engine.grid import Layer
from fracpool_cli.engine.grids.families import arithmetic
from fracpool_cli.engine.grids.imitation import torch_samples
from fracpool_cli.engine.grids.layers import Layers, make_layers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import TORCH

COINCIDENCE = 1e-4
"""A match that any other draw would give more often than this is no evidence of a cause."""
_MOST_DRAWS = 1 << 22


def _with(trial: Trial, settings: GridSettings, **changes: Any) -> Iterator[ValuesAndMask]:
    """The result with changed settings, if those make a grid."""
    with suppress(FracpoolError):
        changed = replace(settings, **changes)
        yield trial.result(*make_layers(trial.x.shape, trial.layout, trial.x.dtype, changed).grids)


def size_mistakes(trial: Trial, layers: Layers) -> Iterator[Mistake]:
    if (settings := layers.settings) is None:
        return
    for name in ("kernel_size", "output_size", "ratio"):
        if len(set(given := getattr(settings, name) or ())) > 1:
            how = f"the axes have each other's {name.replace('_', ' ')}"
            for result in _with(trial, settings, **{name: given[::-1]}):
                yield Mistake("swapped-axes", how, result)
    if trial.theirs.values.ndim == len(trial.layout) and settings.output_size is None:
        size = pooled_size(trial.theirs.values.shape, trial.layout)
        if np.abs(np.subtract(size, layers.output_size)).max() == 1:
            for result in _with(trial, settings, output_size=size, ratio=None, fit=None):
                yield Mistake("rounding", f"the size was rounded to {size_text(size)}", result)


def other_draw(trial: Trial, settings: GridSettings, inference: Inference) -> Iterator[Mistake]:
    """`inference` found a grid of the kind that `settings` make."""
    for skip in _skips(trial, settings, inference):
        for result in _with(trial, settings, skip=skip):
            yield Mistake("draw", f"the seed gives their windows with skip {skip}", result)
    how = fit_text(inference.fits[0], axis_names(trial.layout))
    yield Mistake("draw", f"their windows are another draw of {how}", trial.result(inference.grid))


def swapped_u(trial: Trial, grid: Layer, settings: GridSettings) -> Iterator[Mistake]:
    if grid.random_u is not None:
        us = np.flip(grid.random_u, -1)
        swapped = {"plane_u": us} if us.ndim > 1 else {"random_u": tuple(us.tolist())}
        for result in _with(trial, undrawn(settings, grid.output_size), like=None, **swapped):
            yield Mistake("swapped-axes", "the axes have each other's u", result)


def undrawn(settings: GridSettings, size: tuple[int, ...]) -> GridSettings:
    """The kind of grid that some settings make, without their seed or `u`."""
    kernel, overlap, scheme = settings.kernel_size, settings.overlap, settings.rule.name
    return GridSettings(size, None, kernel, overlap, scheme, like=settings.like)


def _skips(trial: Trial, settings: GridSettings, inference: Inference) -> list[int]:
    """Where PyTorch's draws lie in every plane's ranges, among so few that it is no coincidence."""
    if settings.like is None or settings.rule != TORCH or settings.seed is None:
        return []
    count = int(min(_MOST_DRAWS, COINCIDENCE / max(inference.chance, 1e-99)))
    planes = inference.fits[0].ranges_by_plane[:32]
    ranges = list(itertools.chain(*(axes[::-1] if len(axes) == 2 else axes for axes in planes)))
    real = arithmetic(TORCH.name, settings.like, trial.x.dtype)
    draws, skips = torch_samples(settings.seed, 0, count + len(ranges), real), np.arange(count)
    for at, spans in enumerate(ranges):
        us = draws[skips + at]
        skips = skips[np.any([(low - 1e-6 <= us) & (us <= high + 1e-6) for low, high in spans], 0)]
    return [int(skip) for skip in skips[:3]]
