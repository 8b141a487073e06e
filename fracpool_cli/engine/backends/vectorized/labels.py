"""Counting and replacing labels, by their runs, which are far fewer than the elements."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array


def count_labels(labels: Array) -> tuple[Array, Array]:
    """The distinct labels, and how often each occurs."""
    values, lengths = _runs(labels)
    distinct, which = np.unique(values, return_inverse=True)
    return distinct, np.bincount(which, lengths).astype(np.int64)


def relabel(labels: Array, old: Array, new: Array, out: Array) -> None:
    """Replace each `old` label by its `new` integer, and any other by 0."""
    values, lengths = _runs(labels)
    order = np.argsort(old)
    found = order.take(np.searchsorted(old[order], values), mode="clip")
    replaced = np.where(old[found] == values, new[found], new.dtype.type(0))
    out[...] = np.repeat(replaced, lengths).reshape(out.shape)


def _runs(labels: Array) -> tuple[Array, Array]:
    """The value and the length of each run of equal labels."""
    flat = labels.reshape(-1)
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return flat[starts], np.diff(starts, append=len(flat))
