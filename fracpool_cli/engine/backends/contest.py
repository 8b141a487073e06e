"""Pick the winner among candidates, and remember where it came from.

Where a mask is wanted, each candidate carries a score: `top` less its flat offset from the start
of its window. Among equal values the highest score is the first in row-major order, whichever
axis was pooled first. Scores are far narrower than indices, and 0 means that nobody won.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.backends.scratch import Scratch

_BOOL = np.dtype(bool)


class Best(NamedTuple):
    values: Array
    scores: Array | None
    """None if no mask is wanted, or while every score is still `top`."""

    def part(self, index: slice | tuple[slice, ...]) -> Best:
        return Best(self.values[index], None if self.scores is None else self.scores[index])

    def reshape(self, *shape: int) -> Best:
        scores = None if self.scores is None else self.scores.reshape(shape)
        return Best(self.values.reshape(shape), scores)


@dataclass(slots=True)
class Contest:
    """The rules and the buffers for one tile."""

    pick: np.ufunc
    dtype: DType
    score_dtype: DType | None
    top: int
    has_nan: bool
    nan_wins: bool
    scratch: Scratch
    source_slot: str = "even"
    """The buffer that holds the source of the pass under way, unless that is the input."""
    _out_slot: str = "odd"

    def next_pass(self, *shape: int) -> Best:
        """Buffers for a pass's result, which the pass after it reads."""
        self.source_slot, self._out_slot = self._out_slot, self.source_slot
        return self.buffers(self._out_slot, *shape)

    def buffers(self, name: str, *shape: int) -> Best:
        values = self.scratch.get(name, shape, self.dtype)
        if self.score_dtype is None:
            return Best(values, None)
        return Best(values, self.scratch.get(name + " scores", shape, self.score_dtype))

    def store(self, best: Best, out: Best) -> None:
        np.copyto(out.values, best.values)
        if out.scores is not None:
            np.copyto(out.scores, self.top if best.scores is None else best.scores)

    def take(self, best: Best, index: Array, out: Best) -> Best:
        """Gather along the second axis from the end. Every index is in range."""
        # Any mode but "raise" writes straight into `out`.
        best.values.take(index, -2, out.values, "wrap")
        if best.scores is None:
            return Best(out.values, None)
        return Best(out.values, best.scores.take(index, -2, out.scores, "wrap"))

    def merge(self, first: Best, second: Best, shift: int, out: Best) -> Best:
        """The better of two candidates, the second of which lies `shift` further on."""
        values, scores = out
        self.pick(first.values, second.values, out=values)
        if scores is None:
            return out
        if first.scores is None and second.scores is None and not self.has_nan:
            self._scores_of_equals(first, values, shift, scores)
            scores += self.top - shift
            return out
        self._scores_of_equals(first, values, self.top, scores)
        later = self.scratch.get("later", scores.shape, scores.dtype)
        if second.scores is not None:
            second = Best(second.values, np.subtract(second.scores, shift, out=later))
        self._scores_of_equals(second, values, self.top - shift, later)
        np.maximum(scores, later, out=scores)
        return out

    def reduce(self, window: Best, stride: int, out: Best) -> None:
        """The best along the middle axis of `[outer, width, inner]`."""
        self.pick.reduce(window.values, 1, out=out.values, keepdims=True)
        if out.scores is None:
            return
        width, dtype = window.values.shape[1], out.scores.dtype
        offsets = (np.arange(width) * stride).astype(dtype)[:, None]
        scores = self.scratch.get("later", window.values.shape, dtype)
        if window.scores is None:
            moved = self.top - offsets
        else:
            moved = np.subtract(window.scores, offsets, out=scores)
        self._scores_of_equals(Best(window.values, moved), out.values, 0, scores)
        np.maximum.reduce(scores, 1, out=out.scores, keepdims=True)

    def _scores_of_equals(self, best: Best, winners: Array, default: int, out: Array) -> None:
        """Each score, or `default` if there are none, where its value won, and 0 elsewhere."""
        won = np.equal(best.values, winners, out=self.scratch.get("won", out.shape, _BOOL))
        if self.has_nan and self.nan_wins:
            won |= np.isnan(best.values, out=self.scratch.get("nan", out.shape, _BOOL))
        scores = out.dtype.type(default) if best.scores is None else best.scores
        np.multiply(won.view(np.uint8), scores, out=out)
