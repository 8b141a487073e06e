"""Write a result in a format that can hold it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, is_float
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.arrays.scanning import numeric_blocks, summarize
from fracpool_cli.engine.fractional.alpha import straightened
from fracpool_cli.files.formats import WRITTEN
from fracpool_cli.files.holding import keeps_palette
from fracpool_cli.image import Image
from fracpool_cli.image.pixels import Reader


def write_image(file: BinaryIO, extension: str, image: Image, stretch: bool) -> None:
    """Write an image in the format of this extension. With `stretch`, a picture gets 8 bits."""
    row, colour = WRITTEN[extension], image.header.colour
    if row.holds.channels and colour and colour.premultiplied and colour.alpha is not None:
        image = image if "premultiplied" in row.holds.keeps else _straight(image, colour.alpha)
    if row.holds.channels and stretch:
        image = _stretched(image)
    elif keeps_palette(row, image.header):
        image = _indexed(image) or image
    if row.name == "tiff" and image.header.metadata and image.header.metadata.needs_gdal:
        from fracpool_cli.files.codecs.geo.writing import write_raster

        write_raster(file, image)
    else:
        row.codec().write(file, row.name, image)


def _indexed(image: Image) -> Image | None:
    """The same picture as indices and a palette. None unless those give exactly its colours."""
    header, colour = image.header, image.header.colour
    if image.indices is None or colour is None or colour.expanded_from is None:
        return None
    palette = colour.expanded_from
    for box in image.strips():
        colours, entries = image.read(box), palette.take(image.indices(box)[..., 0], axis=0)
        differs: Array = (colours != entries).any(axis=-1)
        if palette.shape[1] == 4:
            differs &= (colours[..., 3] > 0) | (entries[..., 3] > 0)
        if differs.any():
            return None
    dtype = np.min_scalar_type(len(palette) - 1)

    def without_channels(read: Reader) -> Reader:
        return lambda box: read((*box, slice(None)))[..., 0]

    indices = without_channels(image.indices)
    colour = colour._replace(palette=palette, expanded_from=None, alpha=None)
    return Image(
        header._replace(axes=header.axes[:-1], dtype=dtype, colour=colour, nodata=None),
        lambda box: indices(box).astype(dtype, copy=False),
        invalid=image.invalid and without_channels(image.invalid),
    )


def _straight(image: Image, alpha: int) -> Image:
    """Undo the premultiplication by the channel `alpha`."""
    header = image.header
    values = straightened(image.whole(), len(header.axes) - 1, alpha)
    colour = header.colour and header.colour._replace(premultiplied=False)
    return replace(image, header=header._replace(colour=colour), read=values.__getitem__)


def _stretched(image: Image) -> Image:
    """Rescale the finite values to the range of uint8. NaN and what is missing become 0."""
    header, data, missing = image.header, image.whole(), image.missing()
    if header.nan_is_missing and is_float(header.dtype):
        missing = Missing(math.nan, is_missing(data, missing))
    summary = summarize(data, missing)
    low, high = float(summary.low or 0), float(summary.high or 0)
    result = np.empty(data.shape, np.uint8)
    for box, block in numeric_blocks(data):
        share = (block.astype(np.float64) / 2 - low / 2) / ((high / 2 - low / 2) or 1)
        result[box] = np.rint(np.nan_to_num(share).clip(0, 1) * 255)
    metadata = header.metadata and header.metadata.revalued()
    header = header._replace(
        dtype=result.dtype, nodata=None, masked=False, masked_by_channel=False, metadata=metadata
    )
    if not summary.missing:
        return Image(header, result.__getitem__)
    absent = is_missing(data, missing)
    result[absent] = 0
    return Image(header, result.__getitem__).with_validity_mask(absent)
