"""An array argument as an image of one strip, and a result back in the caller's kind of array."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.files.meaning import with_labels, with_nodata
from fracpool_cli.image import Header, Image, Origin, axes_from
from fracpool_cli.library.tensors import is_dask_array, split_masked
from fracpool_cli.settings.files import NO_NODATA
from fracpool_cli.settings.validation import check_layout

Nodata = float | str | None
_ORIGIN = Origin("array")


def image_of(
    values: Array,
    masked: Array | None,
    layout: str,
    nodata: Nodata = None,
    is_labels: bool = False,
) -> Image:
    """An image of these values, of which the `masked` ones are missing."""
    check_layout(layout)
    header = Header(
        axes_from(values.shape, layout),
        values.dtype,
        _ORIGIN,
        masked=masked is not None,
        masked_by_channel=masked is not None,
    )
    invalid = None if masked is None else masked.__getitem__
    image = with_labels(Image(header, values.__getitem__, invalid=invalid), is_labels)
    return image if nodata is None else with_nodata(image, nodata)


def array_image(
    name: str, x: Any, layout: str, nodata: Nodata = None, is_labels: bool = False
) -> Image:
    """Any array argument as an image. `name` is the argument's, for errors."""
    x, nodata = from_xarray(x, nodata)
    return image_of(*split_masked(name, x), layout, nodata, is_labels)


def is_lazy(x: Any) -> bool:
    """True for a Dask array, and for a `DataArray` that holds one."""
    return is_dask_array(x.data if _is_xarray(x) else x)


def from_xarray(x: Any, nodata: Nodata) -> tuple[Any, Nodata]:
    """Unwrap a `DataArray`, and give its NaN and its fill values all one `nodata`.

    Any other argument comes back as it is.
    """
    if not _is_xarray(x):
        return x, nodata
    stated = (
        n for name in ("_FillValue", "missing_value") for n in np.ravel(x.attrs.get(name, ()))
    )
    marks = [math.nan, *(n.item() for n in stated if isinstance(n, np.number))]
    marks = [mark for mark in marks if held_value(mark, x.dtype) is not None]
    values = x.data
    if nodata == NO_NODATA or not marks:
        return values, nodata
    chosen = marks[0] if nodata is None else float(nodata) if isinstance(nodata, str) else nodata
    if (held := held_value(chosen, x.dtype)) is not None:
        for mark in marks[1:] if nodata is None else marks:
            values = np.where(np.isnan(values) if mark != mark else values == mark, held[0], values)
    return values, chosen


def _is_xarray(x: Any) -> bool:
    return hasattr(x, "variable") and hasattr(x, "attrs") and hasattr(x, "dims")


def like_input(values: Array, empty: Array | None, x: Any) -> Array:
    """Mask the `empty` results, if any can be. A fill value that was chosen for `x` is kept."""
    if empty is None:
        return values
    fill_value = None
    if isinstance(x, np.ma.MaskedArray) and values.dtype == x.dtype:
        with np.errstate(over="ignore"):  # NumPy's default does not fit float16.
            default = np.ma.MaskedArray(np.empty(0, x.dtype)).fill_value
            # For bfloat16 it is no number, so only the bytes can be compared.
            is_default = np.asarray(x.fill_value).tobytes() == np.asarray(default).tobytes()
            fill_value = None if is_default else x.fill_value
    return np.ma.MaskedArray(values, empty, fill_value=fill_value)
