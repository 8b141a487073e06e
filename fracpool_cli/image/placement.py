"""Where an image lies in the world, and where a result's elements lie in its input."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array

if TYPE_CHECKING:
    from fracpool_cli.engine.grids.windows import Windows


class Sampling(NamedTuple):
    """Along one axis, result element `i` is centred on input position `first + step * i`.

    Positions count elements from 0, and a whole number is an element's centre.
    """

    first: float = 0.0
    step: float = 1.0

    @classmethod
    def spanning(cls, size: int, count: int) -> Sampling:
        """The sampling of `count` elements that cover exactly `size` input elements.

        >>> Sampling.spanning(10, 4)
        Sampling(first=0.75, step=2.5)
        """
        return cls((size / count - 1) / 2, size / count)

    @classmethod
    def of(cls, windows: Windows) -> Sampling:
        """The even sampling that stands for these windows.

        Disjoint windows keep the input's bounds. Otherwise the outer elements sit at their windows.
        """
        if windows.step is not None:  # Even windows, of which the last may be cut short.
            return cls((float(windows.step) - 1) / 2, float(windows.step))
        starts, ends = windows.whole
        first, last = (float(starts[at] + ends[at] - 1) / 2 for at in (0, -1))
        if windows.count == 1:
            return cls(first, float(ends[0] - starts[0]))
        disjoint = ends[-1] == windows.size and np.array_equal(starts[1:], ends[:-1])
        if disjoint or first == last:
            return cls.spanning(windows.size, windows.count)
        return cls(first, (last - first) / (windows.count - 1))

    @property
    def edge(self) -> float:
        """How far the result's outer edge lies inside the input's, in input elements."""
        return self.first + (1 - self.step) / 2

    def scaled(self, spacing: float) -> float:
        """The result's spacing, from the input's, without the step's rounding error.

        >>> Sampling(step=7 / 3).scaled(27), 27 * (7 / 3)
        (63.0, 63.00000000000001)
        """
        return float(Fraction(spacing) * Fraction(self.step).limit_denominator(1 << 24))

    def inverse(self) -> Sampling:
        """Where the input's elements lie in the result.

        >>> Sampling(first=1, step=2).inverse()
        Sampling(first=-0.5, step=0.5)
        """
        return Sampling(-self.first / self.step, 1 / self.step)

    def places(self, count: int) -> Array:
        """Where each of `count` result elements is centred."""
        return self.first + self.step * np.arange(count, dtype=np.float64)

    def interpolate(self, values: Array, axis: int, count: int) -> Array:
        """Coordinates of the input's elements along an axis, at the result's `count` elements."""
        return interpolated(values, axis, self.places(count))

    def largest_shift(self, windows: Windows) -> float:
        """How far any window's centre lies from its element's, in result elements."""
        starts, ends = windows.whole
        shifts = (starts + ends - 1) / 2 - self.places(windows.count)
        return float(np.abs(shifts).max() / self.step)


def chained(earlier: Mapping[str, Sampling], later: Mapping[str, Sampling]) -> dict[str, Sampling]:
    """Where the elements of a result of a result lie in the first input, by axis name."""
    found = dict(earlier)
    for name, (first, step) in later.items():
        before = earlier.get(name, Sampling())
        found[name] = Sampling(before.first + before.step * first, before.step * step)
    return found


def moved_transform(
    transform: Sequence[float], down: Sampling, across: Sampling
) -> tuple[float, ...]:
    """The affine transform of a result, from its input's, in rasterio's order.

    >>> moved_transform((30, 0, 1000, 0, -30, 5000), Sampling(0.5, 2), Sampling(2, 3))
    (90.0, 0.0, 1030.0, 0.0, -60.0, 5000.0)
    """
    a, b, c, d, e, f = transform
    top, left = down.edge, across.edge
    return (
        *(across.scaled(a), down.scaled(b), a * left + b * top + c),
        *(across.scaled(d), down.scaled(e), d * left + e * top + f),
    )


def interpolated(values: Array, axis: int, places: Array) -> Array:
    """Interpolate linearly at these places along an axis, and extrapolate past its ends.

    >>> interpolated(np.array([10, 20, 40]), 0, np.array([-0.5, 1.5])).tolist()
    [5.0, 30.0]
    """
    values = np.moveaxis(np.asarray(values, np.float64), axis, -1)
    last = values.shape[-1] - 1
    before = np.floor(places).astype(np.intp).clip(0, max(last - 1, 0))
    low, high = values[..., before], values[..., np.minimum(before + 1, last)]
    between: Array = low + (high - low) * (places - before)
    return np.moveaxis(between, -1, axis)


def unwrapped(longitudes: Array, *axes: int) -> Array:
    """Take out the jumps of 360 degrees between neighbours along these axes."""
    for axis in axes if longitudes.size else ():
        steps = np.diff(longitudes, axis=axis, prepend=longitudes.take([0], axis))
        jumps = np.where(np.abs(steps) > 270, np.sign(steps), 0)
        longitudes = longitudes - 360 * np.cumsum(jumps, axis=axis)
    return longitudes


class World(NamedTuple):
    """A map from the elements' positions to world coordinates."""

    axes: str
    """The names of the image's axes that it depends on, such as "YX"."""
    names: tuple[str, ...]
    units: tuple[str, ...]
    locate: Callable[..., Sequence[Array]]
    """From an array of positions for each of `axes` to an array for each of `names`."""
    crs: object = None
    """The reference system, as a value that can be compared."""
    is_assumed: bool = False
    """True if the file states no position, and this one follows from its scale alone."""


class Metadata(ABC):
    """What a file says of its pixels in its own format's terms, such as a CRS and a transform.

    It is immutable. Only that format's writer can store it.
    """

    dropped: tuple[str, ...] = ()
    """What a result lacks even in the input's format, as nouns."""
    needs_gdal: ClassVar[bool] = False
    """True if a TIFF holds it only as a GeoTIFF."""

    @property
    @abstractmethod
    def format(self) -> str:
        """The name of the format that it belongs to."""

    @property
    @abstractmethod
    def contents(self) -> tuple[str, ...]:
        """What is lost in any other format, as nouns: "CRS", "band names"."""

    @property
    def is_placed(self) -> bool:
        """True if it says where the elements lie."""
        return True

    @abstractmethod
    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        """The metadata of a result, given each pooled axis's sampling by its name."""

    def revalued(self) -> Self:
        """The metadata without a scale or unit of the values, for values that were converted."""
        return self

    def value_scales(self) -> Sequence[tuple[float, float]]:
        """The scale and offset from stored to real values, for all of them or for each channel.

        Empty if the values that are read are the real ones.
        """
        return ()

    def sums_need_float64(self) -> bool:
        """True if sums must be of real values. A stored offset would count many times over."""
        return any(offset for _, offset in self.value_scales())

    def summed(self) -> Self:
        """The metadata of sums, without the packing and the valid range."""
        return self

    def facts(self) -> dict[str, object]:
        """The fields that `info` shows, such as `crs` and `transform`, as JSON values."""
        return {}

    def caveats(self) -> tuple[str, ...]:
        """Warnings of what a result in its own format does not keep."""
        return ()

    def world(self) -> World | None:
        """Its map to world coordinates, if it has one."""
        return None
