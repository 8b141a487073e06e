"""Choose the part of an input that a page holds: all of it, if that is not too much."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.planes import Choice, Planes, centred, zoomed
from fracpool_cli.render.style import span_text
from fracpool_cli.settings import memory
from fracpool_cli.settings.outputs import PictureSettings

_SMALLEST_LIMIT = 400_000
"""Bytes that leave room for data beside the page's own script, whatever the memory budget."""
_MOST_CHANNELS = 10_000
_PROBED = 0.03
"""The share of a page that is packed on trial, to learn how well the input packs."""


@dataclass(frozen=True)
class Excerpt:
    """A box of an input or a result, in the order of display."""

    samples: tuple[range, ...]
    channels: range
    places: tuple[range, ...]
    """`[*depths, y, x]`."""

    @classmethod
    def whole(cls, planes: Planes) -> Excerpt:
        samples, places = (tuple(map(range, size)) for size in (planes.sample_shape, planes.size))
        return cls(samples, range(planes.channel_count), places)

    @property
    def box(self) -> tuple[range, ...]:
        return (*self.samples, self.channels, *self.places)

    @property
    def origin(self) -> list[int]:
        return [span.start for span in self.box]

    @property
    def elements(self) -> int:
        return math.prod(map(len, self.box))

    def sample_numbers(self, planes: Planes) -> Array:
        """Its samples, counted through all of the input's sample axes."""
        if not self.samples:
            return np.zeros(1, int)
        return np.ravel(np.ravel_multi_index(np.ix_(*self.samples), planes.sample_shape))

    def notes(self, planes: Planes, advise: bool = True) -> list[str]:
        """A sentence on what the page leaves out, if anything. `advise` points to `--zoom`."""
        whole, nouns = self.whole(planes), [*planes.sample_nouns, "channel", *planes.place_nouns]
        parts = [
            f"{span_text(noun, held)} of {len(span)}"
            for noun, held, span in zip(nouns, self.box, whole.box, strict=True)
            if held != span
        ]
        note = f"The input is too large for one page. This one holds {', '.join(parts)}."
        if advise and self.places[-2:] != whole.places[-2:]:
            note += " Choose another region with --zoom Y,X,H,W."
        return [note] if parts else []


def fitted_page(
    build: Callable[[Excerpt], bytes],
    whole: Excerpt,
    choice: Choice,
    centre: Sequence[int],
    look: PictureSettings,
    bytes_each: float,
) -> bytes:
    """Build the page of the largest excerpt that fits, which only packing the data can tell.

    It lies around `centre`. An element takes about `bytes_each` of the browser's memory.
    """
    largest_page = max(memory.BUDGET * 11 // 100, _SMALLEST_LIMIT)  # Usually just under 30 MB.
    allowed = max(memory.BUDGET * 3 // 8, _SMALLEST_LIMIT) / bytes_each

    def likely_to_fit(excerpt: Excerpt, page: bytes) -> float:
        return 0.9 * excerpt.elements * largest_page / len(page)

    if whole.elements > allowed:
        probe = _narrowed(whole, choice, centre, look, allowed * _PROBED)
        allowed = min(allowed, likely_to_fit(probe, build(probe)))
    while True:
        excerpt = _narrowed(whole, choice, centre, look, allowed)
        page = build(excerpt)
        if len(page) <= largest_page or allowed < 1:
            return page
        allowed = min(0.9 * allowed, likely_to_fit(excerpt, page))
        del page


def _narrowed(
    whole: Excerpt, choice: Choice, centre: Sequence[int], look: PictureSettings, allowed: float
) -> Excerpt:
    """Cut down to `allowed` elements: first samples, then channels, slices, rows and columns."""
    box, kept = list(whole.box), len(whole.samples)
    middle = [*choice.sample_index, choice.channel, *centre]
    if look.zoom and whole.elements > allowed:
        box[-2:] = zoomed(look.zoom, choice.planes.size[-2:])
        middle[-2:] = [span[len(span) // 2] for span in box[-2:]]
    box[kept] = centred(box[kept], choice.channel, _MOST_CHANNELS)

    def narrow(axis: int, least: int) -> None:
        others = math.prod(map(len, box)) // len(box[axis])
        box[axis] = centred(box[axis], middle[axis], max(least, int(allowed / others)))

    for axis in range(len(box) - 2):
        narrow(axis, 4 if axis == kept else 1)
    narrow(-2, max(1, math.isqrt(int(allowed / math.prod(map(len, box[:-2])) * 0.75))))
    narrow(-1, 1)
    return Excerpt(tuple(box[:kept]), box[kept], tuple(box[kept + 1 :]))
