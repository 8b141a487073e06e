"""The classes of label masks: how many pixels each has, and which should win."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers, number_dtype
from fracpool_cli.engine.arrays.missing import Missing, held_value
from fracpool_cli.engine.arrays.pixels import ranking_missing, ranking_plane
from fracpool_cli.engine.backends import backend_for
from fracpool_cli.engine.threads import parallel_map, share
from fracpool_cli.engine.tiles import Box, blocks_of, memory_order
from fracpool_cli.settings.operators import COLOUR, ONE_HOT, RARE_OR_FOREGROUND, PoolSettings

Class = tuple[float, ...]
"""A number, or a colour's channels."""
ClassCounts = dict[tuple[int, ...], Counter[Class]]
"""Each mask's pixels by class, by the mask's place along the axes that tell masks apart."""

IGNORE_LABEL = 255
"""By custom, what an 8-bit mask has where the class is unknown."""
_NO_HOT_CHANNEL: Class = (-1,)
_FIRST_CLASSES, _LOW_CLASS, _HIGHEST_CLASS = 10, 33, 200
"""Datasets number their classes upwards: Cityscapes to 33, and COCO to 200."""
_FEW = 4
_MANY_SHADES = 32
_STRAY_SHARE = 0.002


def count_classes(
    x: Array,
    layout: str,
    settings: PoolSettings,
    missing: Missing | None,
    corner: Sequence[int],
    into: ClassCounts,
) -> None:
    """Add the classes of a block that lies at `corner` to `into`. NaN and missing are none."""
    x, missing = _class_values(x, layout, settings, missing)
    coloured = _is_coloured(layout, settings)
    pixels, marks = _channels_last(x, layout, coloured), _marks(x, layout, coloured, missing)
    nodata = held_value(missing.value, x.dtype) if missing else None
    for place, box in _masks(x.shape, layout, coloured, corner):
        labels = as_labels(pixels[box])
        if marks is not None:
            labels = labels[~marks[box]]
        counter = into.setdefault(place, Counter())
        if labels.size == 0:
            continue
        distinct, counts = count_labels(labels)
        found = distinct[:, None].view(number_dtype(x.dtype))[:, : pixels.shape[-1]]
        is_class = ~np.isnan(found).any(1)
        if nodata is not None:
            is_class &= (found != as_numbers(nodata)).any(1)
        classes = map(tuple, found[is_class].tolist())
        counter.update(dict(zip(classes, counts[is_class].tolist(), strict=True)))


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
    pixels, marks = _channels_last(x, layout, coloured), _marks(x, layout, coloured, missing)
    dtype = np.min_scalar_type(max(map(len, class_counts.values())))
    ranks = np.empty_like(pixels[..., 0], dtype)
    for place, box in _masks(x.shape, layout, coloured, corner):
        if classes := classes_in_order(class_counts[place], settings, is_8_bit):
            labels = as_labels(np.array(classes, number_dtype(x.dtype)))
            relabel(as_labels(pixels[box]), labels, _ranks(classes, dtype), ranks[box])
        else:
            ranks[box] = 0
    if marks is not None:
        ranks[marks] = 0
    return ranks


def classes_of_ranks(
    ranks: Array,
    layout: str,
    settings: PoolSettings,
    fill: Array,
    corner: Sequence[int],
    counts: ClassCounts,
) -> Array:
    """The reverse of `class_ranks`, for integer classes of the dtype of `fill`, which 0 becomes."""
    values = np.empty_like(ranks, fill.dtype)
    for place, box in _masks(ranks.shape, layout, False, corner):
        classes = classes_in_order(counts[place], settings, fill.dtype == np.uint8)
        old = np.append(_ranks(classes, ranks.dtype), np.zeros(1, ranks.dtype))
        new = np.append(np.array(classes, fill.dtype), fill)
        relabel(as_labels(ranks[box][..., None]), as_labels(old[:, None]), new, values[box])
    return values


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
    are_listed = isinstance(settings.priority, tuple) and not _is_binary(counts)
    if not (is_8_bit and (are_listed or _has_class_numbers(counts))):
        return None
    return next((each for each in counts if each[0] == IGNORE_LABEL), None)


def has_soft_edges(counts: Mapping[Class, int], is_8_bit: bool) -> bool:
    """True for a smoothed mask of 0 and 255, whose other values are no classes.

    >>> has_soft_edges({(0,): 900, (255,): 50} | {(n,): 9 for n in (20, 70, 120, 180, 230)}, True)
    True
    """
    black, shades, white = _greys(counts)
    if not (is_8_bit and white and len(shades) > _FEW):
        return False
    is_ramp = min(shades) <= _LOW_CLASS and max(shades) > _HIGHEST_CLASS
    is_mostly_black_and_white = black + white > sum(shades.values())
    has_no_regions = len(shades) > _MANY_SHADES or max(shades.values()) <= _FEW * white
    return is_ramp and is_mostly_black_and_white and has_no_regions


def classes_in_order(
    counts: Mapping[Class, int], settings: PoolSettings, is_8_bit: bool
) -> list[Class]:
    """The winner first. Among classes that the priority does not tell apart, the highest wins."""
    priority = settings.priority or ()
    strength: dict[Class, float] = {}
    if priority == RARE_OR_FOREGROUND and has_soft_edges(counts, is_8_bit):
        return sorted(counts, reverse=True)
    if priority == RARE_OR_FOREGROUND and _is_binary(counts):
        strength = {each: 0 if _is_background(each) else 1 for each in counts}
    elif isinstance(priority, str):
        strength = {each: -count for each, count in counts.items()}
    if (unlabelled := unlabelled_class(counts, settings, is_8_bit)) is not None:
        strength[unlabelled] = -math.inf
    if not isinstance(priority, str):
        strength |= {(each,): len(priority) - at for at, each in enumerate(priority)}
    return sorted(counts, key=lambda each: (strength.get(each, 0), each), reverse=True)


def _has_class_numbers(counts: Mapping[Class, int]) -> bool:
    """True if the values beside 0 and 255 look like classes, and not like greys or stray pixels."""
    black, others, white = _greys(counts)
    if not others or max(others) > _HIGHEST_CLASS:
        return False
    if black and min(others) > _LOW_CLASS:  # Such as 0, 128 and 255.
        return False
    total = sum(others.values())
    if total <= max(_FEW, _STRAY_SHARE * sum(counts.values())) and white > _FEW * total:
        return False
    # An edge on both sides of a line has twice the line's pixels.
    are_more_than_edges = max(others.values()) > 2 * white
    are_first_classes = max(others) <= (_LOW_CLASS if len(others) > _FEW else _FIRST_CLASSES)
    return are_more_than_edges or are_first_classes


def _greys(counts: Mapping[Class, int]) -> tuple[int, dict[float, int], int]:
    """A grey mask's pixel counts: of 0, of each other value, and of 255. Empty if it has colours.

    A grey mask that was saved as RGB or RGBA is still grey.
    """
    greys = {each[0]: n for each, n in counts.items() if len(set(each[:3])) == 1}
    if len(greys) < len(counts):
        return 0, {}, 0
    black, white = greys.pop(0, 0), greys.pop(IGNORE_LABEL, 0)
    return black, greys, white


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
    """Each mask in a block: its key in `ClassCounts`, and its box."""
    apart = [axis for axis, letter in enumerate(layout) if letter in ("N" if coloured else "NC")]
    for index in np.ndindex(*(shape[axis] for axis in apart)):
        at = dict(zip(apart, index, strict=True))
        box = tuple(slice(at[a], at[a] + 1) if a in at else slice(None) for a in range(len(shape)))
        yield tuple(corner[axis] + at[axis] for axis in apart), box


def _ranks(classes: Sequence[Class], dtype: DType) -> Array:
    """The ranks of classes that are in order, with the winner first."""
    return np.arange(len(classes), 0, -1).astype(dtype)


def _channels_last(x: Array, layout: str, coloured: bool) -> Array:
    """`x` with one more axis at the end, for a class's channels. Colours move theirs there."""
    return x[..., None].swapaxes(layout.index("C"), -1) if coloured else x[..., None]


def _marks(x: Array, layout: str, coloured: bool, missing: Missing | None) -> Array | None:
    """Which pixels are marked as missing. A colour is only if all its channels are."""
    if missing is None or missing.where is None:
        return None
    return np.asarray(
        _channels_last(np.broadcast_to(missing.where, x.shape), layout, coloured).all(-1)
    )


def as_labels(pixels: Array) -> Array:
    """Pack each pixel, whose channels are the last axis, into one label that a backend takes.

    Equal pixels get equal bits.
    """
    pixels = as_numbers(pixels)
    if pixels.dtype.kind == "f":
        pixels = pixels + 0.0  # The sum is 0.0 for -0.0.
    if pixels.dtype.kind == "b":
        pixels = pixels.view(np.uint8) != 0  # Pillow's True is 255.
    channels = pixels.shape[-1]
    if pixels.itemsize > 8:  # Some of a long double's bytes hold nothing, so its bits cannot serve.
        return np.ascontiguousarray(pixels).view([("", pixels.dtype)] * channels)[..., 0]
    size = 1 << (channels * pixels.itemsize - 1).bit_length()
    if channels > 1:
        padded = np.zeros((*pixels.shape[:-1], size // pixels.itemsize), pixels.dtype)
        for channel in range(channels):
            padded[..., channel] = pixels[..., channel]
        pixels = padded
    return pixels.view(f"i{size}" if size <= 8 else f"V{size}")[..., 0]


def count_labels(labels: Array) -> tuple[Array, Array]:
    """The distinct labels, and how often each occurs."""
    backend, labels = backend_for(labels.dtype), labels.transpose(memory_order(labels))
    found = parallel_map(lambda box: backend.count_labels(labels[box]), _tiles(labels))
    if len(found) == 1:
        return found[0]
    distinct, which = np.unique(np.concatenate([each for each, _ in found]), return_inverse=True)
    counts = np.bincount(which, np.concatenate([each for _, each in found]))
    return distinct, counts.astype(np.int64)


def relabel(labels: Array, old: Array, new: Array, out: Array) -> None:
    """Write the `new` integer for each `old` label into `out`, and 0 for any other label."""
    backend, order = backend_for(labels.dtype), memory_order(labels)
    labels, out = labels.transpose(order), out.transpose(order)
    parallel_map(lambda box: backend.relabel(labels[box], old, new, out[box]), _tiles(labels))


def _tiles(labels: Array) -> list[Box]:
    """The boxes in which threads share an array of labels."""
    return blocks_of(labels.shape, share(labels.size, 2 * backend_for(labels.dtype).TILE_ELEMENTS))
