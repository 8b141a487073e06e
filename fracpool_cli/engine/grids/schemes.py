"""Each scheme's rule for cutting one axis of `n` elements into `m` windows."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.grids.seeds import draw_subset
from fracpool_cli.engine.grids.windows import AT_ONCE, Windows
from fracpool_cli.settings.schemes import SCHEMES

_SHORT_AXIS = 256

Cuts = Callable[[int, int], Array]
"""Gives a new int64 array of the cuts numbered `first` up to `last`."""


class AxisCut(NamedTuple):
    """An axis of `n` elements that is to have `m` windows. If `m < n`, the kernel fits."""

    n: int
    m: int
    kernel: int | None
    overlap: bool


class AxisSpec(NamedTuple):
    """An `AxisCut`, and what was drawn for it."""

    n: int
    m: int
    kernel: int | None
    overlap: bool
    u: float
    stream: tuple[int, int, int]
    """Seed, layer and axis, for the scheme that has no `u`."""
    double: bool
    """Whether the input is float64, which PyTorch's arithmetic follows."""


def cut_axis(scheme: str, spec: AxisSpec) -> Windows:
    if spec.m == spec.n and SCHEMES[scheme].is_random:
        return Windows.identity(spec.n)
    return _RULES[scheme](spec)


def _paddle(spec: AxisSpec) -> Windows:
    if spec.kernel is not None:
        return _with_kernel(spec, spec.kernel, np.float32, pin_last=False)
    alpha = np.float32(spec.n) / np.float32(spec.m)
    u = np.float32(spec.u) * u_scale(spec.n, spec.m, alpha, np.float32)
    if (windows := _rounded_windows(spec, _rounded_cuts(alpha, u), pin_last=False)) is not None:
        return windows
    exact = _floor_cuts(spec.n, spec.m, _scaled_exact_u(spec))
    return _disjoint(spec, exact, spec.overlap).evenly_spaced()


def _torch(spec: AxisSpec) -> Windows:
    assert spec.kernel is not None
    return _with_kernel(spec, spec.kernel, np.float64 if spec.double else np.float32, pin_last=True)


def _paddle_docs(spec: AxisSpec) -> Windows:
    cuts = _ceiling_cuts(spec.n, spec.m, _exact(spec.u))
    return _disjoint(spec, cuts, spec.overlap, from_zero=False).evenly_spaced()


def _pseudorandom(spec: AxisSpec) -> Windows:
    cuts = _ceiling_cuts(spec.n, spec.m, _scaled_exact_u(spec))
    return _disjoint(spec, cuts, spec.overlap).evenly_spaced()


def _random(spec: AxisSpec) -> Windows:
    if spec.kernel is None:
        return _disjoint(spec, _shuffled_cuts(spec.n, spec.m, spec.stream), spec.overlap)
    if spec.m == 1:
        return _single(spec.n, 0, spec.kernel)
    cuts = _shuffled_cuts(spec.n - spec.kernel, spec.m - 1, spec.stream)
    return _fixed(spec, spec.kernel, cuts, pin_last=False)


def _adaptive(spec: AxisSpec) -> Windows:
    return Windows.even(spec.n, Fraction(spec.n, spec.m), has_weights=False)


def _area(spec: AxisSpec) -> Windows:
    return Windows.even(spec.n, Fraction(spec.n, spec.m), has_weights=True)


_RULES = {
    "paddle": _paddle,
    "torch": _torch,
    "paddle-docs": _paddle_docs,
    "pseudorandom": _pseudorandom,
    "random": _random,
    "adaptive": _adaptive,
    "area": _area,
}


def _with_kernel(
    spec: AxisSpec, kernel: int, real: Callable[[Any], Any], pin_last: bool
) -> Windows:
    room = spec.n - kernel
    if spec.m == 1:
        return _single(spec.n, room if pin_last else 0, kernel)
    rounded = _rounded_cuts(real(room) / real(spec.m - 1), real(spec.u))
    if (windows := _rounded_windows(spec, rounded, pin_last)) is not None:
        return windows
    return _fixed(spec, kernel, _floor_cuts(room, spec.m - 1, _exact(spec.u)), pin_last)


def _rounded_windows(spec: AxisSpec, cuts: Cuts, pin_last: bool) -> Windows | None:
    """The windows at cuts that floats gave, or None if rounding has spoilt one."""
    cut = AxisCut(*spec[:4])
    if cut.m > _SHORT_AXIS:
        return _if_sound(cut, cuts, pin_last)
    return _recent_windows(cut, cuts(0, cut.m + 1).tobytes(), pin_last)


@lru_cache(maxsize=256)
def _recent_windows(cut: AxisCut, packed_cuts: bytes, pin_last: bool) -> Windows | None:
    """Whatever `u` is, a short axis has few different grids, so they soon come again."""
    listed = np.frombuffer(packed_cuts, np.int64)
    return _if_sound(cut, lambda first, last: listed[first:last].copy(), pin_last)


def _if_sound(cut: AxisCut, cuts: Cuts, pin_last: bool) -> Windows | None:
    if cut.kernel is None:
        windows = _disjoint(cut, cuts, overlap=False)
        if windows.widths[0] < 1:
            return None
        return _disjoint(cut, cuts, overlap=True) if cut.overlap else windows
    # The last window is placed by a rule of its own. Rounding may push the one before it too far.
    latest_start = cut.n - cut.kernel if pin_last else cut.n - 1
    if cuts(cut.m - 2, cut.m - 1).item() > latest_start:
        return None
    return _fixed(cut, cut.kernel, cuts, pin_last)


def _single(n: int, start: int, kernel: int) -> Windows:
    return Windows.listed(n, np.array([start]), np.array([start + kernel]))


def _disjoint(
    spec: AxisCut | AxisSpec, cuts: Cuts, overlap: bool, from_zero: bool = True
) -> Windows:
    def bounds(first: int, last: int) -> tuple[Array, Array]:
        edges = cuts(first, last + 1)
        if edges[-1] > spec.n:
            np.minimum(edges, spec.n, out=edges)
        if first == 0 and from_zero:
            edges[0] = 0
        if last == spec.m:
            edges[-1] = spec.n
        return edges[:-1], np.minimum(edges[1:] + 1, spec.n) if overlap else edges[1:]

    return Windows(spec.n, spec.m, bounds)


def _fixed(spec: AxisCut | AxisSpec, kernel: int, cuts: Cuts, pin_last: bool) -> Windows:
    def bounds(first: int, last: int) -> tuple[Array, Array]:
        starts = cuts(first, last)
        if last == spec.m and (pin_last or starts[-1] >= spec.n):
            starts[-1] = spec.n - kernel
        return starts, np.minimum(starts + kernel, spec.n)

    return Windows(spec.n, spec.m, bounds)


def u_scale(n: int, m: int, alpha: Any, real: Callable[[int], Any]) -> Any:
    """The largest `u` that keeps the first and the last step at `q` or `q + 1`."""
    q = n // m
    return min(real(q + 2) / alpha - real(1), real(n + 1 - q) / alpha - real(m - 1))


def _exact(u: float) -> Fraction:
    return Fraction(repr(u))


@lru_cache(maxsize=16)
def _exact_scale(n: int, m: int) -> Fraction:
    scale: Fraction = u_scale(n, m, Fraction(n, m), Fraction)
    return scale


def _scaled_exact_u(spec: AxisSpec) -> Fraction:
    return _exact(spec.u) * _exact_scale(spec.n, spec.m)


def _rounded_cuts(alpha: Any, u: Any) -> Cuts:
    """`trunc((i + u) * alpha) - trunc(u * alpha)`, each step in the float type of `alpha`."""

    def cuts(first: int, last: int) -> Array:
        scaled = np.arange(first, last).astype(alpha.dtype)
        scaled += u
        scaled *= alpha
        truncated = scaled.astype(np.int64)
        if shift := int(u * alpha):
            truncated -= shift
        return truncated

    return cuts


def _floor_cuts(n: int, m: int, u: Fraction) -> Cuts:
    """`trunc((i + u) * n/m) - trunc(u * n/m)`, exactly."""
    return _linear_cuts(n, m, math.floor(u * n) % m)


def _ceiling_cuts(n: int, m: int, u: Fraction) -> Cuts:
    """`ceil((i + u) * n/m - 1)`, exactly."""
    return _linear_cuts(n, m, math.ceil(u * n) - 1)


def _linear_cuts(n: int, m: int, shift: int) -> Cuts:
    """`(i * n + shift) // m`, arranged so that no product outgrows int64."""

    @lru_cache(maxsize=2)
    def divided(count: int) -> tuple[Array, Array]:
        """`divmod(i * n, m)`. A long axis is asked for in equal parts, which share this."""
        steps = np.arange(count)
        carried, rests = np.divmod(steps * (n % m), m)
        return steps * (n // m) + carried, rests

    def cuts(first: int, last: int) -> Array:
        base, rest = divmod(first * n + shift, m)
        count = last - first
        wholes, rests = divided(max(count, min(m, AT_ONCE) + 1))
        found: Array = wholes[:count] + base
        carries = rests[:count] + rest >= m
        found += carries
        return found

    return cuts


def _shuffled_cuts(n: int, m: int, stream: tuple[int, int, int]) -> Cuts:
    steps = n // m + draw_subset(*stream, m, n % m).astype(np.int64)
    edges = np.concatenate(([0], np.cumsum(steps)))
    return lambda first, last: edges[first:last].copy()
