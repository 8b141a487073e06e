"""Fractional pooling of an image: values and mask in one pass, strip by strip."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array, native
from fracpool_cli.engine.arrays.indices import gather
from fracpool_cli.engine.arrays.layouts import resized
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import Pooled
from fracpool_cli.engine.fractional.strips import plan_strips
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.image import Header, Image
from fracpool_cli.operations.buffers import Buffer, Spill
from fracpool_cli.operations.ink import Ink
from fracpool_cli.operations.rules import Rules, keeps_palette
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.outputs import MASK, POOLED


class PooledImage(NamedTuple):
    """An image's result on one set of layers. Large arrays are maps of files."""

    source: Image
    layers: Layers
    rules: Rules
    arrays: Pooled
    indices: Array | None
    """The winners' entries, if they are those of a palette."""
    was_streamed: bool
    warnings: list[str]
    """Where a framework's own result would be wrong."""
    notes: list[str]

    def as_image(self, header: Header) -> Image:
        """The result, under the header that `result_header` gives."""
        values, _, empty = self.arrays
        image = Image(
            header,
            values.__getitem__,
            self.source.order if self.was_streamed else None,
            mapped=True,
            indices=None if self.indices is None else self.indices.__getitem__,
        )
        return image if empty is None else image.with_validity_mask(empty)


def pool_image(
    image: Image, layers: Layers, rules: Rules, masks: bool, spill: Spill | None = None
) -> PooledImage:
    """Pool `image` by `rules`, which `rules_for` gives. Only with `spill` is memory bounded."""
    header, (layout, settings, statistics) = image.header, rules
    has_palette = image.indices is not None and keeps_palette(header, settings, layers)
    warnings: list[str] = []
    pooler = Pooler(layers, layout, settings, masks or has_palette, statistics, warnings.append)
    pooler.check(header.shape, header.dtype)
    shape = resized(header.shape, layout, layers.output_size)
    fortran = is_fortran(image)
    values, mask, empty = (
        Buffer(shape, header, spill, kind, fortran) for kind in (POOLED, MASK, "validity")
    )
    indices = Buffer((*shape[:-1], 1), header, spill, "indices", fortran)
    ink = Ink.of(header) if settings.reduction.keeps_highest else None
    whole_pixels = pooler.needs_whole_pixels or header.colour is not None
    strip_count = 0
    for strip in plan_strips(
        header.shape, image.order, layers.spans(), layout, whole_pixels, image.strip_size
    ):
        block = image.read(strip.source)
        part = pooler.pool_strip(block, strip, image.missing(strip.source))
        values[strip.box] = part.values
        if masks and part.mask is not None:
            mask[strip.box] = part.mask
        if part.empty is not None:
            empty[strip.box] = part.empty
        if has_palette and image.indices and part.mask is not None:
            entries = image.indices((*strip.source[:-1], slice(0, 1)))
            indices[strip.box[:-1]] = gather(entries, part.mask[..., :1], layout, strip.cutout)
        if ink is not None:
            ink.add(block, part.values)
        strip_count += 1
    arrays = Pooled(
        values.array(), mask.array() if masks else None, empty.array() if image.invalid else None
    )
    return PooledImage(
        image,
        layers,
        rules,
        arrays,
        indices.array() if has_palette else None,
        strip_count > 1,
        list(dict.fromkeys(warnings)),
        ink.notes if ink else [],
    )


def result_header(header: Header, layers: Layers, settings: PoolSettings) -> Header:
    """The header of the result. Raises if an input with this header cannot be pooled."""
    pooler = Pooler(layers, header.layout, settings, masks=False)
    pooler.check(header.shape, header.dtype)
    result = header.pooled(layers.of_plane())
    if header.colour is not None and not keeps_palette(header, settings, layers):
        result = result._replace(colour=header.colour._replace(expanded_from=None))
    dtype = pooler.result_dtype(header.dtype)
    if dtype != native(header.dtype):
        result = result.with_dtype(dtype)
    return result._replace(nodata=pooler.result_nodata(header.dtype, header.nodata))


def after_layers(pooled: PooledImage, count: int) -> Pooled:
    """The same pooling through only the first few layers, for a page that steps through them."""
    layers = replace(pooled.layers, grids=pooled.layers.grids[:count])
    source = replace(pooled.source, indices=None)
    return pool_image(source, layers, pooled.rules, pooled.arrays.mask is not None).arrays


def is_fortran(image: Image) -> bool:
    """True if the file runs through its first axis fastest, as its results then do."""
    axes = len(image.header.axes)
    return axes > 1 and image.order == tuple(reversed(range(axes)))
