"""Parse a Python call's keywords, and warn its caller."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_bfloat16
from fracpool_cli.errors import UsageError
from fracpool_cli.library.arrays import is_tensor, plain_array
from fracpool_cli.settings.options import Option

Size: TypeAlias = int | Sequence[int | None] | None
Kernel: TypeAlias = int | Sequence[int] | None
Ratio: TypeAlias = float | Sequence[float] | str | None
Reals: TypeAlias = "float | Sequence[float] | Array | None"
Seed: TypeAlias = "int | np.random.Generator | None"

_PLAIN_TYPES = (int, float, str, tuple)


def parse_keywords(keywords: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """A Python call's keywords, as the shell would have parsed the flags of the same names."""
    given: dict[str, Any] = {}
    for keyword, value in keywords.items():
        if (option := options.get(keyword)) is None:
            raise UsageError(f"there is no option {keyword}; the options are {', '.join(options)}")
        if value is None:
            continue
        if option.kind is None:
            if isinstance(value, str):
                raise UsageError(
                    f"{keyword} is a switch, so it must be True or False, not {value!r}"
                )
            given[option.field] = bool(value) or None
        else:
            given[option.field] = option.kind.value_of(keyword, _as_numbers(keyword, value))
    if given.get("skip") == 0:
        del given["skip"]
    return given


def warn(messages: Iterable[str]) -> None:
    """Warn at the line that called the library."""
    for message in messages:
        warnings.warn(message, stacklevel=_depth_in_library())


def _depth_in_library() -> int:
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    return depth


def _as_numbers(keyword: str, value: Any) -> Any:
    """Turn tensors and nested lists into arrays, and a generator into a seed."""
    if type(value) in _PLAIN_TYPES and not (keyword == "random_u" and type(value) is tuple):
        return value
    if keyword == "seed" and isinstance(value, np.random.Generator):
        return int(value.integers(1, 2**32))
    if is_tensor(value) or (keyword == "random_u" and isinstance(value, Iterable)):
        array = plain_array(keyword, value)
        if array.ndim >= 2:
            return array
        if is_tensor(value) or is_bfloat16(array.dtype):
            return as_numbers(array)
    return value
