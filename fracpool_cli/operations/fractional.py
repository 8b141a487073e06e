"""Fractional pooling of an image: its own defaults, then values and mask strip by strip."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from fracpool_cli.engine.arrays.dtypes import is_float, native
from fracpool_cli.engine.arrays.indices import gather
from fracpool_cli.engine.arrays.layouts import resized
from fracpool_cli.engine.arrays.scanning import refuse_nan
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import ImageStatistics, Pooled, plan_strips
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.files.spilling import Buffer, Spill
from fracpool_cli.image import Header, Image
from fracpool_cli.operations import labels
from fracpool_cli.operations.layouts import for_pooling
from fracpool_cli.operations.variables import pool_strip
from fracpool_cli.settings.files import NO_NODATA, ReadSettings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import (
    COLOUR,
    LUMA,
    PoolSettings,
    with_nan_default,
)
from fracpool_cli.settings.outputs import MASK, POOLED

if TYPE_CHECKING:
    from fracpool_cli.operations.bags import RankedBags


class PooledImage(NamedTuple):
    """An image's result on one set of layers. Large arrays are maps of files."""

    source: Image
    pooler: Pooler
    arrays: Pooled
    result: Image
    """The values, under the header that their file gets."""
    warnings: list[str]
    """Where a framework's own result would be wrong."""
    labels: PooledImage | None = None
    """In a pair, the image's labels on the same layers."""
    weldon: RankedBags | None = None
    """The Weldon pooling of the values, if that was asked for."""


def as_pool_input(
    image: Image, settings: PoolSettings, layout: str | None, like: str | None
) -> Image:
    """An opened file with the axes and the values that are pooled."""
    if (header := for_pooling(image.header, layout, like)) is not image.header:
        image = replace(image, header=header)
    if not settings.reduction.adds_up:
        return image
    return replace(image.for_sums(), companions=image.companions)


def make_pooler(
    image: Image,
    grid: Layers | GridSettings,
    settings: PoolSettings,
    read: ReadSettings,
    masks: bool = False,
) -> Pooler:
    """Fill in the image's NaN, alpha, palette and class defaults.

    A class mask is read once for this, to count its classes. With the settings of a grid that
    `check` has yet to find, the pooler has no layers.
    """
    header, colour = image.header, image.header.colour
    labels.check_kind(header, settings)
    if grid.like is None:
        settings = with_nan_default(settings, header.nan_is_missing)
    if settings.nan_policy == "raise" and is_float(header.dtype):
        list(image.map_strips(refuse_nan))
    statistics = ImageStatistics(
        alpha=None if _channels_are_plain(grid) else alpha_channel(header, read),
        premultiplied=colour is not None and colour.premultiplied,
        negative_scale=header.negative_scale,
    )
    layers = grid if isinstance(grid, Layers) else Layers((), grid.like)
    pooler = Pooler(layers, header.layout, settings, masks, statistics)
    if header.is_labels:
        return labels.with_class_rules(pooler, image, read.layout is not None)
    if _keeps_palette(header, settings, grid) and settings.rank_by is None:
        rank_by = LUMA if settings.reduction.compares_values else COLOUR
        return pooler._replace(settings=replace(settings, rank_by=rank_by))
    return pooler


def pool_image(
    image: Image, pooler: Pooler, spill: Spill | None = None, planned: Header | None = None
) -> PooledImage:
    """Pool an image strip by strip. Only with `spill` is memory bounded.

    `planned` is the result's header, if a plan has worked that out already.
    """
    header, layers, layout = image.header, pooler.layers, pooler.layout
    has_palette = image.indices is not None and _keeps_palette(header, pooler.settings, layers)
    warnings: list[str] = []
    working = pooler._replace(masks=pooler.masks or has_palette, warn=warnings.append)
    working.check(header.shape, header.dtype)
    shape, fortran = resized(header.shape, layout, layers.output_size), image.is_fortran
    values, mask, empty = (
        Buffer(shape, header, spill, kind, fortran) for kind in (POOLED, MASK, "validity")
    )
    indices = Buffer((*shape[:-1], 1), header, spill, "indices", fortran)
    whole_pixels = pooler.needs_whole_pixels or header.colour is not None
    strip_count = 0
    for strip in plan_strips(
        header.shape, image.order, layers.spans(), layout, whole_pixels, image.strip_size
    ):
        part = pool_strip(image, working, strip)
        values[strip.box] = part.values
        if pooler.masks and part.mask is not None:
            mask[strip.box] = part.mask
        if part.empty is not None:
            empty[strip.box] = part.empty
        if has_palette and image.indices and part.mask is not None:
            entries = image.indices((*strip.source[:-1], slice(0, 1)))
            indices[strip.box[:-1]] = gather(entries, part.mask[..., :1], layout, strip.cutout)
        strip_count += 1
    arrays = Pooled(
        values.array(),
        mask.array() if pooler.masks else None,
        empty.array() if image.invalid else None,
    )
    result = Image(
        planned or result_header(header, pooler),
        arrays.values.__getitem__,
        image.order if strip_count > 1 else None,
        mapped=True,
        indices=indices.array().__getitem__ if has_palette else None,
    )
    if arrays.empty is not None:
        result = result.with_validity_mask(arrays.empty)
    return PooledImage(image, pooler, arrays, result, list(dict.fromkeys(warnings)))


def result_header(header: Header, pooler: Pooler) -> Header:
    """The header of the result of pooling an image with this header."""
    result = header.pooled(pooler.layers.of_plane())
    if header.colour is not None and not _keeps_palette(header, pooler.settings, pooler.layers):
        result = result._replace(colour=header.colour._replace(expanded_from=None))
    dtype = pooler.result_dtype(header.dtype)
    if dtype != native(header.dtype):
        result = result.with_dtype(dtype)
    nodata = pooler.result_nodata(header.dtype, header.nodata)
    return result._replace(nodata=nodata, reduction=pooler.settings.reduction)


def after_layers(pooled: PooledImage, count: int) -> Pooled:
    """The same pooling through only the first few layers, for a page that steps through them."""
    layers = replace(pooled.pooler.layers, grids=pooled.pooler.layers.grids[:count])
    source = replace(pooled.source, indices=None)
    return pool_image(source, pooled.pooler._replace(layers=layers)).arrays


def alpha_channel(header: Header, read: ReadSettings) -> int | None:
    """The channel in which a 0 makes the whole pixel missing, if there is one."""
    return None if read.nodata == NO_NODATA else header.alpha


def _channels_are_plain(grid: GridSettings | Layers) -> bool:
    """True if alpha and palettes are ignored: like a framework, or with a grid for each channel."""
    by_plane = grid.by_plane if isinstance(grid, Layers) else grid.plane_u is not None
    return by_plane or grid.like is not None


def _keeps_palette(header: Header, settings: PoolSettings, grid: GridSettings | Layers) -> bool:
    """True if whole entries of a picture's palette win."""
    if header.colour is None or header.colour.expanded_from is None:
        return False
    has_pixels = header.axes[-1].role == "channel" and not _channels_are_plain(grid)
    return has_pixels and settings.reduction.has_winner
