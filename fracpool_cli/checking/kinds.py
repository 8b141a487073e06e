"""The kinds of grid that inference considers, and a plain trial of them all for scanty data."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fracpool_cli.checking.fitting import STEPS, SchemeRule
from fracpool_cli.checking.trial import Bounds, Planes, with_axis
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import axis_names
from fracpool_cli.engine.grids.families import arithmetic
from fracpool_cli.engine.grids.schemes import AxisCut
from fracpool_cli.engine.grids.sizes import for_each_axis
from fracpool_cli.settings.comparing import Expected

_MOST_KERNELS = 6
_SCANTY_ELEMENTS = 1 << 13


@dataclass(frozen=True)
class Kinds:
    planes: Planes
    expected: Expected
    kernels: Sequence[Sequence[int]]
    """For each axis, the kernel sizes to consider where none is expected."""

    def with_u(self, stand_in: bool = False) -> Iterator[tuple[SchemeRule, list[list[AxisCut]]]]:
        """Rules, each with cuts for each axis. `stand_in` lets a rule stand for scheme random."""
        like = self.expected.like
        for scheme in ("paddle", "torch", "pseudorandom", "paddle-docs", *["random"] * stand_in):
            for options in self.cuts(scheme) if self.expected.allows(scheme) else ():
                similar = "paddle" if options[0][0].kernel else "pseudorandom"
                real = arithmetic(scheme, like, self.planes.x.dtype)
                yield SchemeRule(similar if scheme == "random" else scheme, like, real), options

    def cuts(self, scheme: str) -> Iterator[list[list[AxisCut]]]:
        """The cuts to try for each axis: disjoint, then with kernels, then overlapping."""
        expected = self.expected
        sizes = list(zip(self.planes.size, self.planes.theirs.values.shape[1:], strict=True))
        disjoint = scheme != "torch" and expected.kernel_size is None
        if disjoint and not expected.overlap:
            yield [[AxisCut(n, m, None, False)] for n, m in sizes]
        has_kernel = scheme in ("paddle", "torch", "random") and expected.like != "tensorflow"
        if has_kernel and not expected.overlap:
            axes = zip(sizes, self._kernels(sizes), strict=True)
            yield [[AxisCut(n, m, k, False) for k in kernels] for (n, m), kernels in axes]
        if disjoint and expected.like != "paddle":
            yield [[AxisCut(n, m, None, True)] for n, m in sizes]

    def _kernels(self, sizes: Sequence[tuple[int, int]]) -> list[list[int]]:
        if self.expected.kernel_size:
            names = axis_names(self.planes.layout)
            return [[k] for k in for_each_axis(self.expected.kernel_size, names, "kernel sizes")]
        return [
            sorted({min(k, n - m + 1) for k in kernels[:_MOST_KERNELS]})
            for (n, m), kernels in zip(sizes, self.kernels, strict=True)
        ]


def sweep(planes: Planes, expected: Expected) -> Bounds | None:
    """Shared windows that give their result, out of all that a `u` can make.

    A few small numbers fit many windows by chance, which leads a search for free windows astray.
    """
    if planes.x.size > _SCANTY_ELEMENTS:
        return None
    kinds = Kinds(planes, expected, [range(1, _MOST_KERNELS)] * len(planes.size))
    for rule, options in kinds.with_u():
        choices = [_all_windows(rule, cuts) for cuts in options]
        bounds = [(starts[[len(starts) // 2]], ends[[len(ends) // 2]]) for starts, ends in choices]
        for _, (axis, (starts, ends)) in itertools.product(range(2), enumerate(choices)):
            copies = planes.some(np.tile(np.arange(len(planes.x)), len(starts)))
            rows = np.arange(len(starts)).repeat(len(planes.x))
            held = [(s[rows * 0], e[rows * 0]) for s, e in bounds]
            errors = copies.errors(with_axis(held, axis, (starts[rows], ends[rows])))
            errors = errors.reshape(len(starts), -1).sum(1)
            bounds[axis] = starts[[errors.argmin()]], ends[[errors.argmin()]]
            if not errors.min():
                return bounds
    return None


def _all_windows(rule: SchemeRule, cuts: Sequence[AxisCut]) -> tuple[Array, Array]:
    """Windows change about `n` times as `u` goes from 0 to 1."""
    steps = np.linspace(1, STEPS - 1, min(3 * cuts[0].n, 256)).astype(np.int64)
    distinct = np.unique(np.vstack([np.hstack(rule.windows(cut, steps)) for cut in cuts]), axis=0)
    starts, ends = np.hsplit(distinct, 2)
    return starts, ends
