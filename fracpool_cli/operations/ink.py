"""Notice when max pooling wipes the dark lines off a light page."""

from __future__ import annotations

from bisect import bisect_left
from operator import add

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.image import Header

_SAMPLES = 1 << 16
_STEPS = (1, 7, 61, 509, 4093)  # Primes, so that samples do not fall in line with a page's rules.


class Ink:
    """Counts light and dark samples before and after pooling."""

    def __init__(self, white: int, channel: tuple[slice | int, ...]) -> None:
        self._white, self._channel = white, channel
        self._before, self._after = [0, 0, 0], [0, 0, 0]

    @classmethod
    def of(cls, header: Header) -> Ink | None:
        """None for what cannot be a page."""
        if header.colour is None or header.is_labels:
            return None
        if header.dtype.kind != "u" or header.nodata is not None:
            return None
        green = [
            int(axis.size >= 3) if axis.role == "channel" else slice(None) for axis in header.axes
        ]
        return cls(header.colour.maximum or 256**header.dtype.itemsize - 1, tuple(green))

    def add(self, block: Array, result: Array) -> None:
        seen, light, _ = self._count(result, self._after)
        if light > seen / 2:
            self._count(block, self._before)

    @property
    def notes(self) -> list[str]:
        (seen, light, dark), (results, light_results, dark_results) = self._before, self._after
        is_page = light > 0.7 * seen and light_results > 0.7 * results and dark > 0.001 * seen
        if not (is_page and dark_results / results < dark / seen / 2):
            return []
        return ["max erased most of the dark lines of this light page; --reduce min keeps them"]

    def _count(self, values: Array, totals: list[int]) -> tuple[int, int, int]:
        """Add how many elements there are, and about how many of them are light, and dark."""
        shades = values[self._channel]
        step = _STEPS[bisect_left(_STEPS, shades.size / _SAMPLES, hi=len(_STEPS) - 1)]
        sample = shades.flat[::step] if step > 1 else shades
        light = step * int(np.count_nonzero(sample > int(0.65 * self._white)))
        dark = step * int(np.count_nonzero(sample < int(0.45 * self._white)))
        counts = shades.size, light, dark
        totals[:] = map(add, totals, counts)
        return counts
