"""The part of an input that a page holds: all of it, if that is not too much."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fracpool_cli.render.planes import Choice, zoomed
from fracpool_cli.settings import memory
from fracpool_cli.settings.pictures import PictureSettings

_SMALLEST_LIMIT = 400_000
"""Bytes that leave room for data beside the page's own script, whatever the memory budget."""
_MOST_CHANNELS = 10_000
_PROBED = 0.03
"""The share of a page that is packed on trial, to learn how well the input packs."""


@dataclass(frozen=True)
class Excerpt:
    samples: tuple[range, ...]
    channels: range
    places: tuple[range, ...]
    """`[*depths, y, x]`."""

    @property
    def box(self) -> tuple[range, ...]:
        return (*self.samples, self.channels, *self.places)

    @property
    def origin(self) -> list[int]:
        return [span.start for span in self.box]

    @property
    def planes(self) -> int:
        return math.prod(map(len, (*self.samples, self.channels)))

    @property
    def elements(self) -> int:
        return math.prod(map(len, self.box))


def _largest_page() -> int:
    """In bytes: under 30 MB at the usual memory budget."""
    return max(memory.BUDGET * 11 // 100, _SMALLEST_LIMIT)


def _largest_unpacked() -> int:
    """What the browser may hold of a page's arrays, in bytes."""
    return max(memory.BUDGET * 3 // 8, _SMALLEST_LIMIT)


def whole_excerpt(choice: Choice) -> Excerpt:
    planes = choice.planes
    samples, places = (tuple(map(range, size)) for size in (planes.sample_shape, planes.size))
    return Excerpt(samples, range(planes.channel_count), places)


def fitted_page(
    build: Callable[[Excerpt], bytes],
    whole: Excerpt,
    choice: Choice,
    centre: Sequence[int],
    look: PictureSettings,
    bytes_each: float,
) -> bytes:
    """The page of the largest excerpt that fits, which only packing the data can tell."""
    allowed = _largest_unpacked() / bytes_each
    if whole.elements > allowed:
        probe = _narrowed(whole, choice, centre, look, allowed * _PROBED)
        allowed = min(allowed, _likely_to_fit(probe, len(build(probe))))
    while True:
        excerpt = _narrowed(whole, choice, centre, look, allowed)
        page = build(excerpt)
        if len(page) <= _largest_page() or allowed < 1:
            return page
        allowed = min(0.9 * allowed, _likely_to_fit(excerpt, len(page)))
        del page


def _likely_to_fit(excerpt: Excerpt, page_size: int) -> float:
    return 0.9 * excerpt.elements * _largest_page() / page_size


def _narrowed(
    whole: Excerpt, choice: Choice, centre: Sequence[int], look: PictureSettings, allowed: float
) -> Excerpt:
    """Samples go first, then channels, then slices, and rows and columns last."""
    box, kept = list(whole.box), len(whole.samples)
    middle = [*choice.sample_index, choice.channel, *centre]
    if look.zoom and whole.elements > allowed:
        box[-2:] = zoomed(look.zoom, choice.planes.size[-2:])
        middle[-2:] = [span[len(span) // 2] for span in box[-2:]]
    box[kept] = _around(box[kept], choice.channel, _MOST_CHANNELS)

    def narrow(axis: int, least: int) -> None:
        others = math.prod(map(len, box)) // len(box[axis])
        box[axis] = _around(box[axis], middle[axis], max(least, int(allowed / others)))

    for axis in range(len(box) - 2):
        narrow(axis, 4 if axis == kept else 1)
    narrow(-2, max(1, math.isqrt(int(allowed / math.prod(map(len, box[:-2])) * 0.75))))
    narrow(-1, 1)
    return Excerpt(tuple(box[:kept]), box[kept], tuple(box[kept + 1 :]))


def _around(span: range, middle: int, length: int) -> range:
    start = max(span.start, min(middle - length // 2, span.stop - length))
    return range(start, min(start + length, span.stop))
