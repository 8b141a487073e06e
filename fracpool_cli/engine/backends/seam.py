"""What a backend is given. It works on one block, and knows no grids, tiles or threads."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, is_float, packed
from fracpool_cli.engine.arrays.missing import fill_value, held_value
from fracpool_cli.engine.grids.windows import Weights


class Rule(NamedTuple):
    """Which elements are left out, and what stands for a window that has only those."""

    omit_nan: bool
    missing: Array | None
    """`[value]` that marks a missing element. It is never NaN, which `omit_nan` stands for."""
    fill: Array
    """`[value]` for a result that has no element."""

    @classmethod
    def of(cls, dtype: DType, nan_policy: str | None, value: float | None) -> Rule:
        """The rule for elements of `dtype`, of which those that equal `value` are missing."""
        if value is None:
            return _usual_rule(dtype, nan_policy == "omit")
        is_nan = value != value
        omit_nan = is_float(dtype) and (nan_policy == "omit" or is_nan)
        return cls(omit_nan, None if is_nan else held_value(value, dtype), fill_value(value, dtype))


@lru_cache
def _usual_rule(dtype: DType, omit_nan: bool) -> Rule:
    """The rule where no value is missing. It is cached, since small calls are many."""
    return Rule(omit_nan and is_float(dtype), None, fill_value(None, dtype))


class Block(NamedTuple):
    """Elements with their axes in memory order, and bools that mark the missing ones."""

    x: Array
    where: Array | None

    def packed(self) -> Block:
        """The same, contiguous and in native byte order."""
        return Block(packed(self.x), None if self.where is None else packed(self.where))


class Cut(NamedTuple):
    """The windows of one axis of a block, in order.

    Their bounds are int64, `[m]` or, where each index of the first axis has its own, `[planes, m]`.
    """

    axis: int
    starts: Array
    ends: Array
    stride: int
    """How far a step along this axis moves a mask's index."""
    weights: Weights | None = None

    def with_int64_weights(self) -> Cut:
        """The same with int64 weights. Raises `OverflowError` if they do not fit."""
        if self.weights is None:
            return self
        first, last, whole = (np.asarray(each, np.int64) for each in self.weights)
        return self._replace(weights=Weights(first, last, int(whole)))

    def with_float_weights(self) -> Cut:
        """The same with float64 weights of at most 1, which sums use.

        They are divided by a power of two, so that sums of small integers stay exact.
        """
        if self.weights is None:
            return self
        first, last, whole = self.weights
        scale = 2.0 ** math.frexp(whole)[1]
        first, last = (np.asarray(each / scale, np.float64) for each in (first, last))
        return self._replace(weights=Weights(first, last, whole / scale))


class Summing(NamedTuple):
    """How a window's weighted sum becomes its result."""

    mean: bool
    fill: Array
    """The result of a window that has no element, as an array of one in the results' dtype."""
    avoids_fill: bool
    """True if any other result that equals the fill must move to the next value."""
    widest: tuple[int, ...]
    """For each cut, a width that no window of the full grid is above. A backend picks its
    precision by this, so that a result does not depend on the block that it lies in."""


Side: TypeAlias = "tuple[Array, Array | None]"
"""Room for each series' k most extreme values, `[series, k]`, and for their indices if wanted."""
