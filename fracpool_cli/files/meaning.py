"""Apply what the user says of an input's classes, axes and missing values."""

from __future__ import annotations

import math
from dataclasses import replace

from fracpool_cli.engine.arrays.dtypes import dtype_name, is_float
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.image import Image
from fracpool_cli.image.axes import with_pooled
from fracpool_cli.image.header import CELL_AREAS, CLASSES
from fracpool_cli.settings.files import NO_NODATA


def with_labels(image: Image, given: bool) -> Image:
    """Take the values for classes if `--labels` is given. Cell areas stay what they are."""
    if not given or image.header.kind == CELL_AREAS:
        return image
    return replace(image, header=image.header._replace(kind=CLASSES))


def with_axes(image: Image, given: str) -> Image:
    """Pool the axes that `--axes` names, and keep the others."""
    if image.header.origin.asked_axes:
        return image  # Its reader knows its axes by whole names, and has chosen them.
    names = given.upper().replace(",", "")
    if len(set(names)) < len(names):
        raise UsageError(f"--axes {given} must name each axis once, by its letter, as ZYX does")
    image = image.unfolded()
    origin = image.header.origin._replace(asked_axes=names)
    header = image.header._replace(axes=with_pooled(image.header.axes, names), origin=origin)
    return replace(image, header=header)


def with_nodata(image: Image, given: float | str | None) -> Image:
    """Set the missing value to the one given, or else to the file's own.

    If the dtype cannot hold it, a given one is refused, and the file's marks nothing.
    """
    header = image.header
    if given == NO_NODATA:
        header = header._replace(
            nodata=None, masked=False, masked_by_channel=False, nan_is_missing=False
        )
        return replace(image, header=header, invalid=None)
    value = header.nodata if given is None else float(given) if isinstance(given, str) else given
    if value is None:
        return image
    if held_value(value, header.dtype) is not None:
        value = float(value) if is_float(header.dtype) else int(value)
    elif given is None or math.isnan(value):
        value = None
    else:
        raise FracpoolError(
            f"--nodata {given} cannot occur in {dtype_name(header.dtype)}; give a value that can"
        )
    origin = header.origin._replace(nodata_given=given is not None)
    return replace(image, header=header._replace(nodata=value, origin=origin))
