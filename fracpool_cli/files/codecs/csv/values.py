"""A table's cells as numbers, read in pieces so that its text is never held whole."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.csv.layout import Row, Table, plain, rows_of
from fracpool_cli.files.codecs.csv.numerals import (
    Cells,
    SpelledNumbers,
    is_blank,
    is_number,
    plain_numbers,
)
from fracpool_cli.files.names import one_spelling
from fracpool_cli.files.refusals import check_pixels
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import ReadSettings

_TOO_MANY = "; a decimal comma needs quotes or semicolons, and row names a heading"
_SUMMARY = re.compile(r"(?i)\s*(?:(?:grand |sub)?totals?|sum|mean|average|median)\b[\s:]*")
_BYTES_FOR_A_CELL = 128


class Columns(NamedTuple):
    """The numbers of the columns that are read, by their use."""

    values: list[int]
    ranks: list[int]
    coords: list[int]
    groups: list[int]
    """Text that may tell bags apart."""

    @property
    def value_count(self) -> int:
        return len(self.values) + len(self.ranks)


class Groups(NamedTuple):
    """A column of text."""

    names: list[str]
    """In the order in which they first appear."""
    codes: Array
    """For each row, its name's index."""


class Values(NamedTuple):
    numbers: Array
    """`[rows, columns]`: the values, then the ranks, then the coordinates."""
    groups: list[Groups]
    blanks: int
    """How many values and ranks are missing."""


def read_values(table: Table, columns: Columns, settings: ReadSettings) -> Values:
    """Most tables have plain numbers. Any other is read again, in each spelling."""
    found = None if table.delimiter == ";" else _read(table, columns, settings, None)
    found = found or _read(table, columns, settings, SpelledNumbers(table.delimiter))
    assert found is not None
    return found


def _read(
    table: Table, columns: Columns, settings: ReadSettings, spelled: SpelledNumbers | None
) -> Values | None:
    """Without `spelled`, None as soon as a cell is no plain number."""
    numeric = [*columns.values, *columns.ranks, *columns.coords]
    pieces, lines, blanks = [], [], 0
    names: list[dict[str, int]] = [{} for _ in columns.groups]
    codes: list[list[Array]] = [[] for _ in columns.groups]
    at_once = max(1, memory.block_bytes() // (_BYTES_FOR_A_CELL * len(table.sample[0])))
    with closing(rows_of(table.file, table.delimiter)) as all_rows:
        tiles = _tile_rows(all_rows, table, max(numeric + columns.groups) + 1)
        while rows := list(itertools.islice(tiles, at_once)):
            texts = [row[at] for _, row in rows for at in numeric]
            cells = Cells(texts, [line for line, _ in rows], len(numeric))
            lines.append(np.array(cells.lines, np.int32))
            check_pixels(sum(map(len, lines)) * len(columns.values), settings, "values")
            if spelled is not None:
                spelled.add(cells)
                blanks += _count_blanks(cells, columns.value_count)
            elif (piece := plain_numbers(cells)) is None:
                return None
            else:
                pieces.append(piece)
                if np.isnan(piece).any():
                    blanks += _count_blanks(cells, columns.value_count)
            for at, known, own in zip(columns.groups, names, codes, strict=True):
                own.append(_codes([row[at] for _, row in rows], known))
    if not lines:
        raise FracpoolError("it has no row of numbers; give a table with a row for each tile")
    numbers, line_of = (
        np.concatenate(spelled.pieces() if spelled else pieces),
        np.concatenate(lines),
    )
    groups = [Groups(list(n), np.concatenate(c)) for n, c in zip(names, codes, strict=True)]
    _check_filled(numbers[:, columns.value_count :], groups, line_of, settings)
    return Values(numbers, groups, blanks)


def _codes(cells: list[str], known: dict[str, int]) -> Array:
    """Each name's number in `known`, which new names join."""
    numbers = {
        cell: known.setdefault(one_spelling(cell), len(known)) for cell in dict.fromkeys(cells)
    }
    return np.array([numbers[cell] for cell in cells], np.int32)


def _tile_rows(rows: Iterator[Row], table: Table, needed: int) -> Iterator[Row]:
    """Without the title, remarks and repeated headers. Each has at least `needed` cells."""
    header, width = list(map(plain, table.names)), len(table.names or table.sample[0])
    for line, row in rows:
        is_remark = row[0].startswith("#") and not any(map(is_number, row))
        repeats = header and plain(row[-1]) == header[-1] and list(map(plain, row)) == header
        if line < table.first_line or is_remark or repeats:
            continue
        if len(row) < needed or (len(row) > width and "".join(row[width:]).strip()):
            hint = _TOO_MANY if len(row) > width else ""
            raise FracpoolError(f"line {line} has {len(row)} cells under {width} columns{hint}")
        if _SUMMARY.fullmatch(row[0]):
            raise FracpoolError(
                f"line {line} is a summary ({row[0].strip()}), not a tile; remove it"
            )
        yield line, row


def _count_blanks(cells: Cells, columns: int) -> int:
    return sum(sum(map(is_blank, cells.texts[at :: cells.width])) for at in range(columns))


def _check_filled(
    coords: Array, groups: list[Groups], lines: Array, settings: ReadSettings
) -> None:
    if not (has_place := np.isfinite(coords).all(1)).all():
        line = lines[np.argmin(has_place)]
        raise FracpoolError(f"line {line} has no coordinates; fill them in, or remove the row")
    for names, codes in groups if settings.group_by is not None else ():
        if "" in names:
            line = lines[np.argmax(codes == names.index(""))]
            raise FracpoolError(f"line {line} has no {settings.group_by}; fill it in on every row")
