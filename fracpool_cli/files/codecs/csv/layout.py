"""Where a table's header and values are, and which columns hold what."""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
import statistics
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import BinaryIO, NamedTuple

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.csv.numerals import is_blank, is_number
from fracpool_cli.files.codecs.shared.containers import listed

_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 100
_BAG_COLUMN = re.compile(
    r"(?:slide|case|patient|wsi|subject|specimen)[ _.-]?(?:id|name|no|number)?"
)

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


class Table(NamedTuple):
    """How a file of text is laid out."""

    file: BinaryIO
    delimiter: str
    names: list[str]
    """Empty for a table without a header."""
    first_line: int
    sample: list[list[str]]
    """The first rows of values."""


def rows_of(file: BinaryIO, delimiter: str) -> Generator[Row, None, None]:
    """The rows that are not empty, from the start of the file. Close it before reading again."""
    file.seek(0)
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    # Bytes of another encoding become escapes, so that names that differ in them stay apart.
    text = io.TextIOWrapper(file, encoding, "backslashreplace", newline="")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, row) for row in reader if "".join(row).strip())
    except csv.Error as error:
        raise FracpoolError(f"line {reader.line_num}: {error}; is a quote left open?") from error
    finally:
        text.detach()


def find_table(file: BinaryIO, key: str | None) -> Table:
    """Find the delimiter and the header: the widest one that stands over rows of numbers."""
    tables = [table for each in _DELIMITERS if (table := _table_under(file, each, key, False))]
    if not tables:
        tables = [table for each in _DELIMITERS if (table := _table_under(file, each, key, True))]
    if not tables:
        raise FracpoolError("it has no row of numbers; give a table with a row for each tile")

    def merit(table: Table) -> tuple[bool, bool, int]:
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


def _table_under(file: BinaryIO, delimiter: str, key: str | None, read_on: bool) -> Table | None:
    """The table that a delimiter gives. With `read_on`, numbers may start past the sample."""
    with closing(rows_of(file, delimiter)) as all_rows:
        rows = list(itertools.islice(all_rows, _SAMPLE_ROWS))
        if read_on:
            rows += itertools.islice((row for row in all_rows if any(map(is_number, row[1]))), 1)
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
    return Table(file, delimiter, names, rows[start][0], [row for _, row in rows[start:]])


def _width(row: Sequence[str]) -> int:
    """How many cells of a row are filled."""
    return sum(not is_blank(cell) for cell in row)


def folded(name: str) -> str:
    """A column's name as it is compared: without blanks, a leading # and letter case."""
    return name.strip().removeprefix("#").strip().casefold()


def _has(row: Sequence[str], key: str) -> bool:
    """True if a row names the column `key`, or all of those that it lists."""
    names = set(map(folded, row))
    return folded(key) in names or set(map(folded, key.split(","))) <= names


def named_columns(table: Table, given: str, flag: str) -> list[int]:
    """The columns that a flag names. Letter case tells them apart only where it has to."""
    found = []
    for name in [given] if folded(given) in map(folded, table.names) else given.split(","):
        alike = [at for at, each in enumerate(table.names) if folded(each) == folded(name)]
        alike = [at for at in alike if table.names[at] == name.strip()] or alike
        if len(alike) != 1:
            what = f"has {len(alike)} columns of that name" if alike else _listed(table)
            raise FracpoolError(f"{flag} {name} does not name one column; it {what}")
        found += alike
    return found


def coordinate_columns(table: Table, given: str | slice | None) -> list[int]:
    """The two columns that `--coords` names, or else x and y if the table has those."""
    if isinstance(given, str):
        if len(columns := named_columns(table, given, "--coords")) != 2:
            raise FracpoolError(f"--coords {given} must name two columns, like x,y")
        return columns
    usual = given is None and _has(table.names, "x,y")
    columns = named_columns(table, "x,y", "--coords") if usual else []
    return columns if all(_holds_numbers(table, at) for at in columns) else []


def value_columns(table: Table, key: str | None, others: Sequence[int]) -> list[int]:
    """The columns that `--key` names, or else the one column of numbers beside `others`."""
    if key is not None:
        return named_columns(table, key, "--key")
    if not table.names:
        first = [cell.strip() for cell in table.sample[0] if cell.strip()]
        if first == [str(at) for at in range(len(first))]:
            raise FracpoolError(
                f"line {table.first_line} could be a header or values; if it is a header, name "
                f"the columns with --key {','.join(first[:3])}, and if not, add a header row"
            )
        return [at for at in range(len(table.sample[0])) if _holds_numbers(table, at)]
    named = (at for at, name in enumerate(table.names) if name and at not in others)
    columns = [at for at in named if _holds_numbers(table, at)]
    if len(columns) != 1:
        raise FracpoolError(f"it {_listed(table)}; choose one or more with --key")
    return columns


def bag_columns(table: Table) -> list[int]:
    """The columns whose names say that they tell slides or patients apart."""
    return [at for at, name in enumerate(table.names) if _BAG_COLUMN.fullmatch(folded(name))]


def has_column(table: Table, name: str) -> bool:
    return folded(name) in map(folded, table.names)


def _holds_numbers(table: Table, column: int) -> bool:
    """True if a column has a number in the first rows, or else in its first filled cell."""
    cells = [row[column] for row in table.sample if column < len(row)]
    if not all(map(is_blank, cells)):
        return any(map(is_number, cells))
    heading = [folded(name) for name in table.names[column : column + 1]]
    with closing(rows_of(table.file, table.delimiter)) as rows:
        for line, row in rows:
            cell = row[column] if line >= table.first_line and column < len(row) else ""
            if not is_blank(cell) and folded(cell) not in heading:
                return is_number(cell)
    return False


def _listed(table: Table) -> str:
    names = [name for name in table.names if name]
    return f"has the columns {listed(names)}" if names else "has no header row"
