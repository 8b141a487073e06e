"""Loosely typed arguments to the exact types that settings hold."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, check_dtype
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.checks import check_layout
from fracpool_cli.settings.operators import LUMA

Value = TypeVar("Value")
Size: TypeAlias = int | Sequence[int | None] | None
Kernel: TypeAlias = int | Sequence[int] | None
Reals: TypeAlias = "float | Sequence[float] | Array | None"


def array(name: str, given: Any) -> Array:
    if isinstance(given, np.ma.MaskedArray):
        raise FracpoolError(
            f"{name} is a masked array, whose mask would be lost; "
            "pass its .filled(np.nan) with nan_policy='omit'"
        )
    try:
        values = np.asarray(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise FracpoolError(f"{name} cannot be made into an array: {error}") from error
    check_dtype(values.dtype)
    return values


def integer(name: str, given: Any) -> int:
    if isinstance(given, bool) or not isinstance(given, numbers.Integral):
        raise FracpoolError(f"{name} must be a whole number, not {given!r}")
    return int(given)


def real(name: str, given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, numbers.Real):
        raise FracpoolError(f"{name} must be a number, not {given!r}")
    # A float32 0.3 stands for 0.3, not for the 0.30000001192... that it widens to.
    return float(str(given)) if isinstance(given, np.float32) else float(given)


def optional(convert: Callable[[str, Any], Value], name: str, given: Any) -> Value | None:
    return None if given is None else convert(name, given)


def several(convert: Callable[[str, Any], Value], name: str, given: Any) -> tuple[Value, ...]:
    """One value or a sequence of them, as a tuple."""
    if isinstance(given, np.ndarray):
        given = given[()] if given.ndim == 0 else list(given)
    if isinstance(given, Sequence) and not isinstance(given, str | bytes):
        return tuple(convert(name, item) for item in given)
    return (convert(name, given),)


def sizes(name: str, given: Any) -> tuple[int | None, ...]:
    return several(lambda name, item: optional(integer, name, item), name, given)


def count_or_share(name: str, given: Any) -> float:
    if isinstance(given, numbers.Integral):
        return integer(name, given)
    return real(name, given) or 0


def layout(given: str) -> str:
    check_layout(given)
    return given


def channel(given: Any) -> int | str | None:
    if given is None or (isinstance(given, str) and given == LUMA):
        return given
    return integer("rank_by, unless it is 'luma',", given)
