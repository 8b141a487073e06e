"""One input's part of a Weldon table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_bfloat16

MOST_SHOWN = 64
"""A single input's rows are shown in the terminal if they have no more values than this."""


def headings(axes: int) -> list[str]:
    """The names of an entry's fields, with a position of that many axes."""
    return ["sample", "channel", "side", "rank", "value", "index", *"zyx"[3 - axes :]]


class Entry(NamedTuple):
    sample: int
    channel: int
    side: str
    rank: int | None
    value: float
    instance: int | None
    place: tuple[float, ...]


class Rows(NamedTuple):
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

    @property
    def headings(self) -> list[str]:
        return headings(self.places.shape[2])

    @property
    def are_few(self) -> bool:
        return bool(self.values.size <= MOST_SHOWN)

    def save(self, file: BinaryIO) -> None:
        np.savez(file, **self._asdict())

    @property
    def ranks(self) -> list[tuple[int, str, int]]:
        """The channel, side and rank of each element of a mask's row."""
        k_low = self.mask.shape[1] // self.channels - self.k_high
        return [
            (channel, side, rank)
            for side, count in (("high", self.k_high), ("low", k_low))
            for channel in range(self.channels)
            for rank in range(1, count + 1)
        ]

    def numbers(self) -> Iterator[list[float]]:
        """Each bag's values as Python numbers."""
        return (
            (row.view(np.uint8) if row.dtype.kind == "b" else row).tolist() for row in self.values
        )

    def entries(self) -> Iterator[Entry]:
        ranks = [] if self.scored else self.ranks
        for sample, values in enumerate(self.numbers()):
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
