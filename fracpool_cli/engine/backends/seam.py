"""What a backend is asked to do. Grids, tiles, threads and layers are none of its business."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol, TypeAlias

from fracpool_cli.engine.arrays.dtypes import Array, DType, is_float
from fracpool_cli.engine.arrays.missing import fill_value, held_value


class Rule(NamedTuple):
    """Which elements cannot win, and what stands where none did. Both are arrays of one."""

    omit_nan: bool
    missing: Array | None
    """Never NaN: `omit_nan` says that."""
    fill: Array

    @classmethod
    def of(cls, dtype: DType, nan_policy: str | None, value: float | None) -> Rule:
        if value is None:
            return _usual_rule(dtype, nan_policy == "omit")
        is_nan = value != value
        omit_nan = is_float(dtype) and (nan_policy == "omit" or is_nan)
        return cls(omit_nan, None if is_nan else held_value(value, dtype), fill_value(value, dtype))


@lru_cache
def _usual_rule(dtype: DType, omit_nan: bool) -> Rule:
    return Rule(omit_nan and is_float(dtype), None, fill_value(None, dtype))


class Block(NamedTuple):
    """Contiguous elements in native byte order, and bools like them that mark some as missing."""

    x: Array
    where: Array | None


class Cut(NamedTuple):
    """The windows of one axis of a block, in order.

    Their bounds are int64, `[m]` or, where each index of the first axis has its own, `[planes, m]`.
    """

    axis: int
    starts: Array
    ends: Array
    stride: int
    """How far a step along this axis moves a mask's index."""


Side: TypeAlias = "tuple[Array, Array | None]"
"""Room for each series' k most extreme values, `[..., k]`, and for their indices if wanted."""


class Backend(Protocol):
    NAME: str
    TILE_ELEMENTS: int
    """The size of block that it works best on."""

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
        """Write each window's winner and its index, where the block's first element is `corner`.

        `cuts` run from the largest stride to the smallest, and ties go to the lowest index.
        """

    def extremes(self, block: Block, rule: Rule, sides: Sequence[Side]) -> None:
        """Write the highest and the lowest along the middle of `[outer, length, inner]`.

        Each side is in the order of `[outer, inner, k]`, most extreme first. A rank with no
        instance gets the fill and index -1.
        """
