"""Arrays whose axes were taken to be in another order."""

from __future__ import annotations

import itertools

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_letters


def moved_channels(layout: str) -> list[str]:
    """The layout with its channels at the other end of the pooled axes."""
    rest = layout.replace("C", "")
    at = len(rest) - len(rest.lstrip("N"))
    moved = [rest[:at] + "C" + rest[at:], rest + "C"] if "C" in layout else []
    return [other for other in moved if other != layout]


def mixups(layout: str) -> dict[str, str]:
    """The layouts that this one is taken for, each with its cause.

    >>> mixups("NCHW")
    {'NHWC': 'layout', 'NCWH': 'swapped-axes'}
    """
    pairs = itertools.combinations(pooled_letters(layout), 2)
    swapped = [layout.translate(str.maketrans(a + b, b + a)) for a, b in pairs]
    return dict.fromkeys(moved_channels(layout), "layout") | dict.fromkeys(swapped, "swapped-axes")


def relaid(array: Array, layout: str, other: str) -> Array:
    """From `layout` to `other`."""
    source, target = (np.argsort(list(each), kind="stable").tolist() for each in (layout, other))
    return np.moveaxis(array, source, target)


def misread(array: Array, layout: str, other: str) -> Array:
    """What is seen, in `layout`, when the array's memory is taken to be laid out as `other`."""
    return relaid(array.reshape(relaid(array, layout, other).shape), other, layout)


def miswritten(array: Array, layout: str, other: str) -> Array:
    """The reverse of `misread`: the array's shape, filled in the order of `other`."""
    return relaid(array, layout, other).reshape(array.shape)
