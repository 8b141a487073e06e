"""The gradient of Weldon pooling. That of fractional pooling is `unpool_array` with `add`."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.layouts import check_shape, pooled_size
from fracpool_cli.engine.fractional.unpooling import check_indices, scatter
from fracpool_cli.engine.grids.planes import from_planes, kept_shape
from fracpool_cli.engine.weldon.pooling import score_dtype
from fracpool_cli.errors import FracpoolError


def weldon_gradient(
    grad: Array, mask: Array, shape: Sequence[int], layout: str, k: int | None, alpha: float | None
) -> Array:
    """`mask` is `[N, C * (k + k_low)]`, and so is `grad`, or with `alpha` the scores' `[N, C]`."""
    check_shape(shape, layout)
    bags, channels = (shape[layout.index(role)] if role in layout else 1 for role in "NC")
    size = pooled_size(shape, layout)
    whose = f"an input of shape {tuple(shape)} (layout {layout}) gives"
    if mask.ndim != 2 or len(mask) != bags or not mask.size or mask.shape[1] % channels:
        raise FracpoolError(
            f"the mask has shape {mask.shape}, but {whose} ({bags}, {channels} * (k + k_low))"
        )
    if grad.shape != (wanted := mask.shape if alpha is None else (bags, channels)):
        raise FracpoolError(
            f"the gradient has shape {grad.shape}, but it needs shape {wanted}; "
            "give alpha for a gradient of scores, and only then"
        )
    if math.prod(shape) * grad.itemsize >= 1 << 48:
        raise FracpoolError(f"shape {tuple(shape)} is too large for memory; give the input's")
    check_indices(mask, size)
    # The sides do not matter for the values of one channel, whose ranks all go to one plane.
    split = channels * _maxima(mask.shape[1] // channels, k, channels > 1 or alpha is not None)

    def sides(rows: Array) -> list[Array]:
        return [side.reshape(bags * channels, -1) for side in np.hsplit(rows, [split]) if side.size]

    shares = sides(grad) if alpha is None else _score_shares(grad, sides(mask), alpha)
    planes = scatter(np.hstack(shares), np.hstack(sides(mask)), size, add=True)
    return np.ascontiguousarray(from_planes(planes, kept_shape(shape, layout), layout))


def _score_shares(grad: Array, masks: list[Array], alpha: float) -> list[Array]:
    """What each rank of each side gets of its score's gradient."""
    column = as_numbers(grad).astype(score_dtype(grad.dtype)).reshape(-1, 1)
    weights = (0.5, alpha / 2) if len(masks) == 2 else (1,)
    counts = [np.maximum((mask >= 0).sum(1, keepdims=True), 1) for mask in masks]
    return [
        np.broadcast_to(column * weight / count.astype(column.dtype), mask.shape)
        for weight, count, mask in zip(weights, counts, masks, strict=True)
    ]


def _maxima(ranks: int, k: int | None, is_ambiguous: bool) -> int:
    if k is None and (is_ambiguous or ranks % 2):
        raise FracpoolError(
            f"the mask does not tell how many of a channel's {ranks} ranks are maxima; say that "
            "with k, which is 0 for a mask of k_min_pool"
        )
    if k is not None and not 0 <= k <= ranks:
        raise FracpoolError(f"k = {k} does not fit the mask's {ranks} ranks; give 0 to {ranks}")
    return ranks if k is None else k
