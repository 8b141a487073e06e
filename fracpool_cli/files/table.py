"""Many inputs' Weldon results as one table."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from typing import BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.engine.dtypes import Array, as_numbers, is_bfloat16
from fracpool_cli.errors import FracpoolError


class Entry(NamedTuple):
    sample: int
    channel: int
    side: str
    rank: int | None
    value: float
    instance: int | None
    place: tuple[float, ...]


class Rows(NamedTuple):
    """One input's part of the table."""

    values: Array
    """`[N, C*k]` as `weldon_pool` orders them, or scores `[N, C]`."""
    mask: Array
    places: Array
    """For each element of the mask: nothing, y and x, or z, y and x."""
    channels: int
    k_high: int
    scored: bool

    @classmethod
    def of(
        cls, values: Array, mask: Array, places: Array, channels: int, k_high: int, scored: bool
    ) -> Rows:
        """With bfloat16, which no reader of tables knows, as the float32 that equals it."""
        plain = as_numbers(values) if is_bfloat16(values.dtype) else values
        return cls(plain, mask, as_numbers(places), channels, k_high, scored)

    @classmethod
    def load(cls, path: str) -> Rows:
        with np.load(path) as stored:
            values, mask, places, channels, k_high, scored = (stored[name] for name in cls._fields)
        return cls(values, mask, places, int(channels), int(k_high), bool(scored))

    def save(self, file: BinaryIO) -> None:
        np.savez(file, **self._asdict())

    def entries(self) -> Iterator[Entry]:
        k_low = self.mask.shape[1] // self.channels - self.k_high
        ranks = [
            (channel, side, rank)
            for side, count in (("high", self.k_high), ("low", k_low))
            for channel in range(self.channels)
            for rank in range(1, count + 1)
        ]
        for sample, row in enumerate(self.values):
            values = (row.view(np.uint8) if row.dtype.kind == "b" else row).tolist()
            if self.scored:
                for channel, value in enumerate(values):
                    yield Entry(sample, channel, "score", None, value, None, ())
                continue
            found = zip(
                ranks, values, self.mask[sample].tolist(), self.places[sample].tolist(), strict=True
            )
            for where, value, index, place in found:
                whole = tuple(int(at) if float(at).is_integer() else at for at in place)
                yield Entry(sample, *where, value, index, whole if index >= 0 else ())


def write_csv(file: BinaryIO, parts: Mapping[str, Rows]) -> None:
    axes = ["z", "y", "x"][-max(2, *(rows.places.shape[2] for rows in parts.values())) :]
    # Spreadsheets need the byte-order mark to see UTF-8, and other readers do best without one.
    encoding = "utf-8" if all(name.isascii() for name in parts) else "utf-8-sig"
    text = io.TextIOWrapper(file, encoding, "backslashreplace", newline="")
    text.write(
        ",".join(["input", "sample", "channel", "side", "rank", "value", "index", *axes]) + "\n"
    )
    for name in sorted(parts):
        cell = _text_cell(name)
        for *fields, place in parts[name].entries():
            cells = (
                "" if f is None else str(f)
                for f in (*fields, *[None] * len(axes[len(place) :]), *place)
            )
            text.write(f"{cell},{','.join(cells)}\n")
    text.detach()


def _text_cell(name: str) -> str:
    """Always quoted. "./" keeps a name from starting a formula, and still names the same file."""
    if name == "-":
        name = "<stdin>"
    elif name.lstrip()[:1] in "=+-@" or name[0].isspace():
        name = f"./{name}"
    return '"' + name.replace('"', '""') + '"'


def write_npz(file: BinaryIO, parts: Mapping[str, Rows]) -> None:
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
