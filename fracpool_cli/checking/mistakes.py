"""Name the mistakes that reproduce their result, and the mistakes that any operator can have."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fracpool_cli.checking.differences import Differences, ValuesAndMask, differs, last_bits
from fracpool_cli.engine.arrays.dtypes import BFLOAT16, Array, as_numbers, dtype_name, from_numbers
from fracpool_cli.engine.arrays.layouts import pooled_letters
from fracpool_cli.settings.operators import EXACT, Tolerance

OtherMasks = Callable[[Array], Iterable[tuple[str, str, Array]]]
"""From a right mask to the causes, descriptions and masks of other ways to count."""


class Mistake(NamedTuple):
    """What pooling gives with one thing done wrong."""

    cause: str
    how: str
    result: ValuesAndMask
    rearrange: Callable[[Array], Array] = np.asarray
    """From the layout of our result, which `result` has, to theirs."""
    is_sum: bool = False
    """True if its last bits depend on the order of adding."""


class Explainer(NamedTuple):
    """Holds mistakes against their result, to find those that reproduce it."""

    ours: ValuesAndMask
    theirs: ValuesAndMask
    tolerance: Tolerance
    other_masks: OtherMasks
    is_sum: bool
    """True if the last bits of any result depend on the order of adding."""

    def causes(self, mistakes: Iterable[Mistake]) -> dict[str, str]:
        """Each cause that alone gives their result, or else one that does with another mask."""
        alone: dict[str, str] = {}
        paired: dict[str, str] = {}
        their_mask = self.theirs.mask
        for mistake in itertools.chain([Mistake("", "", self.ours)], mistakes):
            cause, how, (_, mask), rearrange, _ = mistake
            if cause in alone or not self._gives_their_values(mistake):
                continue
            if their_mask is None or mask is None or np.array_equal(rearrange(mask), their_mask):
                alone[cause] = how
                continue
            for mask_cause, mask_how, other in self.other_masks(mask.astype(np.int64)):
                if not np.array_equal(rearrange(other), their_mask):
                    continue
                if not cause:
                    alone.setdefault(mask_cause, mask_how)
                elif not paired:
                    paired = {cause: how, mask_cause: mask_how}
        return alone or paired

    def all_causes(self, mistakes: Iterable[Mistake], found: Differences | None) -> dict[str, str]:
        """`causes`, and the two that the differences show: last bits, and an unwritten part."""
        causes = self.causes(mistakes)
        if found is None or not found.in_values.any():
            return causes
        if advice := _tolerance_advice(self.ours, found):
            known = causes.get("rounding")
            return {"rounding": f"{known}; {advice}" if known else advice}
        return causes or self.causes([_unwritten(self.ours, found)])

    def _gives_their_values(self, mistake: Mistake) -> bool:
        values, tolerance = mistake.rearrange(mistake.result.values), self.tolerance
        if mistake.is_sum or (self.is_sum and mistake.cause not in ("", "rounding")):
            tolerance = last_bits(values, self.theirs.values, tolerance)
        return _reproduces(values, self.theirs.values, tolerance)


def _reproduces(values: Array, theirs: Array, tolerance: Tolerance) -> bool:
    """True if the values equal theirs, within the tolerance."""
    if values.shape != theirs.shape:
        return False
    parts = np.s_[:1], np.s_[1:]  # Most wrong guesses already show in the first.
    return not any(differs(values[at], theirs[at], tolerance).any() for at in parts)


def _tolerance_advice(ours: ValuesAndMask, found: Differences) -> str | None:
    """What to allow, if the values differ only in their last bits."""
    near = last_bits(ours.values, found.theirs, EXACT)
    if not _reproduces(ours.values, found.theirs, near):
        return None
    right, theirs = (as_numbers(each)[found.in_values] for each in (ours.values, found.theirs))
    gaps = abs(right.astype(np.float64) - theirs)
    name, needed = "atol", gaps.max()
    if (gaps <= near.rtol * abs(right)).all():
        name, needed = "rtol", (gaps / abs(right)).max()
    enough = 10.0 ** math.ceil(math.log10(max(needed * 1.01, 1e-300)))
    return f"the values differ only in their last bits; they agree with {name} {enough:g}"


def _unwritten(ours: ValuesAndMask, found: Differences) -> Mistake:
    """The mistake of leaving rows, columns, planes, the buffer's end or one block at 0."""
    zeros = as_numbers(found.theirs) == 0
    left = np.logical_and.accumulate(zeros.ravel()[::-1])[::-1].reshape(zeros.shape)
    for axis in range(zeros.ndim):
        left = left | zeros.all(tuple(set(range(zeros.ndim)) - {axis}), keepdims=True)
    if np.count_nonzero(found.in_values) > 1:
        block = tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(found.in_values))
        left[block] |= zeros[block].all()
    mask = ours.mask
    if mask is not None and found.their_mask is not None:
        mask = np.where(left, found.their_mask, mask)
    values = np.where(left, 0, as_numbers(ours.values))
    return Mistake(
        "unwritten", "that part of their result was left at 0", ValuesAndMask(values, mask)
    )


def other_bases(
    mask: Array, bags: Array, channels: Array, depth: int, area: int
) -> Iterator[tuple[str, str, Array]]:
    """The mask, as kernels that count it in other ways would give it.

    `bags` and `channels` number each entry's plane, of `area` elements and `depth` channels.
    """
    counts = {
        "from 1": mask + 1,
        "through all channels of a sample, channels first": channels * area + mask,
        "through the whole tensor, channels first": (bags * depth + channels) * area + mask,
        "through all channels of a sample, channels last": mask * depth + channels,
        "through the whole tensor, channels last": (bags * area + mask) * depth + channels,
    }
    for how, other in counts.items():
        yield "mask-base", f"their mask counts {how}; it should count from 0 in each plane", other
    for bits in (8, 16):
        if area > 1 << (bits - 1):
            for narrow in (f"u{bits // 8}", f"i{bits // 8}"):
                yield "mask-base", f"their mask wraps round at {bits} bits", mask.astype(narrow)


def narrower_dtypes(
    x: Array, pool: Callable[[Array], ValuesAndMask], ours: ValuesAndMask
) -> Iterator[Mistake]:
    """The mistakes of passing the input or the result through a narrower dtype."""
    numbers, values = as_numbers(x), as_numbers(ours.values)
    for dtype in (np.dtype(np.float32), np.dtype(np.float16), BFLOAT16):
        if dtype.itemsize > x.itemsize or dtype_name(dtype) == dtype_name(x.dtype):
            continue
        with np.errstate(all="ignore"):
            before, after = (as_numbers(from_numbers(each, dtype)) for each in (numbers, values))
        how = f"rounded to {dtype_name(dtype)}"
        yield Mistake("rounding", f"the values were {how}", ValuesAndMask(after, ours.mask))
        yield Mistake("rounding", f"the input was {how}", pool(before))


def moved_channels(layout: str) -> list[str]:
    """The layout with its channels at the other end of the pooled axes."""
    rest = layout.replace("C", "")
    at = len(rest) - len(rest.lstrip("N"))
    moved = [rest[:at] + "C" + rest[at:], rest + "C"] if "C" in layout else []
    return [other for other in moved if other != layout]


def mistaken_layouts(layout: str) -> dict[str, str]:
    """The layouts that this one is taken for, each with its cause.

    >>> mistaken_layouts("NCHW")
    {'NHWC': 'layout', 'NCWH': 'swapped-axes'}
    """
    pairs = itertools.combinations(pooled_letters(layout), 2)
    swapped = [layout.translate(str.maketrans(a + b, b + a)) for a, b in pairs]
    return dict.fromkeys(moved_channels(layout), "layout") | dict.fromkeys(swapped, "swapped-axes")


def relaid(array: Array, layout: str, other: str) -> Array:
    """Transpose an array from `layout` to `other`."""
    source, target = (np.argsort(list(each), kind="stable").tolist() for each in (layout, other))
    return np.moveaxis(array, source, target)


def misread(array: Array, layout: str, other: str) -> Array:
    """What is seen, in `layout`, when the array's memory is taken to be laid out as `other`."""
    return relaid(array.reshape(relaid(array, layout, other).shape), other, layout)


def miswritten(array: Array, layout: str, other: str) -> Array:
    """The reverse of `misread`: the array's shape, filled in the order of `other`."""
    return relaid(array, layout, other).reshape(array.shape)
