"""Numbers as they are spelled in a table: with a decimal point or comma, and perhaps grouped."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError

_BLANKS = {"", "na", "n/a", "#n/a", "<na>", "null", "none"}
_SPACES = " \xa0\u202f\u2009'\u2019"
_MINUS = str.maketrans({"\u2212": "-"})


class Cells(NamedTuple):
    """The cells of some rows that should hold numbers."""

    texts: list[str]
    """Row after row."""
    lines: list[int]
    """Each row's line in the file."""
    width: int


class _Spelling:
    """A way of writing numbers, by its decimal point and what it groups thousands with."""

    def __init__(self, point: str, group: str) -> None:
        whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+"
        number = rf"(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+)(?:e[-+]?\d+)?"
        self._pattern = re.compile(rf"[-+]?(?:{number}|inf|infinity|nan)", re.IGNORECASE | re.ASCII)
        self._plain = str.maketrans(point, ".", group + _SPACES)

    def value(self, text: str) -> float | None:
        """The number in a cell: NaN for a blank, and None if it is none in this spelling."""
        text = text.strip().translate(_MINUS)
        if self._pattern.fullmatch(text):
            return float(text.translate(self._plain))
        return math.nan if is_blank(text) else None


_POINT, _COMMA = _Spelling(".", ","), _Spelling(",", ".")


def is_blank(text: str) -> bool:
    return text.strip().lower() in _BLANKS


def is_number(text: str) -> bool:
    return not is_blank(text) and (_POINT.value(text), _COMMA.value(text)) != (None, None)


def plain_numbers(cells: Cells) -> Array | None:
    """`[rows, width]` if every cell is blank or a number as programs write it, and else None."""
    joined = "".join(cells.texts)
    if "," in joined or "_" in joined:
        return None
    with suppress(ValueError):
        return np.array(cells.texts, np.float64).reshape(-1, cells.width)
    with suppress(ValueError):
        texts = ["nan" if is_blank(text) else text for text in cells.texts]
        return np.array(texts, np.float64).reshape(-1, cells.width)
    return None


class SpelledNumbers:
    """Reads a table in pieces, in each spelling that has fitted every cell so far."""

    def __init__(self, delimiter: str) -> None:
        self._delimiter, self._has_commas = delimiter, False
        self._pieces: dict[_Spelling, list[Array]] = {_POINT: [], _COMMA: []}
        self._doubt: FracpoolError | None = None

    def add(self, cells: Cells) -> None:
        self._has_commas = self._has_commas or "," in "".join(cells.texts)
        readings = {each: [each.value(text) for text in cells.texts] for each in self._pieces}
        if all(None in values for values in readings.values()):
            at = max(values.index(None) for values in readings.values())
            is_other = is_number(cells.texts[at])
            what = "is spelled unlike those above it" if is_other else "is no number"
            raise _error(cells, at, f"{what}; correct it, or remove the row")
        for spelling, values in readings.items():
            if None in values:
                del self._pieces[spelling]
            else:
                self._pieces[spelling].append(np.array(values).reshape(-1, cells.width))
        if len(self._pieces) == 2 and self._doubt is None:
            point, comma = self._pieces[_POINT][-1], self._pieces[_COMMA][-1]
            if (differs := (point != comma) & ~np.isnan(point)).any():
                at = int(differs.argmax())
                either = f"could be {point.flat[at]:g} or {comma.flat[at]:g}"
                self._doubt = _error(cells, at, f"{either}; save it with commas and decimal points")

    def pieces(self) -> list[Array]:
        """The numbers of each piece, `[rows, width]`, in the one spelling that fits all."""
        if len(self._pieces) == 1 or self._doubt is None:
            return next(iter(self._pieces.values()))
        # Semicolons are what a decimal comma calls for, and a point is otherwise the custom.
        if self._has_commas != (self._delimiter == ";"):
            raise self._doubt
        return self._pieces[_COMMA if self._has_commas else _POINT]


def _error(cells: Cells, at: int, problem: str) -> FracpoolError:
    return FracpoolError(
        f"line {cells.lines[at // cells.width]}: {cells.texts[at][:40]!r} {problem}"
    )
