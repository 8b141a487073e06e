"""The classes of label masks: how many pixels each has, and which should win."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.arrays.pixels import ranking_missing, ranking_plane
from fracpool_cli.engine.tiles import Box
from fracpool_cli.settings.operators import COLOUR, ONE_HOT, RARE_OR_FOREGROUND, PoolSettings

Class = tuple[float, ...]
"""A number, or a colour's channels."""
ClassCounts = dict[tuple[int, ...], Counter[Class]]
"""Each mask's pixels by class, by the mask's place along the axes that tell masks apart."""

_IGNORE_LABEL: Class = (255,)
"""By custom, what an 8-bit mask has where the class is unknown."""
_NO_HOT_CHANNEL: Class = (-1,)


def count_classes(
    x: Array,
    layout: str,
    settings: PoolSettings,
    missing: Missing | None,
    corner: Sequence[int],
    into: ClassCounts,
) -> None:
    """Add the pixels of a block that lies at `corner`. NaN and what is missing are no class."""
    x, missing = _class_values(x, layout, settings, missing)
    coloured = _is_coloured(layout, settings)
    for place, box in _masks(x.shape, layout, coloured, corner):
        classes, which, lengths = _runs(x, box, layout, coloured, missing)
        counts = np.bincount(which, lengths, len(classes)).astype(np.int64).tolist()
        found = {each: n for each, n in zip(classes, counts, strict=True) if each is not None}
        into.setdefault(place, Counter()).update(found)


def class_ranks(
    x: Array,
    layout: str,
    settings: PoolSettings,
    missing: Missing | None,
    corner: Sequence[int],
    class_counts: ClassCounts,
) -> Array:
    """For each pixel a number that is higher for a class that should win, and 0 for no class."""
    is_8_bit = x.dtype == np.uint8
    x, missing = _class_values(x, layout, settings, missing)
    coloured = _is_coloured(layout, settings)
    shape = [
        1 if coloured and letter == "C" else n for n, letter in zip(x.shape, layout, strict=True)
    ]
    ranks = np.empty(shape, np.min_scalar_type(max(map(len, class_counts.values()))))
    for place, box in _masks(x.shape, layout, coloured, corner):
        ordered = classes_in_order(class_counts[place], settings, is_8_bit)
        order: dict[Class | None, int] = {each: rank for rank, each in enumerate(ordered[::-1], 1)}
        classes, which, lengths = _runs(x, box, layout, coloured, missing)
        table = np.array([order.get(each, 0) for each in classes], ranks.dtype)
        ranks[box] = np.repeat(table[which], lengths).reshape(ranks[box].shape)
    return ranks


def vanished(before: ClassCounts, after: ClassCounts) -> list[Class]:
    """The classes that some mask had, and has no more."""
    left = defaultdict(Counter, after)
    return sorted(
        {each for place, had in before.items() for each in had.keys() - left[place].keys()}
    )


def unlabelled_class(
    counts: Mapping[Class, int], settings: PoolSettings, is_8_bit: bool
) -> Class | None:
    """What marks a mask's pixels that have no label. It ranks last, unless a priority lists it."""
    if settings.rank_by == ONE_HOT:
        return _NO_HOT_CHANNEL
    return _IGNORE_LABEL if is_8_bit and not _is_binary(counts) else None


def classes_in_order(
    counts: Mapping[Class, int], settings: PoolSettings, is_8_bit: bool
) -> list[Class]:
    """The winner first. Among classes that the priority does not tell apart, the highest wins."""
    priority = settings.priority or ()
    strength: dict[Class, float] = {}
    if priority == RARE_OR_FOREGROUND and _is_binary(counts):
        strength = {each: 0 if _is_background(each) else 1 for each in counts}
    elif isinstance(priority, str):
        strength = {each: -count for each, count in counts.items()}
    if (unlabelled := unlabelled_class(counts, settings, is_8_bit)) is not None:
        strength[unlabelled] = -math.inf
    if not isinstance(priority, str):
        strength |= {(each,): len(priority) - at for at, each in enumerate(priority)}
    return sorted(counts, key=lambda each: (strength.get(each, 0), each), reverse=True)


def _is_binary(counts: Mapping[Class, int]) -> bool:
    """True for a mask of 0 and one other value."""
    return len(counts) == 2 and any(map(_is_background, counts))


def _is_background(label: Class) -> bool:
    """True for 0, and for black whatever its alpha."""
    return not any(label[:3])


def _is_coloured(layout: str, settings: PoolSettings) -> bool:
    return settings.rank_by == COLOUR and "C" in layout


def _class_values(
    x: Array, layout: str, settings: PoolSettings, missing: Missing | None
) -> tuple[Array, Missing | None]:
    """One-hot pixels as the numbers of their classes. Other labels stay as they are."""
    if settings.rank_by != ONE_HOT:
        return x, missing
    axis = layout.index("C")
    return ranking_plane(x, axis, ONE_HOT), ranking_missing(x, axis, ONE_HOT, missing or Missing())


def _masks(
    shape: Sequence[int], layout: str, coloured: bool, corner: Sequence[int]
) -> Iterator[tuple[tuple[int, ...], Box]]:
    apart = [axis for axis, letter in enumerate(layout) if letter in ("N" if coloured else "NC")]
    for index in np.ndindex(*(shape[axis] for axis in apart)):
        at = dict(zip(apart, index, strict=True))
        box = tuple(slice(at[a], at[a] + 1) if a in at else slice(None) for a in range(len(shape)))
        yield tuple(corner[axis] + at[axis] for axis in apart), box


def _runs(
    x: Array, box: Box, layout: str, coloured: bool, missing: Missing | None
) -> tuple[list[Class | None], Array, Array]:
    """One mask as runs of equal pixels, which are few: its classes, and each run's and length."""
    mask, (value, where) = as_numbers(x[box]), missing.part(x.shape, box) if missing else Missing()
    channels = list(np.moveaxis(mask, layout.index("C"), 0)) if coloured else [mask]
    marks = [] if where is None else [where.all(layout.index("C")) if coloured else where]
    columns = [each.reshape(-1) for each in channels + marks]
    changes = np.ones(len(columns[0]), bool)
    np.not_equal(columns[0][1:], columns[0][:-1], changes[1:])
    for column in columns[1:]:
        changes[1:] |= column[1:] != column[:-1]
    starts = np.flatnonzero(changes)
    pixels = np.stack([column[starts] for column in columns[: len(channels)]], 1)
    absent = is_missing(pixels, Missing(value)).all(1) | (pixels != pixels).any(1)
    absent |= columns[-1][starts] if marks else False
    present = pixels[~absent] if coloured else pixels[~absent, 0]
    found, inverse = np.unique(present, return_inverse=True, axis=0 if coloured else None)
    which = np.zeros(len(starts), np.intp)
    which[~absent] = inverse.reshape(-1) + 1
    classes: list[Class | None] = [
        None,
        *map(tuple, found.reshape(len(found), len(channels)).tolist()),
    ]
    return classes, which, np.diff(starts, append=len(changes))
