"""The random schemes' windows for many values of `u` at once, as arrays of `[len(us), m]`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import (
    Array,
    DType,
    as_numbers,
    from_numbers,
    is_float,
    native,
)
from fracpool_cli.engine.grids.schemes import AxisCut, Draw, cut_axis, u_scale
from fracpool_cli.settings.schemes import Scheme

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


class Family(NamedTuple):
    """The windows of one axis, with a row for each `u`."""

    starts: Array
    ends: Array
    unsound: Array
    """For each `u`, whether plain arithmetic gave no usable windows."""


def arithmetic(scheme: Scheme, like: str | None, dtype: DType) -> DType:
    """The dtype that windows are computed in, for an input of `dtype`."""
    follows_half = dtype.itemsize == 2 and like == "torch"
    follows_double = dtype.itemsize == 8 and scheme.follows_float64
    return native(dtype) if is_float(dtype) and (follows_half or follows_double) else SINGLE


def family(scheme: Scheme, like: str | None, cut: AxisCut, us: Array, real: DType) -> Family:
    """One axis's windows for each `u`.

    With `like`, the framework's own windows wherever they are sound, and else ours.
    """
    kernel_fits = cut.m + (cut.kernel or 1) - 1 <= cut.n
    if like is not None and scheme.rounds_in_floats and kernel_fits:
        starts, ends, unsound = _rounded_family(scheme, cut, us, real)
        if unsound.any():
            starts[unsound], ends[unsound] = _ours(scheme, cut, us[unsound], real == DOUBLE)
        return Family(starts, ends, unsound)
    starts, ends = _ours(scheme, cut, us, real == DOUBLE)
    if like == "tensorflow" and cut.overlap and cut.m == cut.n:
        ends = np.minimum(ends + 1, cut.n)
    return Family(starts, ends, np.zeros(len(us), bool))


def turns(scheme: Scheme, cut: AxisCut, us: Array, real: DType) -> Array:
    """`trunc(u * alpha)` for each `u`. While it stays the same, boundaries only rise with `u`."""
    if not scheme.rounds_in_floats:
        return np.zeros(len(us), np.int64)
    alpha, scaled = _terms(cut, us, real)
    return _rounding(real)(scaled * alpha).astype(np.int64)


def _ours(scheme: Scheme, cut: AxisCut, us: Array, double: bool) -> tuple[Array, Array]:
    """Exactly what `cut_axis` gives for each `u`. The few doubtful cases are left to it."""
    if cut.m == cut.n:
        starts = np.tile(np.arange(cut.n, dtype=_index_dtype(cut)), (len(us), 1))
        return starts, starts + 1
    if scheme.rounds_in_floats:
        starts, ends, unsound = _rounded_family(scheme, cut, us, DOUBLE if double else SINGLE)
        if cut.kernel is None:
            ends[:, -1] = cut.n
    else:
        starts, ends, unsound = _ceiling_family(scheme, cut, us)
    for u in set(us[unsound].tolist()):
        starts[us == u], ends[us == u] = cut_axis(scheme, cut, Draw(u, double)).whole
    return starts, ends


def _rounded_family(scheme: Scheme, cut: AxisCut, us: Array, real: DType) -> Family:
    """Paddle's or PyTorch's windows as they compute them in `real`, with nothing mended."""
    n, m, kernel, _ = cut
    if kernel is None:
        return _disjoint(cut, _rounded_cuts(cut, m + 1, us, real))
    with np.errstate(all="ignore"):  # float16 can overflow, which leaves the windows unsound.
        starts = _rounded_cuts(cut, m, us, real)
    if not scheme.pins_last_window:
        return Family(starts, np.minimum(starts + kernel, n), starts[:, -1] >= n)
    starts[:, -1] = n - kernel
    latest = starts[:, max(m - 2, 0)]
    overflows = real == np.float16 and n >= np.finfo(np.float16).max.item()
    return Family(starts, starts + kernel, (latest > n - kernel) | overflows)


def _terms(cut: AxisCut, us: Array, real: DType) -> tuple[Array, Array]:
    """The `alpha` and the `u` of `trunc((i + u) * alpha) - trunc(u * alpha)`."""
    (n, m, kernel, _), number = cut, _rounding(real)
    if kernel is not None:
        return number(number(n - kernel) / number(m - 1) if m > 1 else 0), number(us)
    alpha = number(n) / number(m)
    return alpha, number(us) * u_scale(n, m, alpha, np.float32)


def _rounding(real: DType) -> Callable[[object], Array]:
    """A function that rounds to `real`. A step in 16 bits is a step in float32, then rounded."""
    if real.itemsize > 2:
        return lambda values: np.asarray(values, real)
    return lambda values: as_numbers(from_numbers(np.array(values, SINGLE, ndmin=1), real))


def _index_dtype(cut: AxisCut) -> DType:
    return np.dtype(np.int32 if cut.n < 1 << 29 else np.int64)


def _rounded_cuts(cut: AxisCut, count: int, us: Array, real: DType) -> Array:
    """The first `count` cuts for each `u`, with every step rounded to `real`."""
    (alpha, us), number = _terms(cut, us, real), _rounding(real)
    scaled = number(number(np.arange(count)) + us[:, None])
    scaled *= alpha
    cuts = number(scaled).astype(_index_dtype(cut))
    cuts -= cuts[:, :1].copy()
    return cuts


def _ceiling_family(scheme: Scheme, cut: AxisCut, us: Array) -> Family:
    """The exact schemes' windows. A `u` is unsound where its one rounding is in doubt.

    `ceil((i + u) * n/m - 1)` is `(i*n + ceil(u*n) - 1) // m`.
    """
    n, m = cut.n, cut.m
    from_zero = scheme.starts_at_zero
    reach = us * n * (u_scale(n, m, n / m, float) if from_zero else 1)
    edges = (np.arange(m + 1) * n + np.ceil(reach).astype(np.int64)[:, None] - 1) // m
    edges[:, -1] = n
    if from_zero:
        edges[:, 0] = 0
    starts, ends, _ = _disjoint(cut, edges.astype(_index_dtype(cut)))
    return Family(starts, ends, abs(reach - np.rint(reach)) <= 1e-14 * n * m)


def _disjoint(cut: AxisCut, edges: Array) -> Family:
    """Windows from each edge to the next, for rows of edges. A row with an empty one is unsound."""
    edges = np.minimum(edges, cut.n)
    starts = edges[:, :-1].copy()
    ends = np.minimum(edges[:, 1:] + 1, cut.n) if cut.overlap else edges[:, 1:].copy()
    return Family(starts, ends, np.asarray((starts >= edges[:, 1:]).any(1)))
