"""The compiled backend: the C++ of `native/`. A job that it cannot do well goes to NumPy's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np

from fracpool_cli.engine.arrays.dtypes import (
    Array,
    DType,
    as_numbers,
    infinity_bits,
    is_float,
    packed,
)
from fracpool_cli.engine.backends.seam import Block, Cut, Rule, Side, Summing
from fracpool_cli.engine.backends.vectorized import Vectorized
from fracpool_cli.engine.backends.vectorized.extremes import as_rows
from fracpool_cli.engine.backends.vectorized.keys import absent_in, has_nan, has_negative_zero

_BITS = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
# The loops of modes and sums visit each element once for every window that it lies in.
_MOST_OVERLAP = 16
# Sums also take memory for a window's rows and columns.
_WIDEST_SUM = 1 << 12
# Up to these many elements of 32 bits have an exact sum in float64.
_LARGEST_SUM = 1 << 21
# Up to these many additions, float32 sums of 16-bit integers are off by less than half a unit.
_MOST_FLOAT32_ADDITIONS = 48
_LONGEST_SAMPLE = 4096


def can_compare(dtype: DType) -> bool:
    """Whether the C++ can find winners, modes and extremes of this dtype."""
    return dtype.itemsize <= 8


def can_sum(dtype: DType) -> bool:
    """Whether the C++ can take means and sums of this dtype."""
    if dtype.kind == "f":
        return dtype.itemsize in (4, 8)
    return dtype.kind in "iu" and dtype.itemsize <= 4


@cache
def load(portable: bool) -> Compiled | None:
    """Load the quickest build that this processor runs, or the portable one. None if not built."""
    try:
        kernels = import_module(f"{__package__}._portable")
    except ImportError:
        return None
    if not portable and kernels.has_avx2():
        with suppress(ImportError):
            kernels = import_module(f"{__package__}._avx2")
    return Compiled(kernels)


class Compiled:
    """The methods of `Vectorized`, with the same results, from one build of the C++."""

    NAME = "compiled"
    TILE_ELEMENTS = 1 << 21
    SUM_TILE_ELEMENTS = 1 << 22

    def __init__(self, kernels: ModuleType) -> None:
        self.kernels = kernels

    def pool_windows(
        self,
        block: Block,
        cuts: Sequence[Cut],
        corner: int,
        rule: Rule,
        highest: bool,
        values: Array,
        mask: Array | None,
    ) -> None:
        into, index = _contiguous(values, mask)
        cuts = [cut._replace(weights=None) if cut.weights else cut for cut in cuts]
        try:
            self.kernels.pool_windows(
                *_arguments(block, rule), cuts, corner, highest, _bits(into), index
            )
        except OverflowError:  # A tall block of a plane with billions of elements.
            Vectorized.pool_windows(block, cuts, corner, rule, highest, into, index)
        _hand_over((into, index), (values, mask))

    def mode_windows(
        self,
        block: Block,
        cuts: Sequence[Cut],
        corner: int,
        rule: Rule,
        values: Array,
        mask: Array | None,
    ) -> None:
        labels = None if _overlap(block, cuts) > _MOST_OVERLAP else _as_labels(block, rule)
        if labels is not None:
            into, index = _contiguous(values, mask)
            # Shares that are too fine, or a tall block of a plane with billions of elements.
            with suppress(OverflowError):
                shared = [cut.with_int64_weights() for cut in cuts]
                self.kernels.mode_windows(*_arguments(*labels), shared, corner, _bits(into), index)
                _hand_over((into, index), (values, mask))
                return
        Vectorized.mode_windows(block, cuts, corner, rule, values, mask)

    def sum_windows(
        self,
        block: Block,
        cuts: Sequence[Cut],
        rule: Rule,
        summing: Summing,
        values: Array,
        empty: Array | None,
    ) -> None:
        terms, bits = math.prod(summing.widest), 8 * block.x.itemsize
        is_small = terms <= _LARGEST_SUM and max(summing.widest) <= _WIDEST_SUM
        if is_small and _overlap(block, cuts) <= _MOST_OVERLAP:
            if any(cut.weights for cut in cuts):
                # The rows of a window are added first, and then its columns.
                narrowest = min(summing.widest)
                single = terms // narrowest + narrowest <= _MOST_FLOAT32_ADDITIONS
            else:
                single = terms << bits < 1 << 24
            into, marks = _contiguous(values, empty)
            how = summing.mean, single, is_float(values.dtype)
            fill = _bits(summing.fill).item(), summing.avoids_fill
            weighted = [cut.with_float_weights() for cut in cuts]
            with suppress(OverflowError):  # Floats near their limit, which need more care.
                self.kernels.sum_windows(
                    *_arguments(block, rule), weighted, *how, *fill, _bits(into), marks
                )
                _hand_over((into, marks), (values, empty))
                return
        Vectorized.sum_windows(block, cuts, rule, summing, values, empty)

    def count_labels(self, labels: Array) -> tuple[Array, Array]:
        distinct, counts = self.kernels.count_labels(packed(labels))
        return np.array(distinct, labels.dtype), np.array(counts, np.int64)

    def relabel(self, labels: Array, old: Array, new: Array, out: Array) -> None:
        written = _contiguous(out, None)
        self.kernels.relabel(packed(labels), packed(old), _bits(packed(new)), _bits(written[0]))
        _hand_over(written, (out, None))

    def extremes(self, block: Block, rule: Rule, sides: Sequence[Side]) -> None:
        if _filter_is_faster(block, sides):
            room = [(_bits(values), mask) for values, mask in sides]
            self.kernels.extremes(*_arguments(block, rule), room)
        else:
            Vectorized.extremes(self._shortlisted(block, rule, sides), rule, sides)

    def _shortlisted(self, block: Block, rule: Rule, sides: Sequence[Side]) -> Block:
        """Shorter series with the same extreme values, or the same series where that cannot be.

        It takes long series of 4-byte numbers, with no NaN, -0.0 or missing value, and no masks.
        """
        length, counts = block.x.shape[1], [values.shape[1] for values, _ in sides]
        stride = max(8, length // _LONGEST_SAMPLE)
        # A sample misjudges the rank k by about the square root of `k * stride`.
        room = sum(k + int(4.2 * math.sqrt(k * stride)) + stride for k in counts)
        values_suffice = block.where is None and all(mask is None for _, mask in sides)
        if not values_suffice or block.x.itemsize != 4 or length < 1024 or room > 0.6 * length:
            return block
        rows = as_rows(block.x)
        short = np.empty((len(rows), room), rows.dtype)
        done = self.kernels.shortlist(
            *_arguments(Block(rows, None), rule), counts, stride, _bits(short)
        )
        return Block((short if done else rows)[..., None], None)


def _filter_is_faster(block: Block, sides: Sequence[Side]) -> bool:
    """Whether k is small enough for the C++ to beat NumPy's sort: up to about 1% of the instances.

    Series that lie side by side fill its vectors better, and masks make sorting thrice as slow.
    """
    _, length, side_by_side = block.x.shape
    (high, mask), (low, _) = sides
    most = length / 128 + 2 * min(side_by_side, 8)
    return bool(max(high.shape[1], low.shape[1]) <= (most if mask is None else 3 * most))


def _overlap(block: Block, cuts: Sequence[Cut]) -> float:
    """About how many windows an element lies in."""
    overlap = 1.0
    for cut in cuts:
        middle = len(cut.starts) // 2
        width = int(cut.ends[middle] - cut.starts[middle])
        overlap *= width * len(cut.starts) / block.x.shape[cut.axis]
    return overlap


def _as_labels(block: Block, rule: Rule) -> tuple[Block, Rule] | None:
    """Restate a mode's job so that equal bits mean equal values, or None if that cannot be.

    That is so with -0.0, and with NaN that is not omitted.
    """
    if not is_float(block.x.dtype):
        return block, rule
    numbers = as_numbers(block.x)
    if has_negative_zero(numbers) or (not rule.omit_nan and has_nan(numbers)):
        return None
    return Block(block.x, absent_in(block, rule)), Rule(False, None, rule.fill)


def _contiguous(values: Array, mask: Array | None) -> Side:
    """Arrays that the C++ can write: these themselves if contiguous, or else new ones."""
    if values.flags.c_contiguous and (mask is None or mask.flags.c_contiguous):
        return values, mask
    if mask is None:
        return np.empty_like(values, order="C"), None
    return np.empty_like(values, order="C"), np.empty_like(mask, order="C")


def _hand_over(written: Side, wanted: Side) -> None:
    """Copy what was written into `_contiguous` stand-ins to the arrays that were asked for."""
    if written[0] is not wanted[0]:
        for source, target in zip(written, wanted, strict=True):
            if target is not None:
                target[...] = source


def _bits(x: Array) -> Array:
    """A view as signed integers, since not every dtype can be passed to C++."""
    return x.view(_BITS[x.itemsize])


def _arguments(block: Block, rule: Rule) -> tuple[Array, Array | None, tuple[object, ...]]:
    """The elements as bits, their marks, and the facts that say how to read the bits."""
    x, where = packed(block.x), None if block.where is None else packed(block.where)
    dtype = x.dtype
    infinity = infinity_bits(dtype) if is_float(dtype) else 0
    if dtype.kind == "b":
        x = x.view(np.uint8) != 0  # Pillow's True is 255.
    missing = None if rule.missing is None else _bits(rule.missing).item()
    facts = dtype.kind in "bu", infinity, rule.omit_nan, missing, _bits(rule.fill).item()
    return _bits(x), where, facts
