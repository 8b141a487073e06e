"""Which elements of two results differ."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import BFLOAT16, Array, as_numbers, is_float
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import EXACT, Tolerance


class ValuesAndMask(NamedTuple):
    """A result, ours or theirs."""

    values: Array
    mask: Array | None


class Differences(NamedTuple):
    """Their result beside ours. Every array has the shape of ours."""

    theirs: Array
    their_mask: Array | None
    in_values: Array
    in_mask: Array | None

    @property
    def anywhere(self) -> Array:
        """True where a value or its mask entry differs."""
        return self.in_values if self.in_mask is None else self.in_values | self.in_mask

    @property
    def first(self) -> tuple[int, ...] | None:
        """The index of the first value that differs, or else of the first mask entry."""
        for wrong in (self.in_values, self.in_mask):
            if wrong is not None and wrong.any():
                return tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
        return None


def differs(ours: Array, theirs: Array, tolerance: Tolerance = EXACT) -> Array:
    """Where two arrays differ as numbers, whatever the dtypes. NaN equals NaN, and 0.0 is -0.0."""
    ours, theirs = as_numbers(ours), as_numbers(theirs)
    wrong: Array = ours != theirs
    if ours.dtype.kind == theirs.dtype.kind == "f" and wrong.any():
        wrong &= ~(np.isnan(ours) & np.isnan(theirs))
    if tolerance != EXACT:
        right = ours[wrong].astype(np.float64)
        with np.errstate(all="ignore"):
            near = abs(right - theirs[wrong]) <= tolerance.atol + tolerance.rtol * abs(right)
        wrong[wrong] = ~(near & np.isfinite(right))
    return wrong


def compare(ours: ValuesAndMask, theirs: ValuesAndMask, tolerance: Tolerance) -> Differences | None:
    """Where their result differs from ours, or None if the shapes differ."""
    if ours.values.shape != theirs.values.shape:
        return None
    in_mask = None if ours.mask is None or theirs.mask is None else ours.mask != theirs.mask
    return Differences(*theirs, differs(ours.values, theirs.values, tolerance), in_mask)


def last_bits(ours: Array, theirs: Array, tolerance: Tolerance) -> Tolerance:
    """`tolerance`, widened to the error that another order of float operations leaves.

    Terms can cancel in a sum, so the error goes by a typical value as well as by each one.
    """
    dtypes = [each.dtype for each in (ours, theirs) if is_float(each.dtype)]
    if not dtypes:
        return tolerance
    share = {2: 2.0**-9, 4: 2.0**-18}.get(min(dtype.itemsize for dtype in dtypes), 2.0**-47)
    if BFLOAT16 in dtypes:
        share = 2.0**-6
    sizes = abs(as_numbers(ours.flat[:: 1 + ours.size // 4096]).astype(np.float64))
    sizes = sizes[(sizes > 0) & (sizes < 1e30)]  # Larger ones stand for missing values.
    typical = float(np.median(sizes)) if sizes.size else 0.0
    return Tolerance(max(tolerance.rtol, share), max(tolerance.atol, share * typical))


def their_result(values: Array, mask: Array | None) -> ValuesAndMask:
    """Check their arrays, and give the mask the shape of the values."""
    if not values.size:
        raise FracpoolError(f"their result has shape {values.shape}, so it holds nothing to check")
    if mask is None:
        return ValuesAndMask(values, None)
    if mask.dtype.kind not in "iu":
        raise FracpoolError(f"their mask has dtype {mask.dtype}, but a mask holds integer indices")
    if not _is_reshaped(mask.shape, values.shape):
        raise FracpoolError(
            f"their mask has shape {mask.shape} and their values {values.shape}; they must be equal"
        )
    return ValuesAndMask(values, mask.reshape(values.shape))


def _is_reshaped(given: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether `given` is `shape` made flat, or with other axes of length 1."""
    if len(given) == len(shape):
        return given == shape
    given_long, long = ([n for n in each if n != 1] for each in (given, shape))
    return given_long == long or given == (math.prod(shape),)


def in_shape(theirs: ValuesAndMask, shape: tuple[int, ...]) -> ValuesAndMask:
    """Their result in our shape, if it is only flat or has other axes of length 1."""
    if not _is_reshaped(theirs.values.shape, shape):
        return theirs
    mask = None if theirs.mask is None else theirs.mask.reshape(shape)
    return ValuesAndMask(theirs.values.reshape(shape), mask)
