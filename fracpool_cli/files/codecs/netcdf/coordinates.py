"""Coordinates, their bounds, and the attributes that count in pixels, on a result's grid."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs.geo.metadata import moved_transform
from fracpool_cli.files.codecs.netcdf import structure
from fracpool_cli.image import Sampling
from fracpool_cli.image.placement import interpolated

_STALE = (
    *("actual_range", "_ChunkSizes", "spatial_resolution"),
    *("geospatial_lat_resolution", "geospatial_lon_resolution"),
)


class Resized(NamedTuple):
    """A pooled dimension."""

    size: int
    sampling: Sampling


def moved(variable: Any, pooled: Mapping[str, Resized], bounded: Any = None) -> Array:
    """A coordinate's values at a result's cells, or at their vertices if it bounds `bounded`."""
    values = np.ma.filled(variable[...].astype(np.float64), np.nan)
    meaning = variable if bounded is None else bounded
    is_longitude = structure.is_longitude(meaning)
    low, high = (0, 360) if (values > 180).any() else (-180, 180)
    is_wrapped = False
    for axis, key in enumerate(structure.dimensions(variable)):
        if key not in pooled:
            continue
        if is_longitude:
            unwrapped = _unwrapped(values, axis, has_vertices=bounded is not None)
            is_wrapped |= not np.array_equal(unwrapped, values, equal_nan=True)
            values = unwrapped
        size, sampling = pooled[key]
        if bounded is None:
            values = sampling.interpolate(values, axis, size)
        else:
            values = _moved_vertices(values, axis, size, sampling)
    if is_wrapped:
        return np.where((values < low) | (values > high), (values - low) % 360 + low, values)
    return values.clip(-90, 90) if structure.is_latitude(meaning) else values


def _unwrapped(longitudes: Array, axis: int, has_vertices: bool) -> Array:
    """Without the jumps of 360 degrees between neighbours."""
    for each in (-1, axis) if has_vertices else (axis,):
        steps = np.diff(longitudes, axis=each, prepend=longitudes.take([0], each))
        jumps = np.where(np.abs(steps) > 270, np.sign(steps), 0)
        longitudes = longitudes - 360 * np.cumsum(jumps, axis=each)
    return longitudes


def _moved_vertices(bounds: Array, axis: int, size: int, sampling: Sampling) -> Array:
    """The last axis lists a cell's vertices. Half of them lie towards the next cell on `axis`."""
    cells = np.moveaxis(bounds, axis, 0)
    if len(cells) == 1:
        return bounds.repeat(size, axis)
    vertices = range(bounds.shape[-1])
    gaps = [
        min(np.nansum(np.abs(cells[:-1, ..., own] - cells[1:, ..., other])) for other in vertices)
        for own in vertices
    ]
    towards_next = np.argsort(gaps, kind="stable")[: len(vertices) // 2]
    centres, reach = sampling.first + sampling.step * np.arange(size), (sampling.step - 1) / 2
    new = [
        interpolated(bounds[..., own], axis, centres + (reach if own in towards_next else -reach))
        for own in vertices
    ]
    return np.stack(new, axis=-1)


def moved_attributes(
    attributes: Mapping[str, Any], samplings: Mapping[str, Sampling]
) -> dict[str, Any]:
    """With GDAL's and rioxarray's transforms rescaled, and without what cannot be."""
    found = {name: value for name, value in attributes.items() if name not in _STALE}
    down, across = (samplings.get(name, Sampling()) for name in "YX")
    with suppress(KeyError, ValueError):
        c, a, b, f, d, e = map(float, str(found["GeoTransform"]).split())
        a, b, c, d, e, f = moved_transform((a, b, c, d, e, f), down, across)
        found["GeoTransform"] = " ".join(map(repr, (c, a, b, f, d, e)))
    if np.shape(transform := found.get("transform", ())) in ((6,), (9,)):
        found["transform"] = [
            *moved_transform(transform[:6].tolist(), down, across),
            *transform[6:],
        ]
    if np.shape(sizes := found.get("res", ())) == (2,):
        found["res"] = [across.scaled(float(sizes[0])), down.scaled(float(sizes[1]))]
    return found
