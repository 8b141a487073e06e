"""Fractional pooling of an image: its own defaults, then values and mask strip by strip."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array, is_float, native
from fracpool_cli.engine.arrays.indices import gather
from fracpool_cli.engine.arrays.layouts import resized
from fracpool_cli.engine.arrays.scanning import refuse_nan
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import ImageStatistics, Pooled, Strip, plan_strips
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

_VALIDITY, _INDICES = "validity", "indices"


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


def plan_pooler(
    header: Header,
    grid: Layers | GridSettings,
    settings: PoolSettings,
    read: ReadSettings,
    masks: bool = False,
) -> Pooler:
    """Fill in the image's NaN, alpha and palette defaults.

    With the settings of a grid that `check` has yet to find, the pooler has no layers.
    """
    labels.check_kind(header, settings)
    if grid.like is None:
        settings = with_nan_default(settings, header.nan_is_missing)
    if settings.rank_by is None and not header.is_labels and _keeps_palette(header, settings, grid):
        settings = replace(settings, rank_by=LUMA if settings.reduction.compares_values else COLOUR)
    statistics = ImageStatistics(
        alpha=None if _channels_are_plain(grid) else alpha_channel(header, read),
        premultiplied=header.colour is not None and header.colour.premultiplied,
        negative_scale=header.negative_scale,
    )
    layers = grid if isinstance(grid, Layers) else Layers((), grid.like)
    return Pooler(layers, header.layout, settings, masks, statistics)


def scan_image(image: Image, pooler: Pooler, read: ReadSettings) -> Pooler:
    """Read the image once if the pooler must first refuse its NaN, or count its classes."""
    if pooler.settings.nan_policy == "raise" and is_float(image.header.dtype):
        list(image.map_strips(refuse_nan))
    if not image.header.is_labels:
        return pooler
    return labels.with_class_rules(pooler, image, read.layout is not None)


def make_pooler(
    image: Image,
    grid: Layers | GridSettings,
    settings: PoolSettings,
    read: ReadSettings,
    masks: bool = False,
) -> Pooler:
    """Plan a pooler and scan the image, for a caller that needs no plan in between."""
    return scan_image(image, plan_pooler(image.header, grid, settings, read, masks), read)


def pool_image(
    image: Image, pooler: Pooler, spill: Spill | None = None, planned: Header | None = None
) -> PooledImage:
    """Pool an image, a large one strip by strip. Only with `spill` is memory bounded.

    `planned` is the result's header, if a plan has worked that out already.
    """
    header, layers = image.header, pooler.layers
    has_palette = image.indices is not None and _keeps_palette(header, pooler.settings, layers)
    warnings: list[str] = []
    working = pooler._replace(masks=pooler.masks or has_palette, warn=warnings.append)
    working.check(header.shape, header.dtype)

    def pool(strip: Strip) -> dict[str, Array]:
        """A strip's share of each array that is made, by its kind."""
        values, mask, empty = pool_strip(image, working, strip)
        parts = {POOLED: values}
        if pooler.masks and mask is not None:
            parts[MASK] = mask
        if image.invalid and empty is not None:
            parts[_VALIDITY] = empty
        if has_palette and image.indices and mask is not None:
            entries = image.indices((*strip.source[:-1], slice(0, 1)))
            parts[_INDICES] = gather(entries, mask[..., :1], pooler.layout, strip.cutout)
        return parts

    if image.order is None:
        made, order = pool(Strip.everything(len(header.axes), layers.spans())), None
    else:
        made, order = _in_strips(image, pooler, pool, spill)
    arrays = Pooled(made[POOLED], made.get(MASK), made.get(_VALIDITY))
    result = Image(
        planned or result_header(header, pooler),
        arrays.values.__getitem__,
        order,
        mapped=True,
        indices=made[_INDICES].__getitem__ if has_palette else None,
    )
    if arrays.empty is not None:
        result = result.with_validity_mask(arrays.empty)
    return PooledImage(image, pooler, arrays, result, list(dict.fromkeys(warnings)))


def _in_strips(
    image: Image, pooler: Pooler, pool: Callable[[Strip], dict[str, Array]], spill: Spill | None
) -> tuple[dict[str, Array], tuple[int, ...] | None]:
    """Join the arrays of all strips. Also returns the order to read them in, if there are many."""
    header, layers, layout = image.header, pooler.layers, pooler.layout
    assert image.order is not None
    shape = resized(header.shape, layout, layers.output_size)
    whole_pixels = pooler.needs_whole_pixels or header.colour is not None
    buffers: dict[str, Buffer] = {}
    count = 0
    for strip in plan_strips(
        header.shape, image.order, layers.spans(), layout, whole_pixels, image.strip_size
    ):
        for kind, part in pool(strip).items():
            if kind not in buffers:
                own_shape = (*shape[:-1], 1) if kind == _INDICES else shape
                buffers[kind] = Buffer(own_shape, header, spill, kind, image.is_fortran)
            buffers[kind][strip.box[:-1] if kind == _INDICES else strip.box] = part
        count += 1
    arrays = {kind: buffer.array() for kind, buffer in buffers.items()}
    return arrays, image.order if count > 1 else None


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
