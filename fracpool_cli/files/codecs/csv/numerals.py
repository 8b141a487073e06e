"""Numbers as they are spelled in a table: with a decimal point or comma, and perhaps grouped."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError

_BLANKS = {"", "na", "n/a", "#n/a", "<na>", "null", "none"}
_SPACES = " \xa0\u202f\u2009'\u2019"
_MINUS = str.maketrans({"\u2212": "-"})


class Cells(NamedTuple):
    texts: list[str]
    """Row after row."""
    lines: list[int]
    """Each row's line in the file."""
    width: int


class _Spelling:
    def __init__(self, point: str, group: str) -> None:
        whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+"
        number = rf"(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:e[-+]?\d+)?"
        self._pattern = re.compile(rf"[-+]?(?:{number}|inf|infinity|nan)", re.IGNORECASE | re.ASCII)
        self._plain = str.maketrans(point, ".", group + _SPACES)

    def value(self, text: str) -> float | None:
        """NaN for a blank, and None for what is no number in this spelling."""
        text = text.strip().translate(_MINUS)
        if self._pattern.fullmatch(text):
            return float(text.translate(self._plain))
        return math.nan if is_blank(text) else None


_POINT, _COMMA = _Spelling(".", ","), _Spelling(",", ".")


def is_blank(text: str) -> bool:
    return text.strip().lower() in _BLANKS


def is_number(text: str) -> bool:
    return not is_blank(text) and (_POINT.value(text), _COMMA.value(text)) != (None, None)


def parse_numbers(cells: Cells, delimiter: str) -> Array:
    """`[rows, width]` in the one spelling that fits every cell."""
    joined = "".join(cells.texts)
    has_commas = "," in joined
    if not (has_commas or "_" in joined or delimiter == ";"):
        try:
            return np.array(cells.texts, np.float64).reshape(-1, cells.width)
        except ValueError:
            pass  # Blanks, groups or a mistake, which the slower way tells apart.
    readings = [[each.value(text) for text in cells.texts] for each in (_POINT, _COMMA)]
    fitting = [np.array(each).reshape(-1, cells.width) for each in readings if None not in each]
    if not fitting:
        at = max(each.index(None) for each in readings)
        what = "is spelled unlike those above it" if is_number(cells.texts[at]) else "is no number"
        raise _error(cells, at, f"{what}; correct it, or remove the row")
    if len(fitting) == 2 and (differs := (fitting[0] != fitting[1]) & ~np.isnan(fitting[0])).any():
        # Semicolons are what a decimal comma calls for, and a point is otherwise the custom.
        if has_commas != (delimiter == ";"):
            at = int(differs.argmax())
            either = " or ".join(f"{each.flat[at]:g}" for each in fitting)
            raise _error(cells, at, f"could be {either}; save it with commas and decimal points")
        return fitting[has_commas]
    return fitting[0]


def _error(cells: Cells, at: int, problem: str) -> FracpoolError:
    return FracpoolError(
        f"line {cells.lines[at // cells.width]}: {cells.texts[at][:40]!r} {problem}"
    )
