"""The compiled backend: the C++ of `native/`, which sees elements only as bits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, infinity_bits, is_float
from fracpool_cli.engine.backends import vectorized
from fracpool_cli.engine.backends.seam import Block, Cut, Ranked, Rule

_BITS = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


def serves(dtype: DType) -> bool:
    return dtype.itemsize <= 8


@cache
def load(portable: bool) -> Compiled | None:
    """The best loops for this processor, or those for any. None if they were not built."""
    try:
        kernels = import_module(f"{__package__}._portable")
        if not portable and kernels.has_avx2():
            kernels = import_module(f"{__package__}._avx2")
    except ImportError:
        return None
    return Compiled(kernels)


class Compiled:
    NAME = "compiled"
    TILE_ELEMENTS = 1 << 21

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
        into, index = _contiguous(values), None if mask is None else _contiguous(mask)
        try:
            self.kernels.pool_windows(
                *_arguments(block, rule), cuts, corner, highest, _bits(into), index
            )
        except OverflowError:  # A tall block of a plane with billions of elements.
            vectorized.pool_windows(block, cuts, corner, rule, highest, into, index)
        if into is not values:
            values[...] = into
        if mask is not None and index is not mask:
            mask[...] = index

    def extremes(self, block: Block, counts: tuple[int, int], rule: Rule) -> list[Ranked]:
        outer, _, inner = block.x.shape
        sides = [
            Ranked(
                np.empty((outer, inner, k), block.x.dtype), np.empty((outer, inner, k), np.int64)
            )
            for k in counts
        ]
        try:
            self.kernels.extremes(*_arguments(block, rule), [(_bits(v), i) for v, i in sides])
        except OverflowError:  # A k so large that its block has billions of instances.
            return vectorized.extremes(block, counts, rule)
        return sides


def _contiguous(out: Array) -> Array:
    return out if out.flags.c_contiguous else np.empty(out.shape, out.dtype)


def _bits(x: Array) -> Array:
    return x.view(_BITS[x.itemsize])


def _arguments(block: Block, rule: Rule) -> tuple[Array, Array | None, tuple[object, ...]]:
    x, dtype = block.x, block.x.dtype
    infinity = infinity_bits(dtype) if is_float(dtype) else 0
    if dtype.kind == "b":
        x = x.view(np.uint8) != 0  # Pillow's True is 255.
    missing = None if rule.missing is None else _bits(rule.missing).item()
    facts = dtype.kind in "bu", infinity, rule.omit_nan, missing, _bits(rule.fill).item()
    return _bits(x), block.where, facts
