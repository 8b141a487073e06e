"""Pool each of a file's variables as its kind of values needs, by `image/kinds.py`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import fill_value, held_value, is_missing, move_off
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import Pooled, Strip
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.errors import FracpoolError, prefixed
from fracpool_cli.image import Header, Image
from fracpool_cli.operations.record import Record
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.reductions import SUM, Reduction

_CANCELLED = 1e-9
"""Where unit vectors have a shorter mean than this, they point nowhere."""


def companion_settings(header: Header, asked: PoolSettings) -> PoolSettings:
    """The settings for a further variable, whose kind may need another reduction than was asked."""
    reduction = header.kind.reduction(asked.reduction, beside_others=True)
    if reduction == asked.reduction:
        return asked
    return PoolSettings(reduction.name, asked.nan_policy)


def companion_layers(header: Header, layers: Layers) -> Layers:
    """The layers for a further variable. They leave alone any axis that it lacks."""
    sizes = [axis.size for axis in header.pooled_axes]
    if tuple(sizes) == layers.input_size:
        return layers
    if layers.by_plane:
        raise FracpoolError("it lacks an axis of the planes' grids; choose another with --key")
    grids = (
        Grid(Windows.identity(1) if n == 1 else w for n, w in zip(sizes, axes_of(g), strict=True))
        for g in layers.of_plane()
    )
    return replace(layers, grids=tuple(grids))


def report_variables(image: Image, asked: PoolSettings, record: Record) -> None:
    """Say how each variable of a file with named dimensions is pooled. Raises if one cannot be."""
    if not any(axis.long_name for axis in image.header.axes):
        return
    methods = {}
    for each in (image, *image.companions):
        key = str(each.header.origin.key)
        with prefixed(f"variable {key}: "):
            methods[key] = _method(each, companion_settings(each.header, asked).reduction)
    record.details["variables"] = methods
    for method in dict.fromkeys(methods.values()):
        record.lines.append(f"{method}: {', '.join(k for k in methods if methods[k] == method)}")


def _method(image: Image, reduction: Reduction) -> str:
    if image.header.is_labels and reduction.keeps_highest:
        return "class by priority"
    if not reduction.averages:
        return reduction.noun
    mean = "circular mean" if image.header.kind.is_circular else "mean"
    return f"{mean} weighted by cell area" if image.weights else mean


def pool_strip(image: Image, pooler: Pooler, strip: Strip) -> Pooled:
    """Pool one strip. A mean is weighted by the image's cell areas, and is circular for angles."""
    x, missing = image.read(strip.source), image.missing(strip.source)
    pooled, is_circular = pooler.pool_strip(x, strip, missing), image.header.kind.is_circular
    if not (pooler.settings.reduction.averages and (image.weights or is_circular)):
        return pooled
    weights = image.weights(strip.source) if image.weights else np.ones(())
    counted = (weights > 0) & ~is_missing(x, missing)
    if pooler.settings.nan_policy == "omit":
        counted &= ~np.isnan(x)
    adder = Pooler(pooler.layers, pooler.layout, PoolSettings(SUM.name), masks=False)

    def total(values: Array | float) -> Array:
        """Each window's weighted sum."""
        terms = np.multiply(values, weights, out=np.zeros(x.shape), where=counted)
        return adder.pool_strip(terms, strip, None).values

    with np.errstate(all="ignore"):
        weight = total(1)
        if is_circular:
            angles = np.radians(x, dtype=np.float64)
            east, north = total(np.sin(angles)), total(np.cos(angles))
            means = np.degrees(np.arctan2(east, north)).round(9)
            means = np.where(total(x < 0) > 0, means, means % 360)  # In the input's own range.
            is_lost = np.hypot(east, north) < _CANCELLED * weight
        else:
            means, is_lost = total(x) / weight, np.zeros((), bool)
        values = (means if x.dtype.kind == "f" else np.rint(means)).astype(pooled.values.dtype)
    if (nodata := held_value(image.header.nodata, values.dtype)) is not None:
        move_off(values, nodata, values > means)
    values = np.where(is_lost, fill_value(image.header.nodata, values.dtype), values)
    # Where no value has an area, the plain mean stands.
    return pooled._replace(values=np.where(weight > 0, values, pooled.values))
