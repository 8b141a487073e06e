"""Compare someone's result with what `pool` or `weldon` gives for an image."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fracpool_cli.checking.comparison import Comparison
from fracpool_cli.checking.differences import ValuesAndMask
from fracpool_cli.checking.pooling import check_on_layers, check_on_settings
from fracpool_cli.checking.trial import Trial
from fracpool_cli.checking.weldon import check_weldon
from fracpool_cli.checking.weldon_mistakes import WeldonTrial
from fracpool_cli.engine.arrays.dtypes import BFLOAT16, Array
from fracpool_cli.engine.arrays.missing import Missing, fill_value
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.reductions.results import result_nodata
from fracpool_cli.image import Header, Image
from fracpool_cli.operations.grids import in_input_terms, layers_for
from fracpool_cli.operations.rules import Rules
from fracpool_cli.operations.weldon import Instances
from fracpool_cli.settings.comparing import Tolerance
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.reductions import Reduction


class CheckedPooling(NamedTuple):
    comparison: Comparison
    layers: Layers
    """Those that were given, drawn or inferred."""
    warnings: list[str]


def check_pooling(
    image: Image,
    rules: Rules,
    grid: GridSettings | Layers,
    theirs: ValuesAndMask,
    tolerance: Tolerance,
) -> CheckedPooling:
    """Without a size, the result's is theirs. Without a seed or `u`, the grid is inferred."""
    layout, settings, statistics = rules
    missing = image.missing() or Missing()
    trial = Trial(
        image.whole(), layout, theirs, settings, grid.like, tolerance, missing, statistics
    )
    warnings: list[str] = []
    if isinstance(grid, Layers):
        layers = layers_for(image.header, grid)
        return CheckedPooling(check_on_layers(trial, layers, warnings.append), layers, warnings)
    grid = in_input_terms(grid, image.header)
    has_size = grid.output_size or grid.ratio or grid.fit or grid.pixel_size
    if grid.layers > 1 and grid.fixed and not has_size:
        # The default ratio can reach their size through other sizes than an output size does.
        by_default = replace(grid, ratio=(math.sqrt(2),))
        if found := check_on_settings(trial, by_default, warnings.append):
            return CheckedPooling(found, _layers_of(found, by_default), warnings)
        warnings.clear()
    found = check_on_settings(trial, grid, warnings.append)
    return CheckedPooling(found, _layers_of(found, grid), warnings)


def check_ranking(instances: Instances, theirs: ValuesAndMask, tolerance: Tolerance) -> Comparison:
    return check_weldon(WeldonTrial(*instances), theirs, tolerance)


def their_values(theirs: Image, ours: Header, reduction: Reduction | None) -> Array:
    """Their values with our input's order of axes, and with our filling where they have none.

    Weldon pooling has no `reduction`.
    """
    values = theirs.whole()
    if ours.origin.bits_as_uint16 and values.dtype == np.uint16:
        values = values.view(BFLOAT16)
    if theirs.invalid is not None:
        values, nodata = values.copy(), ours.nodata
        if reduction is not None:
            nodata = result_nodata(reduction, nodata, ours.dtype, values.dtype)
        np.copyto(values, fill_value(nodata, values.dtype), where=theirs.invalid(theirs.everything))
    is_file = theirs.header.is_named and not theirs.header.origin.assumed
    return _in_order_of(ours, values, theirs.header) if reduction and is_file else values


def _in_order_of(ours: Header, values: Array, theirs: Header) -> Array:
    """A format has its own order of axes, as pictures have their channels last."""
    axes = theirs.own_axes if ours.origin.asked_axes else theirs.axes
    values = values.reshape([axis.size for axis in axes])
    wanted, names = [axis.name for axis in ours.axes], [axis.name for axis in axes]
    spare = [at for at, axis in enumerate(axes) if axis.name not in wanted and axis.size > 1]
    order, shape = [], []
    for axis in ours.axes:
        if axis.name in names:
            order.append(names.index(axis.name))
        elif spare and axis.size > 1:  # Frames stand for an axis that the format has no name for.
            order.append(spare.pop(0))
        else:
            shape.append(1)
            continue
        shape.append(axes[order[-1]].size)
    if spare or len(set(order)) < len(order):
        return values
    others = [at for at in range(len(axes)) if at not in order]
    return values.transpose(*order, *others).reshape(shape)


def _layers_of(found: Comparison, settings: GridSettings) -> Layers:
    """Inferred grids are described by the scheme that fits best."""
    grids = found.grid if isinstance(found.grid, tuple) else (found.grid,)
    made_by: GridSettings | None = settings
    if found.unsettled is not None:
        made_by = None
        if found.fits:
            best = found.fits[0]
            made_by = GridSettings(
                kernel_size=best.kernel_size, overlap=best.overlap, scheme=best.scheme
            )
    return Layers(tuple(grid for grid in grids if grid is not None), settings.like, made_by)
