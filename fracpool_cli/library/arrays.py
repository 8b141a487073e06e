"""An array argument as an image of one strip, and a result back in the caller's kind of array."""

from __future__ import annotations

from typing import Any

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.meaning import with_labels, with_nodata
from fracpool_cli.image import Header, Image, Origin, axes_from
from fracpool_cli.library.tensors import split_masked
from fracpool_cli.settings.validation import check_layout

_ORIGIN = Origin("array")


def image_of(
    values: Array,
    masked: Array | None,
    layout: str,
    nodata: float | str | None = None,
    is_labels: bool = False,
) -> Image:
    """`values` and `masked` are what `split_masked` gives."""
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
    name: str, x: Any, layout: str, nodata: float | str | None = None, is_labels: bool = False
) -> Image:
    return image_of(*split_masked(name, x), layout, nodata, is_labels)


def like_input(values: Array, empty: Array | None, x: Any) -> Array:
    """A masked array if there is an `empty`, with the fill value of `x` if that was chosen."""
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
