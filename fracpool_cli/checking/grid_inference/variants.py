"""The kinds of grid that inference considers: each scheme, with each kernel size or overlap."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from fracpool_cli.checking.trial import Bounds, Trial
from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.layouts import axis_names
from fracpool_cli.engine.grids.families import arithmetic, family
from fracpool_cli.engine.grids.schemes import AxisCut
from fracpool_cli.engine.grids.sizes import plan_cuts
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import PADDLE, SCHEMES, TORCH

STEPS = 10**7
"""`u` is sought in steps of one in this many, which is about what float32 tells apart."""


class Expected(NamedTuple):
    """What is known of a grid that is to be inferred. A grid of another kind does not agree."""

    settings: GridSettings
    """With an output size, and without a seed or a `u`."""
    any_kernel: bool = True
    """True if settings without a kernel size or overlap leave that open."""
    by_plane: bool = True
    """True if each plane may have a grid of its own."""


class Variant(NamedTuple):
    """All about a grid but what was drawn."""

    settings: GridSettings
    cuts: list[AxisCut]
    real: DType
    """What the windows are computed in."""

    @property
    def needs_one_u(self) -> bool:
        """True if a framework draws one `u` for all axes and planes."""
        return self.settings.like is not None and self.settings.rule.shares_u

    @property
    def may_differ_by_plane(self) -> bool:
        return self.settings.rule.has_u and (not self.settings.like or self.settings.rule == TORCH)

    def windows(self, axis: int, steps: Array) -> tuple[Array, Array]:
        """For each `u`. A scheme that has none can cut what Paddle's does, so that stands in."""
        scheme = self.settings.rule if self.settings.rule.has_u else PADDLE
        cut = self.cuts[axis]
        return family(scheme.name, self.settings.like, cut, steps / STEPS, self.real)[:2]

    def bounds(self, steps: Array) -> Bounds:
        """For steps of shape `[planes, axes]`."""
        return [self.windows(axis, steps[:, axis]) for axis in range(len(self.cuts))]


def variants(
    trial: Trial, expected: Expected, kernels: Sequence[Sequence[int]]
) -> Iterator[Variant]:
    """`kernels` has each axis's sizes to try where none was given.

    A kernel of 1 picks one element, as a resize does, so it has to be given. Where a scheme was
    given, so has an overlap, which is the same as ends that are one too late.
    """
    given = expected.settings
    shapes: list[dict[str, Any]] = [{}]
    if expected.any_kernel and given.kernel_size is None and not given.overlap:
        axes = zip(trial.size, given.output_size or (), kernels, strict=True)
        sizes = [[1] if m == n else [k for k in each if k > 1] for n, m, each in axes]
        shapes += [{"kernel_size": each} for each in itertools.product(*sizes)]
        if given.scheme is None and given.like is None:
            shapes.append({"overlap": True})
    for name, shape in itertools.product([given.scheme] if given.scheme else SCHEMES, shapes):
        with suppress(FracpoolError):  # The settings refuse what a scheme or framework lacks.
            settings = replace(given, scheme=name, **shape)
            (cuts,) = plan_cuts(trial.size, settings, axis_names(trial.layout))
            yield Variant(settings, cuts, arithmetic(name, given.like, trial.x.dtype))
