"""Between a variable's stored numbers and its values.

Only netCDF4 says what is missing. To learn how it takes a number, we let it read that number.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.tiles import Box, blocks_of
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.netcdf.opening import DEFAULT_FILLS, open_dataset
from fracpool_cli.files.codecs.netcdf.structure import attributes, key_of, text
from fracpool_cli.files.codecs.shared.scaling import Scaling
from fracpool_cli.image import Image
from fracpool_cli.image.kinds import Kind, cf_kind
from fracpool_cli.settings import memory

_PACKING, _FILLS = ("scale_factor", "add_offset"), ("_FillValue", "missing_value")
_OF_STORED_NUMBERS = (*_PACKING, *_FILLS, "valid_range", "valid_min", "valid_max", "_Unsigned")
_TIME_UNITS = re.compile(r"(?:days|hours|minutes|\w*seconds)\b")
_NOT_A_TIME = -(2**63)


def scaling_of(variable: Any) -> Scaling:
    """How a variable is packed. Its stored dtype is unsigned if an attribute says so."""
    given = [getattr(variable, "scale_factor", 1), getattr(variable, "add_offset", 0)]
    for name, value in zip(_PACKING, given, strict=True):
        if not isinstance(value, int | np.number):
            raise FracpoolError(
                f"the {name} of its variable {key_of(variable)} is not one number; mend that"
            )
    stored = native(variable.dtype)
    if stored.kind == "i" and text(variable, "_Unsigned") in ("true", "True"):
        stored = np.dtype(f"u{stored.itemsize}")
    return Scaling(stored, np.dtype(np.float64), float(given[0]), float(given[1]))


def value_type(variable: Any) -> tuple[DType, float | None]:
    """The dtype of a variable's values, and the value that stands for all that netCDF4 masks."""
    scaling = scaling_of(variable)
    dtype = native(variable[(slice(0, 0),) * variable.ndim].dtype)
    if dtype.kind == "f" or dtype != scaling.stored or not scaling.is_plain:
        return dtype if dtype.kind == "f" else scaling.dtype, math.nan
    fill = _fill(variable)
    return dtype, None if fill is None else fill.view(dtype).item()


def masked_values(variable: Any, box: Any = ...) -> Any:
    """What netCDF4 reads in a box. NaT is masked too, which xarray stores as a plain number."""
    read = variable[box]
    is_time = variable.dtype == np.int64 and _TIME_UNITS.match(text(variable, "units"))
    return np.ma.masked_equal(read, _NOT_A_TIME) if is_time else read


def float_values(variable: Any) -> Array:
    """All of a coordinate's values, with NaN for the missing ones."""
    dtype = scaling_of(variable).dtype  # It refuses a packing that netCDF4 would trip over.
    return np.asarray(np.ma.filled(masked_values(variable).astype(dtype), np.nan))


def kind_of(variable: Any) -> Kind:
    """What a variable's own attributes say that its values are."""
    flags = _numbers(variable, "flag_values")
    are_missing = bool(flags.size and is_masked(variable, flags).all())
    return cf_kind(attributes(variable), flags_are_missing=are_missing)


def plain_attributes(variable: Any) -> dict[str, Any]:
    """A variable's attributes, without those that hold only for its own stored numbers."""
    found = {k: v for k, v in attributes(variable).items() if k not in _OF_STORED_NUMBERS}
    if text(variable, "dtype") == "bool":  # By this, xarray would read any number as True.
        del found["dtype"]
    return found


def create_variable(
    group: Any, name: str, dtype: Any, dimensions: Any, attrs: Mapping[str, Any], **options: Any
) -> Any:
    """Create a variable with the attributes `attrs`. It takes stored numbers."""
    attrs = dict(attrs)
    fill = attrs.pop("_FillValue", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        # netCDF4 reads past a fill value that the dtype cannot hold, but would write it cast.
        is_held = isinstance(fill, np.number) and (np.array(fill).astype(dtype) == fill)
        fill = fill if is_held or (dtype.kind == "f" and fill != fill) else None
    variable = group.createVariable(name, dtype, dimensions, fill_value=fill, **options)
    variable.set_auto_maskandscale(False)
    variable.set_auto_chartostring(False)
    variable.setncatts(attrs)
    return variable


def _read_back(stored: Array, attrs: Mapping[str, Any]) -> Any:
    """The flat masked array that netCDF4 reads from these numbers under these attributes."""
    with open_dataset(os.urandom(8).hex(), "w", diskless=True) as dataset:
        dataset.createDimension("n", stored.size)
        variable = create_variable(dataset, "v", stored.dtype, "n", attrs)
        variable[:] = stored.ravel()
        variable.set_auto_maskandscale(True)
        return variable[:]


def is_masked(variable: Any, stored: Array) -> Array:
    """Which of these numbers netCDF4 would mask in a variable."""
    stored = stored.astype(native(variable.dtype))
    return np.ma.getmaskarray(_read_back(stored, attributes(variable)))


def _numbers(variable: Any, *names: str) -> Array:
    """The numbers in these attributes, cast to the variable's dtype."""
    dtype = native(variable.dtype)
    given = [np.ravel(getattr(variable, name, ())) for name in names]
    numeric = [each.astype(dtype) for each in given if each.dtype.kind in "iuf"]
    return np.concatenate([np.empty(0, dtype), *numeric])


def _fill(variable: Any) -> Any:
    """A stored number that netCDF4 masks, if there is any. A stated one comes first."""
    dtype, number = native(variable.dtype), scaling_of(variable).stored
    limits = np.finfo(number) if number.kind == "f" else np.iinfo(number)
    default = np.array([DEFAULT_FILLS[dtype.str[1:]]], dtype)
    ends = np.array([limits.max, limits.min], number).view(dtype)
    candidates = np.concatenate([_numbers(variable, *_FILLS), default, ends])
    masked = candidates[is_masked(variable, candidates)]
    return masked[0] if masked.size else None


class Storage(NamedTuple):
    """How to store a pooled variable."""

    dtype: DType
    """As the file declares it."""
    attributes: Mapping[str, Any]
    scaling: Scaling
    fill: Any
    """The stored number for a missing value, if there is one."""

    def stored(self, values: Array, absent: Array) -> Array:
        scaling = self.scaling
        if self.fill is not None and scaling.stored.kind != "f":
            scaling = scaling._replace(blank=self.fill.view(scaling.stored).item())
        numbers = scaling.to_stored(values)
        if numbers.dtype.kind == "f" and self.dtype.kind != "f":
            numbers = np.rint(numbers)
        numbers = numbers.astype(scaling.stored).view(self.dtype)
        return numbers if self.fill is None else np.where(absent, self.fill, numbers)

    def holds(self, values: Array, absent: Array, step: float) -> bool:
        """True if netCDF4 would read these values back, to within `step`."""
        read = _read_back(self.stored(values, absent), self.attributes).reshape(values.shape)
        is_near = np.isclose(read.data, values, 1e-6, step)
        return np.array_equal(np.ma.getmaskarray(read), absent) and bool((is_near | absent).all())


def pieces(result: Image) -> Iterator[tuple[Box, Array, Array]]:
    """Small boxes that cover a result, each with its values and which of them are missing."""
    for box in small_boxes(result.header.shape):
        values = result.read(box)
        yield box, values, is_missing(values, Missing(result.header.nodata, np.isnan(values)))


def small_boxes(shape: Sequence[int]) -> list[Box]:
    """Boxes that cover a shape. They leave room for the copies that packing and checking make."""
    return blocks_of(shape, memory.strip_results())


def storage_for(variable: Any, result: Image) -> Storage:
    """The input variable's own storage if that holds the result, and else plain numbers."""
    header, dtype, scaling = result.header, native(variable.dtype), scaling_of(variable)
    if not (header.reduction and header.reduction.adds_up):
        attrs, fill = attributes(variable), _fill(variable)
        is_unstated = not (fill is None or np.isnan(fill) or fill in _numbers(variable, *_FILLS))
        if is_unstated and any(absent.any() for _, _, absent in pieces(result)):
            attrs["_FillValue"] = fill  # Not every reader knows the default or the valid range.
        own = Storage(dtype, attrs, scaling, fill)
        is_rounded = header.reduction and header.reduction.averages and dtype.kind != "f"
        step = abs(scaling.slope) if is_rounded else 0
        is_raw = not header.nan_is_missing  # `--nodata none` pools fill values as they are.
        if is_raw or all(own.holds(x, absent, step) for _, x, absent in pieces(result)):
            return own
    attrs = plain_attributes(variable)
    if header.dtype != scaling.stored:
        dtype = header.dtype
    elif dtype != header.dtype:
        attrs["_Unsigned"] = "true"  # netCDF-3 has no unsigned types.
    if (nodata := math.nan if dtype.kind == "f" else header.nodata) is not None:
        attrs["_FillValue"] = header.dtype.type(nodata).view(dtype)
    return Storage(dtype, attrs, Scaling(header.dtype, header.dtype), attrs.get("_FillValue"))
