"""Many inputs' Weldon results as one table."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.rows import Rows, headings
from fracpool_cli.files.staging import staged
from fracpool_cli.settings.files import suffix_of


def write_table(path: str, parts: Mapping[str, Rows], wide: bool) -> None:
    write = _write_npz if suffix_of(path) == ".npz" else _write_wide if wide else _write_csv
    with staged() as staging:
        try:
            write(staging.open(path), parts)
        except FracpoolError as error:
            raise FracpoolError(f"table {path}: {error}") from error


def is_table(path: str) -> bool:
    """True for a file that `write_table` wrote."""
    with suppress(OSError, zipfile.BadZipFile), open(path, "rb") as file:
        if suffix_of(path) == ".csv":
            return bool(
                re.match(rb"(\xef\xbb\xbf)?input,(sample,channel,side,|c0_)", file.read(64))
            )
        return {"names.npy", "values.npy", "mask.npy"} <= set(zipfile.ZipFile(file).namelist())
    return False


def _write_csv(file: BinaryIO, parts: Mapping[str, Rows]) -> None:
    axes = max(2, *(rows.places.shape[2] for rows in parts.values()))

    def lines() -> Iterator[Iterable[object]]:
        yield "input", *headings(axes)
        for name in sorted(parts):
            cell = _text_cell(name)
            for *fields, place in parts[name].entries():
                yield cell, *fields, *[None] * (axes - len(place)), *place

    _write_lines(file, parts, lines())


def _write_wide(file: BinaryIO, parts: Mapping[str, Rows]) -> None:
    def lines() -> Iterator[Iterable[object]]:
        yield "input", *_columns(parts)
        for name in sorted(parts):
            for bag, row in zip(_bag_names(name, parts[name]), parts[name].numbers(), strict=True):
                yield _text_cell(bag), *row

    _write_lines(file, parts, lines())


def _write_lines(file: BinaryIO, names: Iterable[str], lines: Iterable[Iterable[object]]) -> None:
    # Spreadsheets need the byte-order mark to see UTF-8, and other readers do best without one.
    encoding = "utf-8" if all(name.isascii() for name in names) else "utf-8-sig"
    text = io.TextIOWrapper(file, encoding, "backslashreplace", newline="")
    for fields in lines:
        text.write(",".join("" if field is None else str(field) for field in fields) + "\n")
    text.detach()


def _bag_names(name: str, rows: Rows) -> list[str]:
    bags = len(rows.values)
    return [name] if bags == 1 else [f"{name}[{bag}]" for bag in range(bags)]


def _columns(parts: Mapping[str, Rows]) -> list[str]:
    """The names of a row's values, which must be the same for all."""
    name, first = min(parts), parts[min(parts)]
    for other, rows in ((other, parts[other]) for other in sorted(parts)):
        if rows.channels != first.channels:
            raise FracpoolError(
                f"rows must be equally long, but {name} has {first.channels} channels and {other} "
                f"has {rows.channels} channels; say which axis holds them with --layout, such as "
                "CHW for feature maps, or choose some with --channels"
            )
        if not first.scored and (rows.k_high, rows.mask.shape[1]) != (
            first.k_high,
            first.mask.shape[1],
        ):
            raise FracpoolError(
                f"rows must be equally long, but a share gives {name} {first.values.shape[1]} "
                f"values and {other} {rows.values.shape[1]}; use --score, or give k as a count"
            )
    if first.scored:
        return [f"c{channel}_score" for channel in range(first.channels)]
    return [f"c{channel}_{side}{rank}" for channel, side, rank in first.ranks]


def _text_cell(name: str) -> str:
    """Always quoted. "./" keeps a name from starting a formula, and still names the same file."""
    if name == "-":
        name = "<stdin>"
    elif name.lstrip()[:1] in "=+-@" or name[0].isspace():
        name = f"./{name}"
    return '"' + name.replace('"', '""') + '"'


def _write_npz(file: BinaryIO, parts: Mapping[str, Rows]) -> None:
    names, columns = sorted(parts), _columns(parts)
    common = np.result_type(*{rows.values.dtype for rows in parts.values()})
    for name in names:
        if (
            (dtype := parts[name].values.dtype).kind in "iu"
            and dtype.itemsize == 8
            and common.kind == "f"
        ):
            raise FracpoolError(
                f"{name} has {dtype} values, which would be rounded in one array with the others; "
                "use a .csv table"
            )
    # Only scores of a share k get here with masks of several lengths.
    masks = [parts[name].mask for name in names]
    width = max(mask.shape[1] for mask in masks)
    np.savez(
        file,
        names=np.array([bag for name in names for bag in _bag_names(name, parts[name])]),
        columns=np.array(columns),
        values=np.concatenate([parts[name].values for name in names]),
        mask=np.concatenate(
            [np.pad(m, ((0, 0), (0, width - m.shape[1])), constant_values=-1) for m in masks]
        ),
    )
