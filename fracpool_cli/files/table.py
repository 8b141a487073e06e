"""Weldon results as a table: each input's rows, and the CSV or NPZ file that gathers them."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.disk.protection import Readers
from fracpool_cli.disk.staging import staged
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.files import STDIO, suffix_of

MOST_SHOWN = 64
"""A single input's rows are shown in the terminal if they have no more values than this."""
_LISTED_AT_ONCE = 1 << 14
_OUR_HEADER = re.compile(
    rb'(\xef\xbb\xbf)?input,(sample,channel,side,|.*_(high1|low1|score)"?[,\n])'
)
_OUR_ARRAYS = {"names.npy", "columns.npy", "values.npy", "mask.npy"}
_FORMULA_STARTS = ("=", "+", "-", "@")


def _headings(axes: int) -> list[str]:
    """The names of an entry's fields, with a position of that many axes."""
    return ["sample", "channel", "side", "rank", "value", "index", *"zyx"[3 - axes :]]


class Entry(NamedTuple):
    """One line of a long table."""

    sample: int | str
    channel: int
    side: str
    rank: int | None
    value: float
    instance: int | None
    place: tuple[float, ...]


class Rows(NamedTuple):
    """One input's part of a table."""

    values: Array
    """`[N, C*k]` as `weldon_pool` orders them, or scores `[N, C]`."""
    mask: Array
    places: Array
    """For each element of the mask: nothing, y and x, or z, y and x."""
    channels: tuple[int, ...]
    """Each one's number in the input."""
    names: tuple[str, ...]
    """Each channel's, if they have names."""
    bags: tuple[str, ...]
    """Each bag's name, if they have names."""
    k_high: int
    scored: bool

    @classmethod
    def load(cls, path: str) -> Rows:
        with np.load(path) as stored:
            values, mask, places, channels, names, bags, k_high, scored = (
                stored[name] for name in cls._fields
            )
        listed = (tuple(each.tolist()) for each in (channels, names, bags))
        return cls._make([values, mask, places, *listed, int(k_high), bool(scored)])

    def save(self, file: BinaryIO) -> None:
        np.savez(file, **self._asdict())

    @property
    def headings(self) -> list[str]:
        return _headings(self.places.shape[2])

    @property
    def name_of(self) -> dict[int, str]:
        """Each channel's name by its number. Empty if they have no names."""
        return dict(zip(self.channels, self.names, strict=False))

    def ranks(self) -> Iterator[tuple[int, str, int]]:
        """The channel, side and rank of each element of a mask's row."""
        k_low = self.mask.shape[1] // len(self.channels) - self.k_high
        return (
            (channel, side, rank)
            for side, count in (("high", self.k_high), ("low", k_low))
            for channel in self.channels
            for rank in range(1, count + 1)
        )

    def numbers(self) -> Iterator[Iterator[float]]:
        """Each bag's values as Python numbers."""
        return (_items(row.view(np.uint8) if row.dtype.kind == "b" else row) for row in self.values)

    def entries(self) -> Iterator[Entry]:
        """The lines of a long table: one for each rank, or for each score."""
        for bag, values in enumerate(self.numbers()):
            sample = self.bags[bag] if self.bags else bag
            if self.scored:
                for channel, value in zip(self.channels, values, strict=True):
                    yield Entry(sample, channel, "score", None, value, None, ())
                continue
            found = zip(values, _items(self.mask[bag]), _items(self.places[bag]), strict=True)
            for where, (value, index, place) in zip(self.ranks(), found, strict=True):
                whole = tuple(int(at) if float(at).is_integer() else at for at in place)
                yield Entry(sample, *where, value, index, whole if index >= 0 else ())


def _items(array: Array) -> Iterator[Any]:
    """The items of `array.tolist()`, made a few at a time, since each takes dozens of bytes."""
    for first in range(0, len(array), _LISTED_AT_ONCE):
        yield from array[first : first + _LISTED_AT_ONCE].tolist()


def write_table(path: str, parts: Mapping[str, Rows], wide: bool, readers: Readers) -> None:
    """Write one table of `parts`, which has each input's rows by its path."""
    write = _write_npz if suffix_of(path) == ".npz" else _write_wide if wide else _write_long
    with staged(readers) as staging:
        try:
            write(staging.open(path), parts)
        except FracpoolError as error:
            raise FracpoolError(f"table {path}: {error}") from error


def is_table(path: str) -> bool:
    """Whether `write_table` wrote this file."""
    import zipfile

    with suppress(OSError, zipfile.BadZipFile), open(path, "rb") as file:
        if suffix_of(path) == ".csv":
            return bool(_OUR_HEADER.match(file.readline(1024)))
        return set(zipfile.ZipFile(file).namelist()) == _OUR_ARRAYS
    return False


def _write_long(file: BinaryIO, parts: Mapping[str, Rows]) -> None:
    axes = max(2, *(rows.places.shape[2] for rows in parts.values()))
    has_names = any(rows.names for rows in parts.values())

    def lines() -> Iterator[list[object]]:
        yield ["input", *_headings(axes), *(["name"] if has_names else [])]
        for path in sorted(parts):
            cell, names = _path_cell(path), parts[path].name_of
            for sample, channel, *fields, place in parts[path].entries():
                bag = _text_cell(sample) if isinstance(sample, str) else sample
                absent_axes = [None] * (axes - len(place))
                line: list[object] = [cell, bag, channel, *fields, *absent_axes, *place]
                yield [*line, _text_cell(names.get(channel, ""))] if has_names else line

    _write_lines(file, parts, lines())


def _write_wide(file: BinaryIO, parts: Mapping[str, Rows]) -> None:
    def lines() -> Iterator[Iterable[object]]:
        yield chain(["input"], (c if c.isidentifier() else _text_cell(c) for c in _columns(parts)))
        for path in sorted(parts):
            for bag, row in zip(_bag_names(path, parts[path]), parts[path].numbers(), strict=True):
                yield chain([_path_cell(bag)], row)

    _write_lines(file, parts, lines())


def _write_lines(
    file: BinaryIO, parts: Mapping[str, Rows], lines: Iterable[Iterable[object]]
) -> None:
    texts = (text for path, rows in parts.items() for text in (path, *rows.names, *rows.bags))
    # Spreadsheets need the byte-order mark to see UTF-8, and other readers do best without one.
    encoding = "utf-8" if all(text.isascii() for text in texts) else "utf-8-sig"
    text = io.TextIOWrapper(file, encoding, "backslashreplace", newline="")
    for fields in lines:
        # In pieces, since a line of a wide table can have millions of cells.
        cells, comma = ("" if field is None else str(field) for field in fields), ""
        while some := list(islice(cells, _LISTED_AT_ONCE)):
            text.write(comma + ",".join(some))
            comma = ","
        text.write("\n")
    text.detach()


def _bag_names(path: str, rows: Rows) -> list[str]:
    """What a wide table calls each of an input's bags."""
    if len(rows.values) == 1 and not rows.bags:
        return [path]
    return [f"{path}[{bag}]" for bag in rows.bags or range(len(rows.values))]


def _columns(parts: Mapping[str, Rows]) -> Iterator[str]:
    """The names of a row's values, which must be the same for all."""
    path, first = min(parts), parts[min(parts)]
    for other, rows in sorted(parts.items()):
        _check_alike(path, first, other, rows)
    is_named_alike = all(rows.names == first.names for rows in parts.values())
    names = first.name_of if is_named_alike else {}
    uses = Counter(names.values())
    titles = {channel: f"c{channel}" for channel in first.channels}
    for channel, name in names.items():
        titles[channel] = name if uses[name] == 1 else f"{name}_c{channel}"
    if first.scored:
        return (f"{titles[channel]}_score" for channel in first.channels)
    return (f"{titles[channel]}_{side}{rank}" for channel, side, rank in first.ranks())


def _check_alike(path: str, first: Rows, other: str, rows: Rows) -> None:
    """Refuse two inputs whose values would not fall under the same columns."""
    if len(rows.channels) != len(first.channels):
        raise FracpoolError(
            f"rows must be equally long, but {path} has {len(first.channels)} channels and {other} "
            f"has {len(rows.channels)} channels; say which axis holds them with --layout, such as "
            "CHW for feature maps, or choose some with --channels"
        )
    if rows.names != first.names and sorted(rows.names) == sorted(first.names):
        raise FracpoolError(
            f"{path} and {other} have their channels in different orders; fix one with --key"
        )
    same_ranks = (rows.k_high, rows.mask.shape[1]) == (first.k_high, first.mask.shape[1])
    if not (first.scored or same_ranks):
        raise FracpoolError(
            f"rows must be equally long, but a share gives {path} {first.values.shape[1]} "
            f"values and {other} {rows.values.shape[1]}; use --score, or give k as a count"
        )


def _path_cell(path: str) -> str:
    """A path as a CSV cell. A leading "./" keeps it from starting a formula."""
    if path == STDIO:
        return _text_cell("<stdin>")
    return _text_cell(f"./{path}" if _may_be_formula(path) else path)


def _text_cell(text: str) -> str:
    """Text as a quoted CSV cell. A leading apostrophe keeps it from starting a formula."""
    if _may_be_formula(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"'


def _may_be_formula(text: str) -> bool:
    return text.startswith(_FORMULA_STARTS) or text[:1].isspace()


def _write_npz(file: BinaryIO, parts: Mapping[str, Rows]) -> None:
    names, longest = sorted(parts), max(map(len, _columns(parts)))
    common = np.result_type(*{rows.values.dtype for rows in parts.values()})
    for name in names:
        dtype = parts[name].values.dtype
        if dtype.name in ("int64", "uint64") and common.kind == "f":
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
        columns=np.fromiter(_columns(parts), f"U{longest}"),
        values=np.concatenate([parts[name].values for name in names]),
        mask=np.concatenate(
            [np.pad(m, ((0, 0), (0, width - m.shape[1])), constant_values=-1) for m in masks]
        ),
    )
