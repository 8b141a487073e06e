"""Layouts: one letter for each axis. N and C are kept; L, D, H and W are pooled.

A layout that comes from a file's own axes may have several N. One that a user gives may not.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.validation import POOLED_AXES

_NAMES = {"L": "length", "D": "depth", "H": "height", "W": "width"}


@lru_cache
def pooled_axes(layout: str) -> tuple[int, ...]:
    """The numbers of the axes that are pooled."""
    return tuple(axis for axis, letter in enumerate(layout) if letter in POOLED_AXES)


def plane_layout(axes: int) -> str:
    """The usual letters for that many pooled axes."""
    return "L" if axes == 1 else POOLED_AXES[-axes:]


def pooled_letters(layout: str) -> str:
    """The layout without its kept axes."""
    return "".join(layout[axis] for axis in pooled_axes(layout))


def pooled_size(shape: Sequence[int], layout: str) -> tuple[int, ...]:
    """The lengths of the axes that are pooled."""
    return tuple([shape[axis] for axis in pooled_axes(layout)])


def resized(shape: Sequence[int], layout: str, size: Iterable[int]) -> tuple[int, ...]:
    """`shape` with its pooled axes set to `size`."""
    lengths = list(shape)
    for axis, length in zip(pooled_axes(layout), size, strict=True):
        lengths[axis] = length
    return tuple(lengths)


@lru_cache
def axis_names(axes: str | int) -> tuple[str, ...]:
    """Words for the pooled axes of a layout, or for that many axes in the usual order.

    >>> axis_names("NCHW"), axis_names(1)
    (('height', 'width'), ('length',))
    """
    if isinstance(axes, int):
        axes = plane_layout(axes)
    return tuple(_NAMES[letter] for letter in axes if letter in _NAMES)


def size_text(size: Iterable[object]) -> str:
    """A size as users write it, such as "32x48"."""
    return "x".join(map(str, size))


def check_shape(shape: Sequence[int], layout: str) -> None:
    """Raise unless the shape has an axis for each letter, and some elements."""
    if len(shape) != len(layout):
        raise FracpoolError(
            f"layout {layout} names {len(layout)} axes, but shape {tuple(shape)} has "
            f"{len(shape)}; give a layout with one letter for each axis"
        )
    check_elements(shape)


def check_elements(shape: Sequence[int]) -> None:
    """Raise if an array of this shape is empty."""
    if 0 in shape:
        raise FracpoolError(f"shape {tuple(shape)} has no elements, so there is nothing to pool")
