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


class Draw(NamedTuple):
    """What picks one of the ways to cut an axis."""

    u: float
    double: bool = False
    """Whether the input is float64, which PyTorch's arithmetic follows."""
    stream: tuple[int, int, int] = (0, 0, 0)
    """Seed, layer and axis, for the scheme that has no `u`."""


def cut_axis(scheme: str, cut: AxisCut, draw: Draw) -> Windows:
    """The windows that a scheme gives an axis for one draw."""
    if cut.m == cut.n and SCHEMES[scheme].is_random:
        return Windows.identity(cut.n)
    return _RULES[scheme](cut, draw)


def _paddle(cut: AxisCut, draw: Draw) -> Windows:
    if cut.kernel is not None:
        return _with_kernel(cut, draw.u, cut.kernel, np.float32, pin_last=False)
    alpha = np.float32(cut.n) / np.float32(cut.m)
    u = np.float32(draw.u) * u_scale(cut.n, cut.m, alpha, np.float32)
    if (windows := _rounded_windows(cut, _rounded_cuts(alpha, u), pin_last=False)) is not None:
        return windows
    exact = _floor_cuts(cut.n, cut.m, _scaled_exact_u(cut, draw.u))
    return _disjoint(cut, exact, cut.overlap).evenly_spaced()


def _torch(cut: AxisCut, draw: Draw) -> Windows:
    assert cut.kernel is not None
    return _with_kernel(
        cut, draw.u, cut.kernel, np.float64 if draw.double else np.float32, pin_last=True
    )


def _paddle_docs(cut: AxisCut, draw: Draw) -> Windows:
    cuts = _ceiling_cuts(cut.n, cut.m, _exact(draw.u))
    return _disjoint(cut, cuts, cut.overlap, from_zero=False).evenly_spaced()


def _pseudorandom(cut: AxisCut, draw: Draw) -> Windows:
    cuts = _ceiling_cuts(cut.n, cut.m, _scaled_exact_u(cut, draw.u))
    return _disjoint(cut, cuts, cut.overlap).evenly_spaced()


def _random(cut: AxisCut, draw: Draw) -> Windows:
    if cut.kernel is None:
        return _disjoint(cut, _shuffled_cuts(cut.n, cut.m, draw.stream), cut.overlap)
    if cut.m == 1:
        return _single(cut.n, 0, cut.kernel)
    cuts = _shuffled_cuts(cut.n - cut.kernel, cut.m - 1, draw.stream)
    return _of_kernel_size(cut, cut.kernel, cuts, pin_last=False)


def _adaptive(cut: AxisCut, draw: Draw) -> Windows:
    return Windows.even(cut.n, Fraction(cut.n, cut.m), has_weights=False)


def _area(cut: AxisCut, draw: Draw) -> Windows:
    return Windows.even(cut.n, Fraction(cut.n, cut.m), has_weights=True)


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
    cut: AxisCut, u: float, kernel: int, real: Callable[[Any], Any], pin_last: bool
) -> Windows:
    """Kernel windows, computed in the floats `real`. `pin_last` ends the last with the axis."""
    room = cut.n - kernel
    if cut.m == 1:
        return _single(cut.n, room if pin_last else 0, kernel)
    rounded = _rounded_cuts(real(room) / real(cut.m - 1), real(u))
    if (windows := _rounded_windows(cut, rounded, pin_last)) is not None:
        return windows
    return _of_kernel_size(cut, kernel, _floor_cuts(room, cut.m - 1, _exact(u)), pin_last)


def _rounded_windows(cut: AxisCut, cuts: Cuts, pin_last: bool) -> Windows | None:
    """The windows at cuts that floats gave, or None if rounding has spoilt one."""
    if cut.m > _SHORT_AXIS:
        return _if_sound(cut, cuts, pin_last)
    return _recent_windows(cut, cuts(0, cut.m + 1).tobytes(), pin_last)


@lru_cache(maxsize=256)
def _recent_windows(cut: AxisCut, packed_cuts: bytes, pin_last: bool) -> Windows | None:
    """`_if_sound` with a cache, as a short axis has few different grids whatever `u` is."""
    listed = np.frombuffer(packed_cuts, np.int64)
    return _if_sound(cut, lambda first, last: listed[first:last].copy(), pin_last)


def _if_sound(cut: AxisCut, cuts: Cuts, pin_last: bool) -> Windows | None:
    """The windows at these cuts, or None if one is empty or out of range."""
    if cut.kernel is None:
        windows = _disjoint(cut, cuts, overlap=False)
        if windows.widths[0] < 1:
            return None
        return _disjoint(cut, cuts, overlap=True) if cut.overlap else windows
    # The last window is placed by a rule of its own. Rounding may push the one before it too far.
    latest_start = cut.n - cut.kernel if pin_last else cut.n - 1
    if cuts(cut.m - 2, cut.m - 1).item() > latest_start:
        return None
    return _of_kernel_size(cut, cut.kernel, cuts, pin_last)


def _single(n: int, start: int, kernel: int) -> Windows:
    return Windows.listed(n, np.array([start]), np.array([start + kernel]))


def _disjoint(cut: AxisCut, cuts: Cuts, overlap: bool, from_zero: bool = True) -> Windows:
    """Windows from each cut to the next, or with `overlap` one element further."""

    def bounds(first: int, last: int) -> tuple[Array, Array]:
        edges = cuts(first, last + 1)
        if edges[-1] > cut.n:
            np.minimum(edges, cut.n, out=edges)
        if first == 0 and from_zero:
            edges[0] = 0
        if last == cut.m:
            edges[-1] = cut.n
        return edges[:-1], np.minimum(edges[1:] + 1, cut.n) if overlap else edges[1:]

    return Windows(cut.n, cut.m, bounds)


def _of_kernel_size(cut: AxisCut, kernel: int, cuts: Cuts, pin_last: bool) -> Windows:
    """Windows of the kernel's size that start at the cuts."""

    def bounds(first: int, last: int) -> tuple[Array, Array]:
        starts = cuts(first, last)
        if last == cut.m and (pin_last or starts[-1] >= cut.n):
            starts[-1] = cut.n - kernel
        return starts, np.minimum(starts + kernel, cut.n)

    return Windows(cut.n, cut.m, bounds)


def u_scale(n: int, m: int, alpha: Any, real: Callable[[int], Any]) -> Any:
    """The largest `u` that keeps the first and the last step at `q` or `q + 1`."""
    q = n // m
    return min(real(q + 2) / alpha - real(1), real(n + 1 - q) / alpha - real(m - 1))


def _exact(u: float) -> Fraction:
    """`u` as the decimal that was typed."""
    return Fraction(repr(u))


@lru_cache(maxsize=16)
def _exact_scale(n: int, m: int) -> Fraction:
    scale: Fraction = u_scale(n, m, Fraction(n, m), Fraction)
    return scale


def _scaled_exact_u(cut: AxisCut, u: float) -> Fraction:
    return _exact(u) * _exact_scale(cut.n, cut.m)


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
    """Cuts whose long and short steps come in a random order."""
    steps = n // m + draw_subset(*stream, m, n % m).astype(np.int64)
    edges = np.concatenate(([0], np.cumsum(steps)))
    return lambda first, last: edges[first:last].copy()
