"""Name the mistakes that reproduce their result, and the mistakes that any operator can have."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fracpool_cli.checking.differences import Result, differs
from fracpool_cli.engine.arrays.dtypes import (
    BFLOAT16,
    Array,
    as_numbers,
    dtype_name,
    from_numbers,
)
from fracpool_cli.settings.comparing import Tolerance

Rearrange = Callable[[Array], Array]


class Mistake(NamedTuple):
    """What pooling gives with one thing done wrong."""

    cause: str
    how: str
    result: Result
    rearrange: Rearrange = np.asarray
    """From the layout of our result, which `result` has, to theirs."""


Recodings = Callable[[Array], Iterable[tuple[str, str, Array]]]
"""From a right mask to the causes, descriptions and masks of other ways to count."""


def explain(
    ours: Result,
    theirs: Result,
    mistakes: Iterable[Mistake],
    recodings: Recodings,
    tolerance: Tolerance,
) -> dict[str, str]:
    """Each cause that alone reproduces their result, or else one that does with a mask-base."""
    alone: dict[str, str] = {}
    paired: dict[str, str] = {}
    for cause, how, (values, mask), rearrange in itertools.chain([Mistake("", "", ours)], mistakes):
        if cause in alone or not reproduces(rearrange(values), theirs.values, tolerance):
            continue
        if theirs.mask is None or mask is None or np.array_equal(rearrange(mask), theirs.mask):
            alone[cause] = how
            continue
        for second, also, recoded in recodings(mask.astype(np.int64)):
            if np.array_equal(rearrange(recoded), theirs.mask):
                if cause:
                    paired = paired or {second: also} | {cause: how}
                else:
                    alone.setdefault(second, also)
    return alone or dict(reversed(paired.items()))


def reproduces(values: Array, theirs: Array, tolerance: Tolerance) -> bool:
    if values.shape != theirs.shape:
        return False
    return not any(
        differs(values[at], theirs[at], tolerance).any() for at in (np.s_[:1], np.s_[1:])
    )


def other_bases(
    mask: Array, bags: Array, channels: Array, depth: int, area: int
) -> Iterator[tuple[str, str, Array]]:
    """`bags` and `channels` number each entry's plane, of `area` elements and `depth` channels."""
    counts = {
        "from 1": mask + 1,
        "through all channels of a sample, channels first": channels * area + mask,
        "through the whole tensor, channels first": (bags * depth + channels) * area + mask,
        "through all channels of a sample, channels last": mask * depth + channels,
        "through the whole tensor, channels last": (bags * area + mask) * depth + channels,
    }
    for how, recoded in counts.items():
        yield "mask-base", f"their mask counts {how}; it should count from 0 in each plane", recoded
    for bits in (8, 16):
        if area > 1 << (bits - 1):
            for narrow in (f"u{bits // 8}", f"i{bits // 8}"):
                yield "mask-base", f"their mask wraps round at {bits} bits", mask.astype(narrow)


def coarser(x: Array, result_of: Callable[[Array], Result], ours: Result) -> Iterator[Mistake]:
    """The input or the result went through a narrower dtype."""
    numbers, values = as_numbers(x), as_numbers(ours.values)
    for dtype in (np.dtype(np.float32), np.dtype(np.float16), BFLOAT16):
        if dtype.itemsize > x.itemsize or dtype_name(dtype) == dtype_name(x.dtype):
            continue
        with np.errstate(all="ignore"):
            before, after = (as_numbers(from_numbers(each, dtype)) for each in (numbers, values))
        yield Mistake(
            "rounding", f"the values were rounded to {dtype_name(dtype)}", Result(after, ours.mask)
        )
        yield Mistake(
            "rounding", f"the input was rounded to {dtype_name(dtype)}", result_of(before)
        )
    if numbers.dtype.kind == "f":
        for verb, whole in (("truncated", np.trunc), ("rounded", np.rint)):
            how = f"were {verb} to whole numbers"
            yield Mistake("rounding", f"the values {how}", Result(whole(values), ours.mask))
            yield Mistake("rounding", f"the inputs {how}", result_of(whole(numbers)))
