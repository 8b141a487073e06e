"""One input's part of a Weldon table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array

MOST_SHOWN = 64
"""A single input's rows are shown in the terminal if they have no more values than this."""


def headings(axes: int) -> list[str]:
    """The names of an entry's fields, with a position of that many axes."""
    return ["sample", "channel", "side", "rank", "value", "index", *"zyx"[3 - axes :]]


class Entry(NamedTuple):
    sample: int | str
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
        return headings(self.places.shape[2])

    @property
    def name_of(self) -> dict[int, str]:
        """By channel number. Empty if they have no names."""
        return dict(zip(self.channels, self.names, strict=False))

    @property
    def ranks(self) -> list[tuple[int, str, int]]:
        """The channel, side and rank of each element of a mask's row."""
        k_low = self.mask.shape[1] // len(self.channels) - self.k_high
        return [
            (channel, side, rank)
            for side, count in (("high", self.k_high), ("low", k_low))
            for channel in self.channels
            for rank in range(1, count + 1)
        ]

    def numbers(self) -> Iterator[list[float]]:
        """Each bag's values as Python numbers."""
        return (
            (row.view(np.uint8) if row.dtype.kind == "b" else row).tolist() for row in self.values
        )

    def entries(self) -> Iterator[Entry]:
        ranks = [] if self.scored else self.ranks
        for bag, values in enumerate(self.numbers()):
            sample = self.bags[bag] if self.bags else bag
            if self.scored:
                for channel, value in zip(self.channels, values, strict=True):
                    yield Entry(sample, channel, "score", None, value, None, ())
                continue
            indices, places = self.mask[bag].tolist(), self.places[bag].tolist()
            for where, value, index, place in zip(ranks, values, indices, places, strict=True):
                whole = tuple(int(at) if float(at).is_integer() else at for at in place)
                yield Entry(sample, *where, value, index, whole if index >= 0 else ())
