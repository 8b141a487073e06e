"""Maxima or minima over one grid, tile by tile, with masks."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_float, native
from fracpool_cli.engine.arrays.indices import Cutout, index_dtype
from fracpool_cli.engine.backends import keys
from fracpool_cli.engine.backends.contest import Best, Contest
from fracpool_cli.engine.backends.plans import Plan, Tile, plan_for
from fracpool_cli.engine.backends.scratch import Scratch, borrowed_scratch
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Axes, Box, memory_order

_INT16 = np.dtype(np.int16)


class Rule(NamedTuple):
    highest: bool
    omit_nan: bool
    masks: bool


def pool_extrema(x: Array, axes: Axes, cutout: Cutout, rule: Rule) -> tuple[Array, Array | None]:
    """Pool `x` in its own memory order. The mask counts in `cutout`."""
    order = memory_order(x)
    x = x.transpose(order)
    plan = plan_for(x.shape, tuple(axes), order, cutout, x.itemsize, rule.masks)
    values = np.empty(plan.output_shape, native(x.dtype))
    mask = np.empty(plan.output_shape, index_dtype(cutout.size)) if rule.masks else None

    def work(box: Box) -> None:
        tile = plan.tile(box)
        with borrowed_scratch() as scratch:
            block = scratch.packed("input", x[tile.source])
            scores = _pool_tile(block, tile, plan, rule, values[box], scratch)
            if mask is not None and scores is not None:
                _write_mask(scores, plan.corners(box), rule.omit_nan, mask[box])

    parallel_map(work, plan.boxes)
    back = [order.index(axis) for axis in range(x.ndim)]
    return values.transpose(back), None if mask is None else mask.transpose(back)


def _write_mask(scores: Array, corners: list[Array], omit_nan: bool, out: Array) -> None:
    np.subtract(corners[0], scores, out=out, dtype=out.dtype, casting="unsafe")
    for term in corners[1:]:
        out += term
    if omit_nan and not scores.min():
        np.copyto(out, -1, where=scores == 0)


def _pool_tile(
    block: Array, tile: Tile, plan: Plan, rule: Rule, out: Array, scratch: Scratch
) -> Array | None:
    """Fill `out` with the winners, and return their scores if masks are wanted."""
    scores = _run_passes(block, tile, plan, rule, rule.masks, out, scratch)
    if is_float(block.dtype) and _has_zero(out, scratch) and keys.has_negative_zero(block):
        if scores is None:
            scores = _run_passes(block, tile, plan, rule, True, out, scratch)
        assert scores is not None
        _copy_zeros(block, tile, plan.top - scores, out)
    return scores


def _has_zero(out: Array, scratch: Scratch) -> bool:
    # 16-bit floats have been through keys, which leave only the zero whose bits are all 0.
    numbers = out.view(_INT16) if out.itemsize == 2 else out
    return bool(np.equal(numbers, 0, out=scratch.get("won", out.shape, np.dtype(bool))).any())


def _run_passes(
    block: Array, tile: Tile, plan: Plan, rule: Rule, scored: bool, out: Array, scratch: Scratch
) -> Array | None:
    highest, omit_nan, _ = rule
    half = keys.is_half(block.dtype)
    if half:
        buffers = (scratch.get(name, block.shape, _INT16) for name in ("keys", "a"))
        block, _ = keys.float_keys(block, highest != omit_nan, *buffers)
    elif block.dtype.kind == "b":
        block, out = block.view(np.uint8).astype(bool).view(np.uint8), out.view(np.uint8)
    contest = Contest(
        pick=keys.comparison(highest, omit_nan),
        dtype=block.dtype,
        score_dtype=plan.score_dtype if scored else None,
        top=plan.top,
        has_nan=scored and block.dtype.kind == "f" and bool(np.isnan(block.max())),
        nan_wins=not omit_nan,
        scratch=scratch,
    )
    direct = out.flags.c_contiguous and not half
    best, shape = Best(block, None), list(block.shape)
    for step in tile.steps:
        outer, inner = math.prod(shape[: step.axis]), math.prod(shape[step.axis + 1 :])
        shape[step.axis] = len(step.starts)
        into = contest.next_pass(outer, len(step.starts), inner)
        if direct and step is tile.steps[-1]:
            into = Best(out.reshape(into.values.shape), into.scores)
        step.run(contest, best.reshape(outer, -1, inner), into)
        best = into
    values, scores = best.reshape(*shape)
    if omit_nan and scores is not None and (half or contest.has_nan):
        scores *= values != keys.nan_key(2, not highest) if half else ~np.isnan(values)
    if half:
        keys.flip_negatives(values, out.view(_INT16), scratch.get("a", out.shape, _INT16))
    elif not direct:
        np.copyto(out, values)
    return scores


def _copy_zeros(block: Array, tile: Tile, offsets: Array, out: Array) -> None:
    """Give each zero the sign of its winner: 0.0 and -0.0 tie, and `maximum` keeps either."""
    zeros = np.nonzero(as_numbers(out) == 0)
    rest, index = offsets[zeros].astype(np.intp), list(zeros)
    # An axis of length 1 shares its stride with its neighbour, and must come after it.
    for step in sorted(tile.steps, key=lambda step: (-step.stride, block.shape[step.axis] == 1)):
        within, rest = np.divmod(rest, step.stride)
        index[step.axis] = step.starts[zeros[step.axis]] + within
    out[zeros] = block[tuple(index)]
