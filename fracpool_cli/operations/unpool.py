"""Put an image's values back where its mask says that they came from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size
from fracpool_cli.engine.fractional.unpooling import unpool_array, unpool_missing
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import PRINTED, Header, Image
from fracpool_cli.settings.grids import Sizes


class Unpooled(NamedTuple):
    values: Array
    empty: Array | None
    """What got no value, if the image can have missing values."""


def unpool_image(image: Image, mask: Array, size: Sizes, add: bool) -> Unpooled:
    """With `add`, values that share a position are added up. Otherwise the last one stays."""
    header, missing = image.header, image.missing()
    size = header.in_file_order(size)
    if missing is None:
        return Unpooled(unpool_array(image.whole(), mask, size, header.layout, add), None)
    return Unpooled(*unpool_missing(image.whole(), mask, size, header.layout, add, missing))


def unpooled_header(pooled: Header, mask: Array, shape: tuple[int, ...]) -> Header:
    """The header of the input that was pooled, with its own position and scale."""
    size = pooled_size(shape, pooled.layout)
    has_scale = any(axis.spacing and axis.unit != PRINTED for axis in pooled.pooled_axes)
    is_placed = has_scale or (pooled.metadata is not None and pooled.metadata.is_placed)
    says_where = any(axis.sampling for axis in pooled.pooled_axes)
    if is_placed and not says_where and _windows_overlap(mask, size, pooled.layout):
        raise FracpoolError(
            "its windows overlapped, or -s is not the size that was pooled, and the file does not "
            "say where they lay in the input; pool the input again, or unpool a .npy result"
        )
    header = pooled.unpooled(size)._replace(masked=False)
    if header.colour is None:
        return header
    return header._replace(colour=header.colour._replace(expanded_from=None))


def _windows_overlap(mask: Array, size: tuple[int, ...], layout: str) -> bool:
    """True if, along some axis, a window won at or beyond a winner of the next one."""
    places = np.unravel_index(np.maximum(mask, 0), size)
    for axis, place in zip(pooled_axes(layout), places, strict=True):
        others = tuple(each for each in range(mask.ndim) if each != axis)
        lowest = place.min(others, where=mask >= 0, initial=max(size))
        highest = place.max(others, where=mask >= 0, initial=-1)
        if (highest[:-1] >= lowest[1:]).any():
            return True
    return False
