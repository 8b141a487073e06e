"""The compiled backend: the C++ of `native/`, which sees elements only as bits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, infinity_bits, is_float
from fracpool_cli.engine.backends import vectorized
from fracpool_cli.engine.backends.seam import Block, Cut, Rule, Side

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
        into, index = _contiguous(values, mask)
        try:
            self.kernels.pool_windows(
                *_arguments(block, rule), cuts, corner, highest, _bits(into), index
            )
        except OverflowError:  # A tall block of a plane with billions of elements.
            vectorized.pool_windows(block, cuts, corner, rule, highest, into, index)
        _hand_over((into, index), (values, mask))

    def extremes(self, block: Block, rule: Rule, sides: Sequence[Side]) -> None:
        high, low = _contiguous(*sides[0]), _contiguous(*sides[1])
        try:
            self.kernels.extremes(
                *_arguments(block, rule), ((_bits(high[0]), high[1]), (_bits(low[0]), low[1]))
            )
        except OverflowError:  # A k so large that its block has billions of instances.
            vectorized.extremes(block, rule, (high, low))
        _hand_over(high, sides[0])
        _hand_over(low, sides[1])


def _contiguous(values: Array, mask: Array | None) -> Side:
    """The arrays themselves, or a new one for each if the kernels cannot write both."""
    if values.flags.c_contiguous and (mask is None or mask.flags.c_contiguous):
        return values, mask
    return np.empty_like(values, order="C"), None if mask is None else np.empty_like(
        mask, order="C"
    )


def _hand_over(written: Side, wanted: Side) -> None:
    if written[0] is not wanted[0]:
        for source, target in zip(written, wanted, strict=True):
            if target is not None:
                target[...] = source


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
