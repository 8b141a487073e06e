"""Many inputs' Weldon results as one table."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.rows import Rows, headings
from fracpool_cli.files.staging import staged
from fracpool_cli.settings.files import suffix_of


def write_table(path: str, parts: Mapping[str, Rows]) -> None:
    with staged() as staging:
        try:
            (_write_csv if suffix_of(path) == ".csv" else _write_npz)(staging.open(path), parts)
        except FracpoolError as error:
            raise FracpoolError(f"table {path}: {error}") from error


def is_table(path: str) -> bool:
    """True for an .npz file that `write_table` wrote."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return {"names.npy", "values.npy", "mask.npy"} <= set(archive.namelist())
    return False


def _write_csv(file: BinaryIO, parts: Mapping[str, Rows]) -> None:
    axes = max(2, *(rows.places.shape[2] for rows in parts.values()))
    # Spreadsheets need the byte-order mark to see UTF-8, and other readers do best without one.
    encoding = "utf-8" if all(name.isascii() for name in parts) else "utf-8-sig"
    text = io.TextIOWrapper(file, encoding, "backslashreplace", newline="")
    text.write(",".join(["input", *headings(axes)]) + "\n")
    for name in sorted(parts):
        cell = _text_cell(name)
        for *fields, place in parts[name].entries():
            filled = (*fields, *[None] * (axes - len(place)), *place)
            text.write(
                f"{cell},{','.join('' if field is None else str(field) for field in filled)}\n"
            )
    text.detach()


def _text_cell(name: str) -> str:
    """Always quoted. "./" keeps a name from starting a formula, and still names the same file."""
    if name == "-":
        name = "<stdin>"
    elif name.lstrip()[:1] in "=+-@" or name[0].isspace():
        name = f"./{name}"
    return '"' + name.replace('"', '""') + '"'


def _write_npz(file: BinaryIO, parts: Mapping[str, Rows]) -> None:
    names = sorted(parts)
    shapes = {
        name: (parts[name].channels, parts[name].k_high, parts[name].mask.shape[1])
        for name in names
    }
    compared = 1 if parts[names[0]].scored else 3
    for name in names:
        if shapes[name][:compared] != shapes[names[0]][:compared]:
            first, other = (
                f"{each} has {shapes[each][0]} channels and {parts[each].values.shape[1]} values"
                for each in (names[0], name)
            )
            raise FracpoolError(
                f"rows of .npz must be equally long, but {first}, while {other}; use a .csv table"
            )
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
    width = max(shape[2] for shape in shapes.values())
    masks = [parts[name].mask for name in names]
    bags = [(name, len(parts[name].values)) for name in names]
    np.savez(
        file,
        names=np.array([name if n == 1 else f"{name}[{i}]" for name, n in bags for i in range(n)]),
        values=np.concatenate([parts[name].values for name in names]),
        mask=np.concatenate(
            [np.pad(m, ((0, 0), (0, width - m.shape[1])), constant_values=-1) for m in masks]
        ),
    )
