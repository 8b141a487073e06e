"""Notice when max pooling wipes the dark lines off a light page."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.image import Header

_SAMPLES = 1 << 16
_STEPS = (1, 7, 61, 509, 4093)  # Primes, so that samples do not fall in line with a page's rules.


class Ink:
    """Counts light and dark samples before and after pooling."""

    def __init__(self, white: int, channel: tuple[slice | int, ...]) -> None:
        self._white, self._channel = white, channel
        self._before, self._after = np.zeros(3), np.zeros(3)

    @classmethod
    def of(cls, header: Header) -> Ink | None:
        """None for what cannot be a page."""
        if not (header.colour and header.dtype.kind == "u" and header.nodata is None):
            return None
        green = [
            int(axis.size >= 3) if axis.role == "channel" else slice(None) for axis in header.axes
        ]
        return cls(header.colour.maximum or int(np.iinfo(header.dtype).max), tuple(green))

    def add(self, block: Array, result: Array) -> None:
        self._after += (counts := self._counts(result))
        if counts[1] > counts[0] / 2:
            self._before += self._counts(block)

    @property
    def notes(self) -> list[str]:
        (seen, light, dark), (results, light_results, dark_results) = self._before, self._after
        is_page = light > 0.7 * seen and light_results > 0.7 * results and dark > 0.001 * seen
        if not (is_page and dark_results / results < dark / seen / 2):
            return []
        return ["max erased most of the dark lines of this light page; --reduce min keeps them"]

    def _counts(self, values: Array) -> Array:
        """How many elements there are, and about how many of them are light, and dark."""
        shades = values[self._channel]
        step = next((step for step in _STEPS if shades.size <= step * _SAMPLES), _STEPS[-1])
        sample = shades.flat[::step] if step > 1 else shades
        light, dark = sample > int(0.65 * self._white), sample < int(0.45 * self._white)
        return np.array(
            [shades.size, step * np.count_nonzero(light), step * np.count_nonzero(dark)]
        )
