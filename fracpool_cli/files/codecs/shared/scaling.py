"""Between the numbers that a file stores and the values that they stand for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType


class Scaling(NamedTuple):
    """A value is `slope * stored + intercept`.

    >>> scaling = Scaling(np.dtype("int16"), np.dtype("float64"), -0.5, 10)
    >>> scaling.to_values(np.array([4, 7])), scaling.to_stored(np.array([8, 6.5]))
    (array([8. , 6.5]), array([4, 7], dtype=int16))
    """

    stored: DType
    dtype: DType
    """The values' dtype: a float, or an integer of the other signedness than the stored one."""
    slope: float = 1
    intercept: float = 0
    blank: int | None = None
    """The stored number that stands for NaN."""

    @property
    def is_plain(self) -> bool:
        return (self.slope, self.intercept) == (1, 0)

    @property
    def conversions(self) -> tuple[str, ...]:
        if self.dtype.kind != "f" or self.is_plain:
            return ()
        return (
            f"{self.stored.name} scaled by {self.slope:.7g} and offset by {self.intercept:.7g}",
        )

    def to_values(self, stored: Array) -> Array:
        if self.is_plain:
            return stored
        if self.dtype.kind != "f":
            return _shifted_by_half(stored, self.dtype)
        values = stored.astype(self.dtype)
        values *= self.slope
        values += self.intercept
        if self.blank is not None:
            values[stored == self.blank] = np.nan
        return values

    def to_stored(self, values: Array) -> Array:
        """The nearest stored numbers."""
        if self.is_plain:
            return values
        if self.dtype.kind != "f":
            return _shifted_by_half(values, self.stored)
        exact = (values.astype(np.float64) - self.intercept) / self.slope
        if self.stored.kind == "f":
            return exact.astype(self.stored)
        limits, absent = np.iinfo(self.stored), np.isnan(exact)
        # The highest 64-bit integers round up to a float that is out of range.
        top = limits.max if limits.bits < 64 else np.nextafter(limits.max, 0)
        stored = np.rint(np.nan_to_num(exact)).clip(limits.min, top).astype(self.stored)
        if self.blank is not None:
            # A mean may come to lie on the blank, and is not missing for that.
            clash = stored == self.blank
            stored[clash] = np.where(exact[clash] < self.blank, self.blank - 1, self.blank + 1)
            stored[absent] = self.blank
        return stored

    def holds(self, value: float) -> bool:
        """True if a stored number stands for exactly this value."""
        given = np.array([value], self.dtype)
        return bool(self.to_values(self.to_stored(given)) == given)


def _shifted_by_half(numbers: Array, dtype: DType) -> Array:
    """Shift by half the range, from signed to unsigned or back."""
    bits = numbers.astype(f"u{dtype.itemsize}")
    bits ^= 1 << 8 * dtype.itemsize - 1
    return bits.view(dtype)
