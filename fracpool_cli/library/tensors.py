"""Arrays from whatever a caller has: lists, masked arrays, and the frameworks' tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, check_dtype
from fracpool_cli.errors import FracpoolError


def is_tensor(given: Any) -> bool:
    """True for PyTorch's and Paddle's, neither of which is ever imported here."""
    return hasattr(given, "detach") and hasattr(given, "numpy")


def is_dask_array(given: Any) -> bool:
    return hasattr(given, "__dask_graph__") and hasattr(given, "numblocks")


def from_tensor(tensor: Any) -> Array:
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
    """The values, and which are masked if `given` is a masked array or a list with one in it."""
    try:
        values = _gathered(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise FracpoolError(f"{name} cannot be made into an array: {error}") from error
    check_dtype(values.dtype)
    if type(values) is np.ndarray:
        return values, None
    return np.asarray(np.ma.getdata(values)), np.ma.getmaskarray(values)


def plain_array(name: str, given: Any, masked_as: int | None = None) -> Array:
    """An array in which nothing may be masked, unless `masked_as` says what that stands for."""
    values, where = split_masked(name, given)
    if where is None or not where.any():
        return values
    if masked_as is None:
        raise FracpoolError(f"{name} has masked elements, which mean nothing there; fill them")
    values = values.astype(np.int64 if masked_as < 0 and values.dtype.kind == "u" else values.dtype)
    values[where] = masked_as
    return values


def _gathered(given: Any) -> Array:
    if type(given) is np.ndarray:
        return given
    if isinstance(given, np.ma.MaskedArray):
        return given
    if is_tensor(given):
        return from_tensor(given)
    if is_dask_array(given):
        return _gathered(given.compute())
    if not _holds_special(given):
        return _with_its_mask(np.asanyarray(given))
    parts = [_gathered(part) for part in given]
    masked = any(isinstance(part, np.ma.MaskedArray) for part in parts)
    stacked: Array = np.ma.stack(parts) if masked else np.stack(parts)
    return stacked


def _with_its_mask(array: Array) -> Array:
    """What `__array__` gave, which may be a masked array of NumPy's or of astropy's."""
    if isinstance(array, np.ma.MaskedArray):
        return array
    if hasattr(array, "unmasked") and hasattr(array, "mask"):
        return np.ma.MaskedArray(np.asarray(array.unmasked), array.mask)
    return np.asarray(array)


def _holds_special(given: Any) -> bool:
    """Whether a nested list has anything in it that `np.asarray` would misread."""
    if not isinstance(given, list | tuple) or set(map(type, given)) <= {int, float, bool}:
        return False
    return any(_may_have_mask(part) or is_tensor(part) or _holds_special(part) for part in given)


def _may_have_mask(part: Any) -> bool:
    is_plain = type(part) is np.ndarray or isinstance(part, np.generic)
    return hasattr(part, "__array__") and not is_plain
