"""Tile scores in CSV or TSV, as people save them: a row for each tile, under named columns."""

from __future__ import annotations

import csv
import io
import itertools
import json
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.csv.numerals import Cells, is_blank, is_number, parse_numbers
from fracpool_cli.files.refusals import check_pixels
from fracpool_cli.image import Header, Image, Origin, axes_from
from fracpool_cli.settings.files import ReadSettings

_DELIMITERS = "\t;,|"
_LONGEST_PREAMBLE = 50
_LARGEST_FILE = 1 << 30
_TOO_MANY = "; a decimal comma needs quotes or semicolons, and row names a heading"
_SUMMARY = re.compile(r"(?i)\s*(?:(?:grand |sub)?totals?|sum|mean|average|median)\b[\s:]*")

_Row = tuple[int, list[str]]
"""A line's number, and its cells."""


class _Table(NamedTuple):
    delimiter: str
    names: list[str]
    """Empty for a table without a header."""
    first_line: int
    sample: list[list[str]]
    """The first rows of values."""


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    data = file.read(_LARGEST_FILE + 1)
    if len(data) > _LARGEST_FILE:
        raise FracpoolError("a CSV file may have 1 GiB; save so many scores as .npy or HDF5")
    text = data.decode(json.detect_encoding(data), "replace")
    table = _find_table(text, settings.key)
    coords = _coordinate_columns(table, settings.coords)
    columns = _value_columns(table, settings.key, coords)
    check_pixels(text.count("\n") * len(columns), settings, "values")
    cells = _cells(text, table, [*columns, *coords])
    numbers = parse_numbers(cells, table.delimiter)
    values, places = numbers[:, : len(columns)], numbers[:, len(columns) :]
    blanks = sum(map(is_blank, itertools.compress(cells.texts, _is_nan(numbers, len(columns)))))
    if coords and not np.isfinite(places).all():
        line = cells.lines[int(np.isfinite(places).all(1).argmin())]
        raise FracpoolError(f"line {line} has no coordinates; fill them in, or remove the row")
    names = [table.names[at] for at in columns if table.names]
    origin = Origin(
        kind,
        ",".join(names) or None,
        warnings=(f"{blanks} cells have no value, and count as missing",) * bool(blanks),
        others=tuple(name for at, name in enumerate(table.names) if name and at not in columns),
    )
    tiles, channels = axes_from(values.shape, "LC")
    axes = tiles, channels._replace(labels=tuple(names))
    header = Header(axes, values.dtype, origin, None, math.nan if blanks else None)
    return Image(
        header, np.ascontiguousarray(values).__getitem__, coords=places if coords else None
    )


def _is_nan(numbers: Array, columns: int) -> Array:
    found: Array = np.isnan(numbers) & (np.arange(numbers.shape[1]) < columns)
    return found.reshape(-1)


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    """Those that are not empty."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, row) for row in reader if "".join(row).strip())
    except csv.Error as error:
        raise FracpoolError(f"line {reader.line_num}: {error}; is a quote left open?") from error


def _find_table(text: str, key: str | None) -> _Table:
    """The delimiter under which a header stands over rows of numbers, and has the most columns."""
    tables = [table for each in _DELIMITERS if (table := _table_under(text, each, key))]
    if not tables:
        raise FracpoolError("it has no row of numbers; give a table with a row for each tile")

    def merit(table: _Table) -> tuple[bool, bool, int]:
        width = len(table.names or table.sample[0])
        fits = all(not "".join(row[width:]).strip() for row in table.sample)
        lacking = sum(not any(map(is_number, row)) for row in table.sample)
        return bool(key) and _has(table.names, key or ""), fits, width if table.names else -lacking

    best = max(tables, key=merit)
    if not best.names and len(best.sample[0]) == 1 and "," in "".join(map("".join, best.sample)):
        raise FracpoolError(
            f"line {best.first_line} and those after it could each be one number with a decimal "
            "comma, or two numbers; add a header row"
        )
    return best


def _table_under(text: str, delimiter: str, key: str | None) -> _Table | None:
    rows = list(itertools.islice(_rows(text, delimiter), 2 * _LONGEST_PREAMBLE))
    counts = [sum(map(is_number, row)) for _, row in rows]
    starts = [at + 1 for at, (_, row) in enumerate(rows[:-1]) if key and _has(row, key)]
    if not starts and any(counts):
        # A title may hold a number too, but it is narrower than the values.
        widths = [_width(row) for _, row in rows]
        usual = statistics.mode(reversed(list(itertools.compress(widths, counts))))
        first = next(at for at, n in enumerate(counts) if n and widths[at] >= usual)
        headers = [at for at in range(first) if not counts[at] and widths[at] >= usual - 1]
        starts = [max(reversed(headers), key=widths.__getitem__) + 1 if headers else first]
    if not starts:
        return None
    start = next((at for at in starts if counts[at]), starts[0])
    names = [name.strip().removeprefix("#").strip() for name in rows[start - 1][1]] if start else []
    return _Table(delimiter, names, rows[start][0], [row for _, row in rows[start:]])


def _width(row: Sequence[str]) -> int:
    return sum(not is_blank(cell) for cell in row)


def _plain(name: str) -> str:
    return name.strip().removeprefix("#").strip().casefold()


def _has(row: Sequence[str], key: str) -> bool:
    names = set(map(_plain, row))
    return _plain(key) in names or set(map(_plain, key.split(","))) <= names


def _columns(table: _Table, given: str, flag: str) -> list[int]:
    """Letter case tells columns apart only where it has to."""
    found = []
    for name in [given] if _plain(given) in map(_plain, table.names) else given.split(","):
        alike = [at for at, each in enumerate(table.names) if _plain(each) == _plain(name)]
        alike = [at for at in alike if table.names[at] == name.strip()] or alike
        if len(alike) != 1:
            what = f"has {len(alike)} columns of that name" if alike else _listed(table)
            raise FracpoolError(f"{flag} {name} does not name one column; it {what}")
        found += alike
    return found


def _coordinate_columns(table: _Table, given: str | slice | None) -> list[int]:
    if isinstance(given, str):
        if len(columns := _columns(table, given, "--coords")) != 2:
            raise FracpoolError(f"--coords {given} must name two columns, like x,y")
        return columns
    usual = given is None and _has(table.names, "x,y")
    columns = _columns(table, "x,y", "--coords") if usual else []
    return columns if all(_holds_numbers(table, at) for at in columns) else []


def _value_columns(table: _Table, key: str | None, coords: Sequence[int]) -> list[int]:
    if key is not None:
        return _columns(table, key, "--key")
    if not table.names:
        first = [cell.strip() for cell in table.sample[0] if cell.strip()]
        if first == [str(at) for at in range(len(first))]:
            raise FracpoolError(
                f"line {table.first_line} could be a header or values; if it is a header, name "
                f"the columns with --key {','.join(first[:3])}, and if not, add a header row"
            )
        return [at for at in range(len(table.sample[0])) if _holds_numbers(table, at)]
    named = (at for at, name in enumerate(table.names) if name and at not in coords)
    columns = [at for at in named if _holds_numbers(table, at)]
    if len(columns) != 1:
        raise FracpoolError(f"it {_listed(table)}; choose one or more with --key")
    return columns


def _holds_numbers(table: _Table, column: int) -> bool:
    return any(is_number(row[column]) for row in table.sample if column < len(row))


def _listed(table: _Table) -> str:
    names = [name for name in table.names if name]
    more = f" and {len(names) - 12} more" * (len(names) > 12)
    return f"has the columns {', '.join(names[:12])}{more}" if names else "has no header row"


def _cells(text: str, table: _Table, columns: Sequence[int]) -> Cells:
    cells, width = Cells([], [], len(columns)), len(table.names or table.sample[0])
    header, needed = list(map(_plain, table.names)), max(columns) + 1
    for line, row in _rows(text, table.delimiter):
        is_remark = row[0].startswith("#") and not any(map(is_number, row))
        repeats = header and _plain(row[-1]) == header[-1] and list(map(_plain, row)) == header
        if line < table.first_line or is_remark or repeats:
            continue
        if len(row) < needed or (len(row) > width and "".join(row[width:]).strip()):
            hint = _TOO_MANY if len(row) > width else ""
            raise FracpoolError(f"line {line} has {len(row)} cells under {width} columns{hint}")
        if _SUMMARY.fullmatch(row[0]):
            raise FracpoolError(
                f"line {line} is a summary ({row[0].strip()}), not a tile; remove it"
            )
        cells.lines.append(line)
        cells.texts.extend([row[at] for at in columns])
    return cells
