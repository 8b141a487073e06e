"""Tile scores in CSV or TSV, as people save them: a row for each tile, under named columns."""

from __future__ import annotations

import io
import itertools
import math
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs import check_pixels
from fracpool_cli.files.codecs.csv import layout
from fracpool_cli.files.codecs.csv.layout import Row, Table, folded, rows_of
from fracpool_cli.files.codecs.csv.numerals import (
    Cells,
    SpelledNumbers,
    is_blank,
    is_number,
    plain_numbers,
)
from fracpool_cli.files.names import one_spelling
from fracpool_cli.image import Header, Image, Origin, axes_from
from fracpool_cli.settings import memory
from fracpool_cli.settings.files import ReadSettings

ONE_BAG = "none"
"""As `group_by`: all rows are one bag, though they look like several."""
_LARGEST_FILE = 1 << 30
_TOO_MANY = "; a decimal comma needs quotes or semicolons, and row names a heading"
_SUMMARY = re.compile(r"(?i)\s*(?:(?:grand |sub)?totals?|sum|mean|average|median)\b[\s:]*")
_UNDECODED = re.compile(r"\\x[89a-f][0-9a-f]")
"""How `rows_of` gives a byte that is not UTF-8."""
_BYTES_FOR_A_CELL = 128


class Columns(NamedTuple):
    """The indices of the columns that are read, by their use."""

    values: list[int]
    ranks: list[int]
    coords: list[int]
    groups: list[int]
    """Text that may tell bags apart."""
    is_grouped: bool
    """True if `--group-by` names a column, which is then the only one of `groups`."""

    @property
    def value_count(self) -> int:
        return len(self.values) + len(self.ranks)


class Groups(NamedTuple):
    """A column of text."""

    names: list[str]
    """In the order in which they first appear."""
    codes: Array
    """For each row, its name's index."""


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    if file.seek(0, io.SEEK_END) > _LARGEST_FILE:
        raise FracpoolError("a CSV file may have 1 GiB; save so many scores as .npy or HDF5")
    if settings.valid is not None:
        raise FracpoolError(
            "--valid is for padded arrays; in a table, leave the padding's cells empty"
        )
    table = layout.find_table(file, settings.key)
    columns = _columns(table, settings)
    spelled = SpelledNumbers(";") if table.delimiter == ";" else None
    numbers, groups, blanks = _read_values(table, columns, settings, spelled)
    names = tuple(table.names[at] for at in columns.values if table.names)
    origin = Origin(
        kind,
        ",".join(names) or None,
        others=tuple(n for at, n in enumerate(table.names) if n and at not in columns.values),
    )

    def bag(rows: Array | slice) -> Image:
        return _bag(numbers[rows], int(blanks[rows].sum()), columns, origin, names)

    if not columns.is_grouped:
        image = bag(slice(None))
        if settings.as_bags and settings.group_by is None:
            _refuse_several_bags(table, columns, groups, image.coords)
        return image
    order = np.argsort(groups[0].codes, kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(groups[0].codes))[:-1])
    first, *others = (
        replace(bag(rows), bag_name=name) for name, rows in zip(groups[0].names, parts, strict=True)
    )
    return replace(first, companions=tuple(others))


def _columns(table: Table, settings: ReadSettings) -> Columns:
    """Decide which columns are read, and for what."""
    coords, asked = layout.coordinate_columns(table, settings.coords), settings.group_by
    group = []
    if asked is not None and (asked.lower() != ONE_BAG or layout.has_column(table, asked)):
        group = layout.named_columns(table, asked, "--group-by")
        if len(group) > 1:
            raise FracpoolError(f"--group-by {asked} must name one column")
    ranks = []
    if settings.rank_key and layout.has_column(table, settings.rank_key):
        ranks = layout.named_columns(table, settings.rank_key, "--rank-by")
    names = layout.bag_columns(table)
    others = [*coords, *names, *group]
    try:
        values = layout.value_columns(table, settings.key, [*others, *ranks])
    except FracpoolError:  # The ranks may be the only column of numbers.
        if not ranks:
            raise
        values = layout.value_columns(table, settings.key, others)
    groups = [at for at in names if at not in values] if asked is None else group
    return Columns(values, [at for at in ranks if at not in values], coords, groups, bool(group))


def _bag(
    numbers: Array, blanks: int, columns: Columns, origin: Origin, names: tuple[str, ...]
) -> Image:
    """One bag from its rows of numbers, among which `blanks` cells have no value."""
    values, ranks, coords = np.hsplit(numbers, [len(columns.values), columns.value_count])
    tiles, channels = axes_from(values.shape, "LC")
    header = Header((tiles, channels._replace(labels=names)), numbers.dtype, origin)
    if blanks:
        cells, count = ("cell has", "counts") if blanks == 1 else ("cells have", "count")
        header = header.with_warnings(f"{blanks} {cells} no value, and {count} as missing")
        header = header._replace(nodata=math.nan)
    return Image(
        header,
        np.ascontiguousarray(values).__getitem__,
        coords=coords if columns.coords else None,
        ranks=ranks if columns.ranks else None,
    )


def _refuse_several_bags(
    table: Table, columns: Columns, groups: list[Groups], coords: Array | None
) -> None:
    """Refuse rows that seem to be of several slides, as ranking would silently mix those."""
    way_out = f"or --group-by {ONE_BAG} if all rows are one bag"
    for column, found in zip(columns.groups, groups, strict=True):
        if len(values := [name for name in found.names if name]) > 1:
            name = table.names[column]
            raise FracpoolError(
                f"its column {name} has {len(values)} values, such as {values[0]} and {values[1]}; "
                f"give --group-by {name} for a bag of each, {way_out}"
            )
    if coords is None:
        return
    places = np.sort(coords[:, 0] + 1j * coords[:, 1])
    if (repeats := places[1:] == places[:-1]).any():
        place = places[repeats.argmax()]
        raise FracpoolError(
            f"several rows are the tile at x {place.real:g}, y {place.imag:g}; give --group-by "
            f"with the column that tells its slides apart, {way_out}"
        )


def _read_values(
    table: Table, columns: Columns, settings: ReadSettings, spelled: SpelledNumbers | None
) -> tuple[Array, list[Groups], Array]:
    """Read a table in pieces, so that its text is never held whole.

    Gives `[rows, columns]` of values, ranks and coordinates; the columns of text; and how many
    cells of each row are blank. A table whose numbers are not all plain is read again, `spelled`.
    """
    numeric = [*columns.values, *columns.ranks, *columns.coords]
    pieces, lines, blanks = [], [], []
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
            elif (piece := plain_numbers(cells)) is not None:
                pieces.append(piece)
            else:
                all_rows.close()
                return _read_values(table, columns, settings, SpelledNumbers(table.delimiter))
            may_have_blanks = spelled is not None or np.isnan(pieces[-1]).any()
            blanks.append(_count_blanks(cells, columns.value_count if may_have_blanks else 0))
            for at, known, own in zip(columns.groups, names, codes, strict=True):
                own.append(_codes([row[at] for _, row in rows], known))
    if not lines:
        raise FracpoolError("it has no row of numbers; give a table with a row for each tile")
    numbers = np.concatenate(spelled.pieces() if spelled else pieces)
    groups = [Groups(list(n), np.concatenate(c)) for n, c in zip(names, codes, strict=True)]
    _check_filled(numbers[:, columns.value_count :], groups, np.concatenate(lines), settings)
    return numbers, groups, np.concatenate(blanks)


def _codes(cells: list[str], known: dict[str, int]) -> Array:
    """Each name's number in `known`, which new names join."""
    numbers = {
        cell: known.setdefault(one_spelling(cell), len(known)) for cell in dict.fromkeys(cells)
    }
    return np.array([numbers[cell] for cell in cells], np.int32)


def _tile_rows(rows: Iterator[Row], table: Table, needed: int) -> Iterator[Row]:
    """The rows but for title, remarks and repeated headers. Each has at least `needed` cells."""
    header, width = list(map(folded, table.names)), len(table.names or table.sample[0])
    for line, row in rows:
        is_remark = row[0].startswith("#") and not any(map(is_number, row))
        repeats = header and folded(row[-1]) == header[-1] and list(map(folded, row)) == header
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


def _count_blanks(cells: Cells, columns: int) -> Array:
    """How many of each row's first `columns` cells are blank."""
    counts = np.zeros(len(cells.lines), np.int32)
    for at in range(columns):
        counts += list(map(is_blank, cells.texts[at :: cells.width]))
    return counts


def _check_filled(
    coords: Array, groups: list[Groups], lines: Array, settings: ReadSettings
) -> None:
    """Refuse a row that lacks its coordinates, or a readable name of its bag."""
    if not (has_place := np.isfinite(coords).all(1)).all():
        line = lines[np.argmin(has_place)]
        raise FracpoolError(f"line {line} has no coordinates; fill them in, or remove the row")
    for names, codes in groups if settings.group_by is not None else ():
        if "" in names:
            line = lines[np.argmax(codes == names.index(""))]
            raise FracpoolError(f"line {line} has no {settings.group_by}; fill it in on every row")
        if name := next(filter(_UNDECODED.search, names), None):
            line = lines[np.argmax(codes == names.index(name))]
            raise FracpoolError(f"line {line}: {name} is not UTF-8 text; save the file as that")
