"""Loosely typed arguments to the exact types that settings hold."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.errors import FracpoolError
from fracpool_cli.library.tensors import is_tensor, split_masked
from fracpool_cli.settings.operators import LUMA
from fracpool_cli.settings.validation import check_layout

Value = TypeVar("Value")
Size: TypeAlias = int | Sequence[int | None] | None
Kernel: TypeAlias = int | Sequence[int] | None
Ratio: TypeAlias = float | Sequence[float] | str | None
Reals: TypeAlias = "float | Sequence[float] | Array | None"
# The built-in types come first, as asking an abstract class is slow.
_WHOLE, _REAL = (int, numbers.Integral), (float, numbers.Real)


class Input(NamedTuple):
    """An array, what is missing in it, and how to hand a result back in kind."""

    data: Array
    missing: Missing | None
    fill_value: Any = None

    @property
    def masked(self) -> bool:
        return self.missing is not None and self.missing.where is not None

    def in_kind(self, values: Array, empty: Array | None) -> Array:
        if not self.masked:
            return values
        fill_value = self.fill_value if values.dtype == self.data.dtype else None
        return np.ma.MaskedArray(values, False if empty is None else empty, fill_value=fill_value)


def taken(name: str, given: Any, nodata: Any = None) -> Input:
    data, where = split_masked(name, given)
    if nodata is None and where is None:
        return Input(data, None)
    fill_value = given.fill_value if where is not None and hasattr(given, "fill_value") else None
    return Input(data, Missing(optional(_exactly, "nodata", nodata), where), fill_value)


def _exactly(name: str, given: Any) -> int | float:
    if isinstance(given, numbers.Integral | np.bool_):
        return int(given)
    return float(given) if isinstance(given, np.floating) else real(name, given)


def array(name: str, given: Any, masked_as: int | None = None) -> Array:
    """An array in which nothing may be masked, unless `masked_as` says what that stands for."""
    values, where = split_masked(name, given)
    if where is None or not where.any():
        return values
    if masked_as is None:
        raise FracpoolError(f"{name} has masked elements, which mean nothing there; fill them")
    values = values.astype(np.int64 if masked_as < 0 and values.dtype.kind == "u" else values.dtype)
    values[where] = masked_as
    return values


def integer(name: str, given: Any) -> int:
    if isinstance(given, bool) or not isinstance(given, _WHOLE):
        raise FracpoolError(f"{name} must be a whole number, not {given!r}")
    return int(given)


def real(name: str, given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, _REAL):
        raise FracpoolError(f"{name} must be a number, not {given!r}")
    # A float32 0.3 stands for 0.3, not for the 0.30000001192... that it widens to.
    return float(str(given)) if isinstance(given, np.float32) else float(given)


def optional(convert: Callable[[str, Any], Value], name: str, given: Any) -> Value | None:
    return None if given is None else convert(name, given)


def several(convert: Callable[[str, Any], Value], name: str, given: Any) -> tuple[Value, ...]:
    """One value or a sequence of them, as a tuple."""
    if type(given) in (int, float):
        return (convert(name, given),)
    if is_tensor(given):
        given = as_numbers(array(name, given))
    if isinstance(given, np.ndarray):
        given = given[()] if given.ndim == 0 else list(given)
    if isinstance(given, (tuple, Sequence)) and not isinstance(given, (str, bytes)):
        return tuple([convert(name, item) for item in given])
    return (convert(name, given),)


def sizes(name: str, given: Any) -> tuple[int | None, ...]:
    return several(lambda name, item: optional(integer, name, item), name, given)


def count_or_share(name: str, given: Any) -> float:
    if isinstance(given, _WHOLE):
        return integer(name, given)
    return real(name, given) or 0


def layout(given: str) -> str:
    check_layout(given)
    return given


def channel(given: Any) -> int | str | None:
    if given is None or (isinstance(given, str) and given == LUMA):
        return given
    return integer("rank_by, unless it is 'luma',", given)


def classes(given: Any) -> str | tuple[int, ...] | None:
    if given is None or isinstance(given, str):
        return given
    return several(integer, "priority, unless it is 'rare',", given)
