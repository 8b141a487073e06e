"""Read someone's result and mask for `check`, in the terms of our own input."""

from __future__ import annotations

import os
from contextlib import ExitStack

import numpy as np

from fracpool_cli.checking.differences import ValuesAndMask, their_result
from fracpool_cli.engine.arrays.dtypes import BFLOAT16, Array, DType, dtype_name
from fracpool_cli.engine.arrays.missing import fill_value
from fracpool_cli.engine.fractional.reductions import result_nodata
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.formats import format_of
from fracpool_cli.image import Header, Image
from fracpool_cli.operations.operation import InputFile, single_array
from fracpool_cli.settings.files import ReadSettings, suffix_of
from fracpool_cli.settings.reductions import Reduction

_RAW_SUFFIXES = (".bin", ".raw", ".dat")
_BYTES = "bare bytes"
"""As a format: that of a raw file whose shape and dtype nobody gave."""


def open_theirs(
    source: InputFile, role: str, given: str | Image, reading: ReadSettings, stack: ExitStack
) -> Image:
    """Open their result or their mask. From Python, it may be an image already."""
    if isinstance(given, Image):
        return given
    is_raw = suffix_of(given) in _RAW_SUFFIXES and os.path.isfile(given) and not format_name(given)
    if not is_raw or reading.shape is not None:
        return single_array(source.open_other(given, role, reading, stack))
    size = max(1, os.path.getsize(given))
    reading = ReadSettings(shape=(size,), dtype="uint8", max_pixels=reading.max_pixels)
    data = source.open_other(given, role, reading, stack)
    origin = data.header.origin._replace(format=_BYTES, key=f"{role} {given}")
    return Image(data.header._replace(origin=origin), data.read)


def read_theirs(
    result: Image, mask: Image | None, ours: Header, reduction: Reduction | None
) -> ValuesAndMask:
    """Their values and mask. Weldon pooling has no `reduction`.

    Bare bytes have our input's dtype, or as a mask whatever width their number allows.
    """
    if result.header.origin.format == _BYTES:
        values = _from_bytes(result, ours.dtype)
    else:
        values = _in_our_terms(result, ours, reduction)
    if mask is not None and mask.header.origin.format == _BYTES:
        width = mask.header.shape[0] // values.size
        dtype = np.dtype(f"<i{width if width in (1, 2, 8) else 4}")
        return their_result(values, _from_bytes(mask, dtype))
    return their_result(values, None if mask is None else mask.whole())


def format_name(path: str | Image) -> str | None:
    """The format of a regular file that says what it is."""
    try:
        return format_of(path).name if isinstance(path, str) and os.path.isfile(path) else None
    except (FracpoolError, OSError):
        return None


def _from_bytes(image: Image, dtype: DType) -> Array:
    """A file of bare bytes as a flat array of `dtype`."""
    data = image.whole()
    if data.size % dtype.itemsize:
        raise FracpoolError(
            f"{image.header.origin.key} has {data.size:,} bytes, which is no whole number of "
            f"{dtype_name(dtype)}"
        )
    return data.view(dtype)


def _in_our_terms(theirs: Image, ours: Header, reduction: Reduction | None) -> Array:
    """Their values with our input's order of axes, and with our filling where they have none."""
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
    """Move their axes into our order, as for a picture, whose channels always come last."""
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
