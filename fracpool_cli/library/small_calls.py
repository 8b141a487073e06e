"""A short cut for max and min of small arrays, which a data loader asks for again and again.

Reading a call's options takes many times as long as pooling such an array. So they are read once
for each shape, by the usual rules. Any call that is not plain takes the usual way.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import axis_names, check_shape, pooled_size
from fracpool_cli.engine.fractional.reductions import is_small, pool_small
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.schemes import AxisCut
from fracpool_cli.engine.grids.seeds import fresh_u
from fracpool_cli.engine.grids.sizes import cut_grid, drawn_u, plan_cuts
from fracpool_cli.errors import FracpoolError
from fracpool_cli.library.options import parse_keywords
from fracpool_cli.operations.grids import grid_of
from fracpool_cli.settings.building import pool_settings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.options import OF_POOL
from fracpool_cli.settings.schemes import Scheme
from fracpool_cli.settings.validation import check_layout

_OF_GRID = {"output_size", "ratio", "kernel_size", "overlap", "scheme"}
_SCALARS = {int, float, str, bool}


class _Plan(NamedTuple):
    """What a call's options come to, but for its `u` or seed."""

    highest: bool
    scheme: Scheme | None = None
    """None where the caller gives the grid."""
    cuts: tuple[AxisCut, ...] = ()


def pool_if_small(
    x: Any, grid: Any, layout: str, masks: bool, keywords: Mapping[str, Any]
) -> Array | tuple[Array, Array] | None:
    """What `pool_array` gives, or None if the call must take the usual way."""
    if type(x) is not np.ndarray or type(layout) is not str or not is_small(x):
        return None
    options = {name: value for name, value in keywords.items() if value is not None}
    u = seed = None
    if grid is None:
        u, seed = options.pop("random_u", None), options.pop("seed", None)
    for value in options.values():
        if type(value) not in _SCALARS and not _is_whole_numbers(value):
            return None
    if (plan := _plan(x.shape, layout, grid is None, **options)) is None:
        return None
    if plan.scheme is not None:
        grid = _new_grid(plan.scheme, plan.cuts, u, seed, x.dtype == np.float64)
    if type(grid) is not Grid or grid.like is not None:
        return None
    if (found := pool_small(x, grid, layout, plan.highest, masks)) is None:
        return None
    values, mask = found
    return values if mask is None else (values, mask)


def _is_whole_numbers(value: Any) -> bool:
    return type(value) is tuple and all(type(each) is int for each in value)


@lru_cache(typed=True)
def _plan(shape: tuple[int, ...], layout: str, makes_grid: bool, **options: Any) -> _Plan | None:
    """None for any other options, and for wrong ones, which the usual way then reports."""
    try:
        check_layout(layout)
        check_shape(shape, layout)
        given = parse_keywords(options, OF_POOL)
        others = {name for name, value in given.items() if value is not None} - {"reduce"}
        reduction = pool_settings(given, None).reduction
        if not reduction.compares_values:
            return None
        if not makes_grid:
            return None if others else _Plan(reduction.keeps_highest)
        if not others <= _OF_GRID:
            return None
        settings = grid_of(given)
        assert isinstance(settings, GridSettings)
        (cuts,) = plan_cuts(pooled_size(shape, layout), settings, axis_names(layout))
        return _Plan(reduction.keeps_highest, settings.rule, tuple(cuts))
    except FracpoolError:
        return None


def _new_grid(
    scheme: Scheme, cuts: tuple[AxisCut, ...], u: Any, seed: Any, double: bool
) -> Grid | None:
    """None unless the scheme has a `u`, and the call has one plain `u`, a seed, or neither."""
    us: tuple[float, ...] | None
    if not scheme.has_u:
        return None
    if u is None and seed is None:
        us = (fresh_u(),) * len(cuts) if scheme.shares_u else tuple(fresh_u() for _ in cuts)
    elif u is None and type(seed) is int and seed >= 0:
        us = drawn_u(scheme, seed, 0, len(cuts))
    elif seed is None and type(u) is float and 0 < u < 1:
        us = (u,) * len(cuts)
    else:
        return None
    return cut_grid(cuts, scheme, us, seed, 0, double)
