"""Rank the bags of one array, or of a list of bags that differ in length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array, is_float
from fracpool_cli.engine.arrays.layouts import check_shape
from fracpool_cli.engine.arrays.missing import Missing, fill_value, held_value
from fracpool_cli.engine.weldon.pooling import Extremes, weldon_strips
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.errors import FracpoolError
from fracpool_cli.library import arguments
from fracpool_cli.library.arguments import Input
from fracpool_cli.settings.operators import WeldonSettings

Bags: TypeAlias = ArrayLike | Sequence[ArrayLike]


def rank_bags(
    x: Bags, layout: str, nodata: float | None, settings: WeldonSettings, masks: bool = True
) -> tuple[Input, list[Extremes]]:
    """The input, or its first bag, and the results in order, all of one width."""
    layout = arguments.layout(layout)
    if isinstance(x, list | tuple) and layout[0] == "N":
        bags = [arguments.taken(f"bag {at}", bag, nodata) for at, bag in enumerate(x)]
        if len({bag.data.shape for bag in bags}) > 1:
            return _ragged(bags, layout[1:], settings)
    given = arguments.taken("x", x, nodata)
    strips = weldon_strips(given.data, layout, settings, given.missing, masks)
    return given, [each for _, each in strips]


def _ragged(
    bags: list[Input], layout: str, settings: WeldonSettings
) -> tuple[Input, list[Extremes]]:
    """Bag by bag, since padding them all to the longest could take far more memory."""
    bags, results = _alike(bags), []
    for at, bag in enumerate(bags):
        try:
            _check_channels(bag.data, bags[0].data, layout)
            results += [each for _, each in weldon_strips(bag.data, layout, settings, bag.missing)]
        except FracpoolError as error:
            raise FracpoolError(f"bag {at}: {str(error).removeprefix('bag 0, ')}") from error
    widths = {(each.high.mask.shape[2], each.low.mask.shape[2]) for each in results}
    if settings.alpha is not None or len(widths) == 1:
        return bags[0], results
    fill = _padding(bags[0], settings)
    high, low = map(max, zip(*widths, strict=True))
    return bags[0], [
        Extremes(_padded(e.high, high, fill), _padded(e.low, low, fill)) for e in results
    ]


def _alike(bags: list[Input]) -> list[Input]:
    """The bags in one dtype, and all masked if one is."""
    dtypes = {bag.data.dtype for bag in bags if bag.data.size} or {bags[0].data.dtype}
    try:
        dtype = np.result_type(*dtypes)
    except TypeError as error:
        raise FracpoolError(f"the bags' dtypes have nothing in common: {error}") from error
    masked = any(bag.masked for bag in bags)

    def alike(bag: Input) -> Input:
        value, where = bag.missing or Missing()
        missing = Missing(
            value, np.zeros(bag.data.shape, bool) if masked and where is None else where
        )
        return Input(bag.data.astype(dtype, copy=False), missing)

    return list(map(alike, bags))


def _check_channels(bag: Array, first: Array, layout: str) -> None:
    check_shape(bag.shape, layout)
    if "C" in layout and (own := bag.shape[layout.index("C")]) != first.shape[layout.index("C")]:
        raise FracpoolError(
            f"it has {own} channels (layout {layout}), but bag 0 has "
            f"{first.shape[layout.index('C')]}; bags may differ only in length"
        )


def _padding(bag: Input, settings: WeldonSettings) -> Array:
    value, dtype = (bag.missing or Missing()).value, bag.data.dtype
    problem = "the bags differ in length, so a share gives rows of different lengths"
    if not settings.pad_short:
        raise FracpoolError(f"{problem}; give k as a count, ask for scores, or use pad_short")
    if not (is_float(dtype) or bag.masked or held_value(value, dtype) is not None):
        raise FracpoolError(f"{problem}, and {dtype} has no NaN to pad with; use floats, or nodata")
    return fill_value(value, dtype)


def _padded(side: Ranked, width: int, fill: Array) -> Ranked:
    def padded(ranks: Array, fill: Any) -> Array:
        rest = np.full((*ranks.shape[:2], width - ranks.shape[2]), fill, ranks.dtype)
        return np.concatenate([ranks, rest], axis=2)

    return Ranked(padded(side.values, fill), padded(side.mask, -1))
