"""The part of a plane to magnify, when none was asked for."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fracpool_cli.render.colours import ColourScale
from fracpool_cli.render.figures.lattice import Lattice
from fracpool_cli.render.figures.marks import AxisMarks
from fracpool_cli.render.figures.section import Section
from fracpool_cli.render.planes import Patch, Region

_CLEAR_STEP = 20
"""Pixels between windows at which a whole plane is clear enough as it is."""
_CANDIDATES, _SAMPLES = 24, 6


def default_region(section: Section, scale: ColourScale, width: int, height: int) -> Region:
    """For a panel of this size: everything if it is clear, or else some windows with detail."""
    axes, whole = (section.y, section.x), (range(section.size[0]), range(section.size[1]))
    rulers = zip(axes, Lattice.fitted(whole, width, height), strict=True)
    if all(axis.windows.count * _CLEAR_STEP <= ruler.pixels for axis, ruler in rulers):
        return whole
    steps = [axis.step for axis in axes if axis.windows.size > 1]
    widest = max(axis.windows.widths[1] for axis in axes)
    # A comparison is about numbers, which need larger cells.
    least = 20 if section.view.theirs is None else 8
    across = min(max(least, 0.35 * least * max(steps), 2.5 * widest), 50 * min(steps))
    across *= 1.3 if width > 2 * height else 1
    down = across * min(0.75, height / width)
    if section.focus is None:
        y, x = _busiest(section.plane, scale, (down, across))
    else:
        windows = section.y.window(section.focus[0]), section.x.window(section.focus[1])
        y, x = (window[len(window) // 2] for window in windows)
    return _around(section.y, y, down), _around(section.x, x, across)


def _around(axis: AxisMarks, centre: int, length: float) -> range:
    """Widened to whole windows, unless those are large."""
    start = int(max(0, min(centre - length / 2, axis.windows.size - length)))
    span = range(start, min(start + math.ceil(length), axis.windows.size))
    seen = axis.meeting(span)
    if seen and axis.windows.widths[1] <= length / 3:
        return range(axis.window(seen[0]).start, axis.window(seen[-1]).stop)
    return span


def _busiest(plane: Patch, scale: ColourScale, lengths: tuple[float, float]) -> list[int]:
    """The centre of the candidate region whose brightness varies most, favouring the middle."""
    places = []
    for n, length in zip(plane.shape, lengths, strict=False):
        corners = np.linspace(0, max(0, n - length), _CANDIDATES).astype(int)
        offsets = (np.arange(_SAMPLES) * length / _SAMPLES).astype(int)
        places.append(np.minimum(corners[:, None] + offsets, n - 1))
    # A copy of the scale, so that what is only sampled here stays out of the legend.
    rgba = replace(scale).paint(plane[np.ix_(*(axis.reshape(-1) for axis in places))])
    brightness = rgba[..., :3].sum(2) * (rgba[..., 3] / 255)
    detail = brightness.reshape((_CANDIDATES, _SAMPLES) * 2).std((1, 3))
    nearness = 1 - np.abs(np.linspace(-0.3, 0.3, _CANDIDATES))
    best = np.unravel_index(((detail + 1) * np.outer(nearness, nearness)).argmax(), detail.shape)
    return [int(axis[at, _SAMPLES // 2]) for axis, at in zip(places, best, strict=True)]
