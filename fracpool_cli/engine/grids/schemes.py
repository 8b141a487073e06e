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
from fracpool_cli.settings.schemes import Scheme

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


def cut_axis(scheme: Scheme, cut: AxisCut, draw: Draw) -> Windows:
    """The windows that a scheme gives an axis for one draw."""
    n, m, kernel, overlap = cut
    if not scheme.is_random:
        return Windows.even(n, Fraction(n, m), scheme.has_weights)
    if m == n:
        return Windows.identity(n)
    if kernel is not None:
        return _with_kernel(scheme, cut, kernel, draw)
    if not scheme.has_u:
        return _disjoint(cut, _shuffled_cuts(n, m, draw.stream), overlap)
    if scheme.rounds_in_floats:
        alpha = np.float32(n) / np.float32(m)
        scaled = np.float32(draw.u) * u_scale(n, m, alpha, np.float32)
        if windows := _rounded_windows(cut, _rounded_cuts(alpha, scaled), pin_last=False):
            return windows
    u = _exact(draw.u) * (_exact_scale(n, m) if scheme.starts_at_zero else 1)
    cuts = _floor_cuts(n, m, u) if scheme.rounds_in_floats else _ceiling_cuts(n, m, u)
    return _disjoint(cut, cuts, overlap, scheme.starts_at_zero).evenly_spaced()


def _with_kernel(scheme: Scheme, cut: AxisCut, kernel: int, draw: Draw) -> Windows:
    """Windows of the kernel's size, whose starts cut the room that it leaves into steps."""
    room, steps, pin_last = cut.n - kernel, cut.m - 1, scheme.pins_last_window
    if steps == 0:
        start = np.array([room if pin_last else 0])
        return Windows.listed(cut.n, start, start + kernel)
    if not scheme.has_u:
        return _of_kernel_size(cut, kernel, _shuffled_cuts(room, steps, draw.stream), pin_last)
    real = np.float64 if draw.double and scheme.follows_float64 else np.float32
    rounded = _rounded_cuts(real(room) / real(steps), real(draw.u))
    if windows := _rounded_windows(cut, rounded, pin_last):
        return windows
    return _of_kernel_size(cut, kernel, _floor_cuts(room, steps, _exact(draw.u)), pin_last)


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
