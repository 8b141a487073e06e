"""Colours for the classes of a label mask."""

from __future__ import annotations

import colorsys
from dataclasses import replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.fractional.classes import ClassCounts
from fracpool_cli.render.planes import Planes
from fracpool_cli.render.style import BLUE, GREEN, ORANGE, PAPER, PINK, VERMILION, YELLOW
from fracpool_cli.render.views import Source

_FIRST = ((0, 0, 0), GREEN, ORANGE, BLUE, YELLOW, PINK, VERMILION)
_IGNORED = 255
"""By custom no class at all, so it is white."""
_HUE_STEP = 0.381966
"""The golden angle as a share of a turn, which keeps any number of hues apart."""
_MOST_COLOURED, _MOST_LISTED = 4096, 24


def with_classes(source: Source, class_counts: ClassCounts) -> Source:
    """With a palette if the file has none, since as greys 1 and 2 would look alike."""
    if source.data.dtype.kind not in "iu" or Planes(source).channel_count > 1:
        return source
    classes = sorted({int(each[0]) for counts in class_counts.values() for each in counts})
    if not classes or classes[0] < 0 or classes[-1] >= _MOST_COLOURED:
        return source
    return replace(
        source,
        palette=_palette(classes[-1] + 1) if source.palette is None else source.palette,
        classes=tuple(classes) if len(classes) <= _MOST_LISTED else (),
    )


def _palette(count: int) -> Array:
    """A class has the same colour in every mask."""
    others = (
        [255 * part for part in colorsys.hls_to_rgb(n * _HUE_STEP % 1, 0.35 + n % 3 / 5, 0.6)]
        for n in range(len(_FIRST), count)
    )
    palette = np.array([*_FIRST, *others]).astype(np.uint8)
    palette[_IGNORED : _IGNORED + 1] = PAPER
    return palette
