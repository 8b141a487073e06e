"""Maxima or minima over one grid, tile by tile, with masks."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine import keys
from fracpool_cli.engine.contest import Best, Contest, score_range
from fracpool_cli.engine.dtypes import Array, as_numbers, is_float, native
from fracpool_cli.engine.indices import Frame, index_dtype
from fracpool_cli.engine.passes import Pass, cheapest_method
from fracpool_cli.engine.scratch import Scratch, borrowed_scratch
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.engine.tiles import Axes, Box, boxes, memory_order, output_shape, tile_shape

_TILE_ELEMENTS = 1 << 17
_INT16 = np.dtype(np.int16)


class Rule(NamedTuple):
    highest: bool
    omit_nan: bool
    masks: bool


class _Step(NamedTuple):
    """One pooled axis of one tile."""

    axis: int
    span: slice
    starts: Array
    run: Pass


def pool_extrema(x: Array, axes: Axes, frame: Frame, rule: Rule) -> tuple[Array, Array | None]:
    """Pool `x` in its own memory order. The mask counts in `frame`."""
    order = memory_order(x)
    pooled = [axis for axis, windows in enumerate(axes) if windows]
    places = dict(zip(pooled, zip(frame.strides, frame.origin, strict=True), strict=True))
    job = _Job(
        x.transpose(order),
        [axes[axis] for axis in order],
        {order.index(axis): places[axis] for axis in order if axis in places},
        rule,
    )
    values, mask = job.run(index_dtype(frame.size))
    back = [order.index(axis) for axis in range(x.ndim)]
    return values.transpose(back), None if mask is None else mask.transpose(back)


class _Job:
    """The plan for one array whose axes are in memory order.

    `places` holds each pooled axis's flat stride and origin in the plane that masks count in.
    """

    def __init__(
        self, x: Array, axes: Axes, places: dict[int, tuple[int, int]], rule: Rule
    ) -> None:
        self.x, self.axes, self.places, self.rule = x, axes, places, rule
        self.windows = {axis: windows for axis, windows in enumerate(axes) if windows}
        self.shape = output_shape(x.shape, axes)
        # The first pass only reads the input, so the more it shrinks, the more a tile can take.
        outermost = next(iter(self.windows.values()))
        shrink = min(max(1.0, outermost.size / outermost.count / 1.5), 16.0)
        self.counts = tile_shape(x.shape, axes, int(_TILE_ELEMENTS * shrink))
        widest = [windows.widths[1] for windows in self.windows.values()]
        self.top, self.score_dtype = score_range(widest, [stride for stride, _ in places.values()])
        self.methods = {
            axis: cheapest_method(windows, self._tile_around(axis), x.itemsize, rule.masks)
            for axis, windows in self.windows.items()
        }

    def _tile_around(self, axis: int) -> tuple[int, int, int]:
        inner = self.counts[axis + 1 :]
        grown = zip(inner, self.x.shape[axis + 1 :], self.shape[axis + 1 :], strict=True)
        size = math.prod(count * n // m for count, n, m in grown)
        return math.prod(self.counts[:axis]), self.counts[axis], size

    def run(self, mask_dtype: np.dtype[np.integer]) -> tuple[Array, Array | None]:
        values = np.empty(self.shape, native(self.x.dtype))
        mask = np.empty(self.shape, mask_dtype) if self.rule.masks else None
        # Planes share their steps; the cache is bounded because a long axis has a great many.
        step = lru_cache(maxsize=2 * len(self.windows) + 8)(self._step)
        corners = lru_cache(maxsize=2)(self._corners)

        def work(box: Box) -> None:
            ranges = tuple((axis, box[axis].start, box[axis].stop) for axis in self.windows)
            steps = [step(*part) for part in ranges]
            source = list(box)
            for each in steps:
                source[each.axis] = each.span
            with borrowed_scratch() as scratch:
                block = scratch.packed("input", self.x[tuple(source)])
                scores = self._pool_tile(block, steps, values[box], scratch)
                if mask is not None and scores is not None:
                    base = corners(ranges, scores.shape, mask.dtype)
                    np.subtract(base, scores, out=mask[box], dtype=mask.dtype, casting="unsafe")
                    if self.rule.omit_nan and not scores.min():
                        np.copyto(mask[box], -1, where=scores == 0)

        parallel_map(work, boxes(self.shape, self.counts))
        return values, mask

    def _step(self, axis: int, first: int, last: int) -> _Step:
        windows = self.windows[axis]
        starts, ends = windows.between(first, last)
        span = slice(int(starts[0]), int(ends[-1]))
        starts, ends = starts - span.start, ends - span.start
        run = self.methods[axis](starts, ends, windows.widths, self.places[axis][0])
        return _Step(axis, span, starts, run)

    def _corners(
        self,
        ranges: tuple[tuple[int, int, int], ...],
        shape: tuple[int, ...],
        dtype: np.dtype[np.integer],
    ) -> Array:
        """`top` plus the flat index of each window's first element."""
        total: Array = np.array(self.top).astype(dtype)
        for axis, first, last in reversed(ranges):
            stride, origin = self.places[axis]
            term = ((self.windows[axis].between(first, last)[0] + origin) * stride).astype(dtype)
            if axis == ranges[-1][0]:
                # Broadcasting over a few channels would make for very short inner loops.
                term = term.repeat(math.prod(shape[axis + 1 :])).reshape(shape[axis:])
            else:
                term = term.reshape([-1] + [1] * (len(shape) - axis - 1))
            total = total + term
        return total

    def _pool_tile(
        self, block: Array, steps: list[_Step], out: Array, scratch: Scratch
    ) -> Array | None:
        """Fill `out` with the winners, and return their scores if masks are wanted."""
        scores = self._contest(block, steps, out, self.rule.masks, scratch)
        if is_float(block.dtype) and _zeros_may_differ(block, out):
            if scores is None:
                scores = self._contest(block, steps, out, True, scratch)
            assert scores is not None
            self._copy_zeros(block, steps, scores, out)
        return scores

    def _contest(
        self, block: Array, steps: list[_Step], out: Array, masks: bool, scratch: Scratch
    ) -> Array | None:
        highest, omit_nan, _ = self.rule
        half = keys.is_half(block.dtype)
        if half:
            buffers = (scratch.get(name, block.shape, _INT16) for name in ("keys", "a"))
            block, _ = keys.float_keys(block, highest != omit_nan, *buffers)
        elif block.dtype.kind == "b":
            block, out = np.not_equal(block, False).view(np.uint8), out.view(np.uint8)
        has_nan = masks and block.dtype.kind == "f" and bool(np.isnan(block.max()))
        contest = Contest(
            keys.comparison(highest, omit_nan),
            block.dtype,
            self.score_dtype if masks else None,
            self.top,
            has_nan,
            not omit_nan,
            scratch,
        )
        direct = out.flags.c_contiguous and not half
        best, shape = Best(block, None), list(block.shape)
        for number, (axis, _, starts, run) in enumerate(steps):
            outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
            shape[axis] = len(starts)
            into = contest.buffers(f"pass {number % 2}", outer, len(starts), inner)
            if direct and number == len(steps) - 1:
                into = Best(out.reshape(into.values.shape), into.scores)
            run(contest, best.reshape(outer, -1, inner), into)
            best = into
        values, scores = best.reshape(*shape)
        if half:
            keys.flip_negatives(values, out.view(_INT16), scratch.get("a", shape, _INT16))
            if omit_nan and scores is not None:
                scores *= values != keys.nan_key(2, not highest)
        elif not direct:
            np.copyto(out, values)
        return scores

    def _copy_zeros(self, block: Array, steps: list[_Step], scores: Array, out: Array) -> None:
        """Give each zero the sign of its winner: 0.0 and -0.0 tie, and `maximum` keeps either."""
        zeros = np.nonzero(as_numbers(out) == 0)
        offsets, index = self.top - scores[zeros].astype(np.intp), list(zeros)
        for step in sorted(steps, key=lambda step: (-self.places[step.axis][0], step.axis)):
            if self.windows[step.axis].widths[1] > 1:
                within, offsets = np.divmod(offsets, self.places[step.axis][0])
                index[step.axis] = step.starts[zeros[step.axis]] + within
            else:
                index[step.axis] = step.starts[zeros[step.axis]]
        out[zeros] = block[tuple(index)]


def _zeros_may_differ(block: Array, out: Array) -> bool:
    if out.size * 8 < block.size and as_numbers(out).all():
        return False
    return keys.has_negative_zero(block)
