"""Arrays and images from whatever a caller has, and results back in the caller's kind of array."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, check_dtype
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.reading import with_labels, with_nodata
from fracpool_cli.image import Header, Image, Origin, axes_from
from fracpool_cli.settings.files import NO_NODATA
from fracpool_cli.settings.validation import check_layout

Nodata = float | str | None
_ORIGIN = Origin("array")


def is_tensor(given: Any) -> bool:
    """Whether this is a PyTorch or a Paddle tensor. Neither framework is imported to tell."""
    return hasattr(given, "detach") and hasattr(given, "numpy")


def is_dask_array(given: Any) -> bool:
    """Whether this is a Dask array. Dask is not imported to tell."""
    return hasattr(given, "__dask_graph__") and hasattr(given, "numblocks")


def _from_tensor(tensor: Any) -> Array:
    """Convert a tensor on any device to an array of the same dtype, bfloat16 included."""
    is_sparse = getattr(tensor, "is_sparse", False)  # Paddle's is a method.
    if is_sparse() if callable(is_sparse) else is_sparse:
        raise TypeError("it is a sparse tensor; convert it with to_dense()")
    tensor = tensor.detach().cpu()
    if not str(tensor.dtype).endswith(("bfloat16", "BFLOAT16", "BF16")):
        if "float8" in str(tensor.dtype).lower():  # Paddle would hand over its bits as integers.
            raise TypeError(f"{tensor.dtype} cannot be pooled; convert it to a wider float")
        return np.asarray(tensor.numpy())
    import ml_dtypes

    # PyTorch will not give NumPy a bfloat16, and Paddle gives its bits as uint16.
    wide = np.asarray(tensor.astype("float32") if hasattr(tensor, "astype") else tensor.float())
    bits = np.asarray(wide.view(np.uint32) >> 16).astype(np.uint16)
    return np.asarray(bits.view(ml_dtypes.bfloat16))


def split_masked(name: str, given: Any) -> tuple[Array, Array | None]:
    """Convert an argument to an array, and a bool array of its masked elements or else None."""
    try:
        values = _as_array(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise FracpoolError(f"{name} cannot be made into an array: {error}") from error
    check_dtype(values.dtype)
    if type(values) is np.ndarray:
        return values, None
    return np.asarray(np.ma.getdata(values)), np.ma.getmaskarray(values)


def plain_array(name: str, given: Any, masked_as: int | None = None) -> Array:
    """Convert an argument to an array. Masked elements become `masked_as`, or are refused."""
    values, where = split_masked(name, given)
    if where is None or not where.any():
        return values
    if masked_as is None:
        raise FracpoolError(f"{name} has masked elements, which mean nothing there; fill them")
    values = values.astype(np.int64 if masked_as < 0 and values.dtype.kind == "u" else values.dtype)
    values[where] = masked_as
    return values


def _as_array(given: Any) -> Array:
    """Convert anything to an array, which is a masked one if any part of it has a mask."""
    if type(given) is np.ndarray or isinstance(given, np.ma.MaskedArray):
        return given
    if is_tensor(given):
        return _from_tensor(given)
    if is_dask_array(given):
        return _as_array(given.compute())
    if not _has_tensors_or_masks(given):
        return _keep_mask(np.asanyarray(given))
    parts = [_as_array(part) for part in given]
    masked = any(isinstance(part, np.ma.MaskedArray) for part in parts)
    stacked: Array = np.ma.stack(parts) if masked else np.stack(parts)
    return stacked


def _keep_mask(array: Array) -> Array:
    """Convert a subclass to a plain array, or to NumPy's masked one if it has a mask."""
    if isinstance(array, np.ma.MaskedArray):
        return array
    if hasattr(array, "unmasked") and hasattr(array, "mask"):  # astropy's
        return np.ma.MaskedArray(np.asarray(array.unmasked), array.mask)
    return np.asarray(array)


def _has_tensors_or_masks(given: Any) -> bool:
    """Whether a nested list may hold tensors or masked arrays, which `np.asarray` misreads."""
    if not isinstance(given, list | tuple) or set(map(type, given)) <= {int, float, bool}:
        return False
    return any(
        _may_have_mask(part) or is_tensor(part) or _has_tensors_or_masks(part) for part in given
    )


def _may_have_mask(part: Any) -> bool:
    """Whether this is array-like, but no plain NumPy array or scalar."""
    is_plain = type(part) is np.ndarray or isinstance(part, np.generic)
    return hasattr(part, "__array__") and not is_plain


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
