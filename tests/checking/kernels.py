"""Pooling kernels as a porter might write them, wrong ones included. No code is the engine's."""

import itertools

import numpy as np


def boundaries(n, m, u, real=np.float32):
    """Paddle's, for disjoint windows."""
    alpha, q = real(n) / real(m), n // m
    u = real(u) * min(real(q + 2) / alpha - real(1), real(n + 1 - q) / alpha - real(m - 1))
    return [int((real(i) + u) * alpha) - int(u * alpha) for i in range(m)] + [n]


def windows(cuts):
    return list(itertools.pairwise(cuts))


def greater(new, best):
    return new > best or (new != new and best == best)


def pool(x, rows, columns, start=-np.inf, wins=greater, index=None):
    """`index` gives the mask's entry from the plane, the position and the window's corner."""
    shape = (*x.shape[:2], len(rows), len(columns))
    values, mask = np.empty(shape, x.dtype), np.empty(shape, np.int64)
    height, width = x.shape[2:]
    for n, c, i, j in np.ndindex(shape):
        (top, bottom), (left, right) = rows[i], columns[j]
        best, at = x[n, c, top, left] if start is None else start, (top, left)
        for row in range(top, min(bottom, height)):
            for column in range(left, min(right, width)):
                if wins(x[n, c, row, column], best):
                    best, at = x[n, c, row, column], (row, column)
        values[n, c, i, j] = best
        mask[n, c, i, j] = index(n, c, *at, top, left) if index else at[0] * width + at[1]
    return values, mask
