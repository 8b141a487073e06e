"""Max pooling in plain tensor operations, which run on any device and can be exported.

The *taps* of an axis list the elements of each window, as `[windows, widest window]`. A narrower
window repeats its last element, which changes neither its maximum nor its first winner.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

import fracpool_cli as fp


def is_exporting() -> bool:
    """Whether the model is being recorded to run elsewhere, without this package."""
    return bool(torch.compiler.is_exporting() or torch.jit.is_tracing())


def window_taps(starts: ArrayLike, ends: ArrayLike) -> Tensor:
    """The taps of one axis. Bounds of shape `[N, C, windows]` give each plane its own.

    >>> window_taps([0, 1, 3], [1, 3, 4]).tolist()
    [[0, 0], [1, 2], [3, 3]]
    """
    first, last = np.asarray(starts)[..., None], np.asarray(ends)[..., None] - 1
    offsets = np.arange((last - first).max() + 1)
    return torch.from_numpy(np.minimum(first + offsets, last))


def grid_taps(grid: fp.Grid) -> list[Tensor]:
    return [window_taps(starts, ends) for starts, ends in zip(grid.starts, grid.ends, strict=True)]


def max_over_taps(
    x: Tensor, taps: Sequence[Tensor], return_mask: bool
) -> Tensor | tuple[Tensor, Tensor]:
    """Pool the last axes of `x`, one for each of `taps`.

    The last axis goes first, so that a tie and its gradient go to the first element row by row.
    """
    size = x.shape[-len(taps) :]
    mask = None
    if return_mask:
        mask = torch.arange(math.prod(size), device=x.device).reshape(size).expand(x.shape)
    for axis, axis_taps in zip(reversed(range(x.ndim)), reversed(taps), strict=False):
        axis_taps = axis_taps.to(x.device)
        x, winners = _windows(x, axis, axis_taps).max(axis + 1)
        if mask is not None:
            candidates = _windows(mask, axis, axis_taps)
            mask = candidates.gather(axis + 1, winners.unsqueeze(axis + 1)).squeeze(axis + 1)
    return x if mask is None else (x, mask)


def _windows(x: Tensor, axis: int, taps: Tensor) -> Tensor:
    """`x` with two axes in the place of `axis`: the windows, and the taps of each."""
    windows, width = map(int, taps.shape[-2:])
    if taps.ndim == 2:
        picked = x.index_select(axis, taps.flatten())
    else:
        picked = x.gather(axis, _index_by_plane(x, axis, taps.flatten(2)))
    return picked.reshape(*x.shape[:axis], windows, width, *x.shape[axis + 1 :])


def _index_by_plane(x: Tensor, axis: int, taps: Tensor) -> Tensor:
    """Spread `[N, C, taps]` over `x` for `gather`. A batch above `N` starts again at the first."""
    samples, channels, count = map(int, taps.shape)
    rows = taps.index_select(0, torch.arange(x.shape[0], device=x.device) % samples)
    shape = [-1, channels] + [1] * (x.ndim - 2)
    shape[axis] = count
    return rows.reshape(shape).expand(*x.shape[:axis], count, *x.shape[axis + 1 :])
