"""The part of an input that a page holds: all of it, if that is not too much."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fracpool_cli.render.planes import Choice, zoomed
from fracpool_cli.settings.pictures import PictureSettings

LARGEST_PAGE = 29_500_000
LARGEST_UNPACKED = 100_000_000
_MOST_CHANNELS = 512
_PROBED = 0.03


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


def whole_cut(choice: Choice) -> Excerpt:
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
    """The page of the largest cut that fits. How well data packs shows only when it is packed."""
    allowed = LARGEST_UNPACKED / bytes_each
    if whole.elements > allowed:
        probe = _cut(whole, choice, centre, look, allowed * _PROBED)
        allowed = min(allowed, _likely_to_fit(probe, len(build(probe))))
    while True:
        cut = _cut(whole, choice, centre, look, allowed)
        page = build(cut)
        if len(page) <= LARGEST_PAGE or allowed < 1:
            return page
        allowed = min(0.9 * allowed, _likely_to_fit(cut, len(page)))
        del page


def _likely_to_fit(cut: Excerpt, page_size: int) -> float:
    return 0.9 * cut.elements * LARGEST_PAGE / page_size


def _cut(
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
