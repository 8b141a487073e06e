"""Say where their windows lie, where those are not the right ones."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fracpool_cli.checking.grid_inference.grids import GridFinder
from fracpool_cli.checking.mistakes import Mistake
from fracpool_cli.checking.trial import Bounds, is_by_plane
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import axis_names

_MOST_NAMED = 3
_MOST_LISTED = 16


def their_windows(finder: GridFinder, right: Bounds, was_given: bool) -> Iterator[Mistake]:
    """As changes to the `right` windows if those were given, and else as a list."""
    trial, bounds, names = finder.trial, finder.windows, axis_names(finder.trial.layout)
    if not all((ends - starts == 1).all() for starts, ends in bounds):
        bounds, how = _most_like(right, finder), "no scheme that fracpool knows has their windows"
    elif all((np.diff(starts) == 1).all() for starts, _ in bounds):
        how = "their result is a crop of the input"
    else:
        how = "each of their windows is one element, as in a nearest-neighbour resize"
    if was_given:
        how = "; ".join(filter(None, map(_changes, names, right, bounds)))
    else:
        how += "; the first plane's: " if is_by_plane(bounds) else ": "
        how += "; ".join(map(_listed, names, bounds))
    if how:
        yield Mistake("window", how, trial.result(trial.layer(bounds)))


def _most_like(right: Bounds, finder: GridFinder) -> Bounds:
    """Of all the windows that give their values, those that are most like `right`."""
    bounds = []
    for (starts, ends), limits in zip(right, finder.limits, strict=True):
        starts = np.clip(starts, limits.lowest_starts, limits.highest_starts)
        ends = np.clip(ends, limits.lowest_ends, limits.highest_ends)
        bounds.append((np.sort(starts), np.sort(np.maximum(ends, starts + 1))))
    return finder.windows if finder.loose.count_wrong(bounds) else bounds


def _listed(name: str, windows: tuple[Array, Array]) -> str:
    spans = [f"{a}:{b}" for a, b in np.stack(windows, -1)[0, :_MOST_LISTED]]
    return " ".join([name, *spans] if len(spans) == windows[0].shape[1] else [name, *spans, "..."])


def common_shift(old: tuple[Array, Array], new: tuple[Array, Array]) -> list[int] | None:
    """How far every start and end moved, but for the outer windows, which may be clipped."""
    moves = (np.stack(new, -1) - np.stack(old, -1))[:, 1:-1].reshape(-1, 2)
    is_common = len(moves) > 2 and moves[0].any() and (moves == moves[0]).all()
    return list(moves[0]) if is_common else None


def _changes(name: str, old: tuple[Array, Array], new: tuple[Array, Array]) -> str:
    """Which windows of one axis moved, in the first plane where any did."""
    before, after = np.broadcast_arrays(np.stack(old, -1), np.stack(new, -1))
    planes, windows = np.nonzero((before != after).any(2))
    if len(planes) == 0:
        return ""
    plane, windows = planes[0], windows[planes == planes[0]]
    where = name if len(before) == 1 else f"{name} of plane {plane}"
    if shift := common_shift(old, new):
        return "{}: every start is off by {:+}, and every end by {:+}".format(where, *shift)
    phrases = [
        "window {} is {}:{}, not {}:{}".format(at, *after[plane, at], *before[plane, at])
        for at in windows[:_MOST_NAMED]
    ]
    if len(windows) > _MOST_NAMED:
        phrases.append(f"and {len(windows) - _MOST_NAMED} more")
    return f"{where}: {', '.join(phrases)}"
