"""Between a variable's stored numbers and its values, as netCDF4 reads them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.engine.arrays.missing import Missing, held_value, is_missing
from fracpool_cli.files.codecs.netcdf import structure
from fracpool_cli.files.codecs.netcdf.library import DEFAULT_FILLS
from fracpool_cli.files.codecs.shared.scaling import Scaling
from fracpool_cli.image import Image

PACKING = ("scale_factor", "add_offset")
OF_STORED_NUMBERS = (
    *PACKING,
    *("_FillValue", "missing_value", "valid_range", "valid_min", "valid_max", "_Unsigned"),
)
"""The attributes that hold only while a variable is stored in the same way."""


class Storage(NamedTuple):
    """How to store a pooled variable."""

    dtype: DType
    """As the file declares it."""
    attributes: Mapping[str, Any]
    scaling: Scaling | None
    """For packed values."""
    fill: float | None
    """What stands for a missing value."""

    def stored(self, values: Array, nodata: float | None) -> Array:
        absent = is_missing(values, Missing(nodata))
        if values.dtype.kind == "f":
            absent |= np.isnan(values)
        if self.scaling:
            values = self.scaling.to_stored(np.where(absent, np.nan, values))
        if self.fill is not None:
            values = np.where(absent, values.dtype.type(self.fill), values)
        if values.dtype.kind == "f" and self.dtype.kind != "f":
            values = np.rint(values)
        return values.astype(self.dtype)


def value_dtype(variable: Any) -> DType:
    """That of the values which netCDF4 gives, unpacked."""
    return native(variable[(slice(0, 0),) * variable.ndim].dtype)


def nodata_of(variable: Any, dtype: DType) -> float | None:
    """The one value that takes the place of all that netCDF4 masks."""
    return math.nan if dtype.kind == "f" else _fill(variable)


def storage_for(variable: Any, result: Image, keeps_packing: bool) -> Storage:
    """The input variable's own, or else plain numbers of the result's dtype."""
    header, told = result.header, structure.attributes(variable)
    declared, number = native(variable.dtype), _number_dtype(variable)
    scaling = None
    if any(name in told for name in PACKING):
        scale, offset = float(told.get("scale_factor", 1)), float(told.get("add_offset", 0))
        if (scale, offset) != (1, 0):
            scaling = Scaling(number, np.dtype(np.float64), scale, offset)
    fill = _fill(variable)
    has_missing = any(_has_missing(result.read(box), header.nodata) for box in result.strips())
    can_mark = fill is not None or not has_missing
    if not (keeps_packing and can_mark and header.dtype == value_dtype(variable)):
        plain = {name: value for name, value in told.items() if name not in OF_STORED_NUMBERS}
        fill = math.nan if header.dtype.kind == "f" else header.nodata
        if fill is not None:
            plain["_FillValue"] = header.dtype.type(fill)
        return Storage(header.dtype, plain, None, fill)
    if has_missing and not told.keys() & {"_FillValue", "missing_value"}:
        # Not every reader knows the default fill value, or looks at the valid range.
        told["_FillValue"] = np.array(fill, number).view(declared)[()]
    if scaling and fill is not None and number.kind != "f":
        scaling = scaling._replace(blank=int(fill))
    return Storage(declared, told, scaling, fill)


def _has_missing(values: Array, nodata: float | None) -> bool:
    has_nan = values.dtype.kind == "f" and np.isnan(values).any()
    return bool(has_nan or is_missing(values, Missing(nodata)).any())


def _number_dtype(variable: Any) -> DType:
    """netCDF-3 has no unsigned types, so an attribute says when the bits are meant so."""
    dtype = native(variable.dtype)
    is_unsigned = dtype.kind == "i" and structure.text(variable, "_Unsigned") in ("true", "True")
    return np.dtype(f"u{dtype.itemsize}") if is_unsigned else dtype


def _fill(variable: Any) -> float | None:
    """A stored number that netCDF4 masks. None if it masks none."""
    declared, number = native(variable.dtype), _number_dtype(variable)

    def told(name: str) -> list[float]:
        """netCDF4 passes over an attribute that the variable's type cannot hold."""
        given = np.ravel(variable.getncattr(name)) if name in variable.ncattrs() else np.empty(0)
        if given.dtype.kind not in "iuf" or any(
            held_value(n, declared) is None for n in given.tolist()
        ):
            return []
        return list(given.astype(declared).view(number).tolist())

    if stated := told("_FillValue") + told("missing_value"):
        return stated[0]
    if number == declared and (number.itemsize > 1 or variable.get_fill_value() is not None):
        default: float = DEFAULT_FILLS[number.str[1:]]
        return default
    limits, both = np.iinfo(number), told("valid_range")
    if any(high < limits.max for high in both[1:] or told("valid_max")):
        return limits.max
    return limits.min if any(low > limits.min for low in both[:1] or told("valid_min")) else None
