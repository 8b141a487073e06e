"""Tile scores in CSV or TSV, as people save them: a row for each tile, under named columns."""

from __future__ import annotations

import io
import math
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.csv import layout
from fracpool_cli.files.codecs.csv.layout import Table
from fracpool_cli.files.codecs.csv.values import Columns, Groups, read_values
from fracpool_cli.image import Header, Image, Origin, axes_from
from fracpool_cli.settings.files import ReadSettings

ONE_BAG = "none"
"""As `group_by`: all rows are one bag, though they look like several."""
_LARGEST_FILE = 1 << 30


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    if file.seek(0, io.SEEK_END) > _LARGEST_FILE:
        raise FracpoolError("a CSV file may have 1 GiB; save so many scores as .npy or HDF5")
    if settings.valid is not None:
        raise FracpoolError(
            "--valid is for padded arrays; in a table, leave the padding's cells empty"
        )
    table = layout.find_table(file, settings.key)
    columns, group = _columns(table, settings)
    numbers, groups, blanks = read_values(table, columns, settings)
    names = tuple(table.names[at] for at in columns.values if table.names)
    origin = Origin(
        kind,
        ",".join(names) or None,
        others=tuple(n for at, n in enumerate(table.names) if n and at not in columns.values),
    )
    header = Header((), numbers.dtype, origin, nodata=math.nan if blanks else None)
    if blanks:
        header = header.warning(f"{blanks} cells have no value, and count as missing")
    if group is None:
        image = _bag(numbers, columns, header, names)
        if settings.as_bags and settings.group_by is None:
            _refuse_several_bags(table, columns, groups, image.coords)
        return image
    order = np.argsort(groups[0].codes, kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(groups[0].codes))[:-1])
    first, *others = (
        replace(_bag(numbers[rows], columns, header, names), bag_name=name)
        for name, rows in zip(groups[0].names, parts, strict=True)
    )
    return replace(first, companions=tuple(others))


def _columns(table: Table, settings: ReadSettings) -> tuple[Columns, int | None]:
    """The use of each column that is read, and the one to group by."""
    coords, group = layout.coordinate_columns(table, settings.coords), None
    asked = settings.group_by
    if asked is not None and (asked.lower() != ONE_BAG or layout.has_column(table, asked)):
        group, *more = layout.named_columns(table, asked, "--group-by")
        if more:
            raise FracpoolError(f"--group-by {asked} must name one column")
    ranks = []
    if settings.rank_key and layout.has_column(table, settings.rank_key):
        ranks = layout.named_columns(table, settings.rank_key, "--rank-by")
    names = layout.bag_columns(table)
    others = [*coords, *names, *([] if group is None else [group])]
    try:
        values = layout.value_columns(table, settings.key, [*others, *ranks])
    except FracpoolError:
        if not ranks:
            raise
        values = layout.value_columns(table, settings.key, others)
    groups = [] if group is None else [group]
    if asked is None:
        groups = [at for at in names if at not in values]
    return Columns(values, [at for at in ranks if at not in values], coords, groups), group


def _bag(numbers: Array, columns: Columns, header: Header, names: tuple[str, ...]) -> Image:
    values, ranks, coords = np.hsplit(numbers, [len(columns.values), columns.value_count])
    tiles, channels = axes_from(values.shape, "LC")
    return Image(
        header._replace(axes=(tiles, channels._replace(labels=names))),
        np.ascontiguousarray(values).__getitem__,
        coords=coords if columns.coords else None,
        ranks=ranks if columns.ranks else None,
    )


def _refuse_several_bags(
    table: Table, columns: Columns, groups: list[Groups], coords: Array | None
) -> None:
    """Ranking the tiles of several slides together would silently mix them."""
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
