"""All that is known of an image without its pixels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.trace import receptive_fields
from fracpool_cli.image.axes import PRINTED, Axis, unfolded
from fracpool_cli.image.placement import Metadata, Sampling

Value = TypeVar("Value")


class Colour(NamedTuple):
    """What a picture's values look like."""

    icc: bytes | None = None
    palette: Array | None = None
    """uint8 `[entries, 3 or 4]`, when the values are raw indices because labels were asked for."""
    expanded: bool = False
    """True if the values are a palette's colours rather than its indices."""
    maximum: int | None = None
    """The value of white, where that is less than the dtype can hold."""
    alpha: int | None = None
    """The channel that the file calls alpha, counted from 0."""
    premultiplied: bool = False
    durations: tuple[float, ...] = ()
    """How long an animation shows each frame, in milliseconds."""
    loops: int = 0
    """How often an animation plays. 0 is for ever."""


class Origin(NamedTuple):
    """How an image was read."""

    format: str
    key: str | None = None
    conversions: tuple[str, ...] = ()
    """Each step between the stored samples and the values, as a short phrase."""
    warnings: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    """The keys of the file's other arrays or images."""
    compressed: bool = False
    bits_as_uint16: bool = False
    """True if the file held bfloat16 as uint16, which is then how results are stored too."""
    assumed: bool = False
    """True if the axes were named by their sizes alone."""
    asked_axes: str | None = None
    """The pooled axes in the order in which the user named them."""
    orientation: int = 1
    """The EXIF or TIFF orientation that was applied."""


class Header(NamedTuple):
    axes: tuple[Axis, ...]
    dtype: DType
    origin: Origin
    colour: Colour | None = None
    """None for an array, whose values are only numbers."""
    nodata: float | None = None
    """The value that stands for a missing one. An int for integer data."""
    masked: bool = False
    """True if the image has a validity mask."""
    metadata: Metadata | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple([axis.size for axis in self.axes])

    @property
    def layout(self) -> str:
        return _layout(self.axes)

    @property
    def is_named(self) -> bool:
        return all(axis.name for axis in self.axes)

    @property
    def own_axes(self) -> tuple[Axis, ...]:
        """The axes as the file has them, where `axes` folds several into frames."""
        return unfolded(self.axes)

    @property
    def pooled_axes(self) -> tuple[Axis, ...]:
        return tuple(axis for axis in self.axes if axis.role == "pooled")

    @property
    def is_placed(self) -> bool:
        """True if the file says where its elements lie, or how far apart."""
        is_placed = self.metadata is not None and self.metadata.is_placed
        return is_placed or any(axis.spacing for axis in self.pooled_axes)

    @property
    def dpi(self) -> tuple[float, float] | None:
        """Down and across, if the image has a printed size."""
        dots = {a.name: 1 / a.spacing for a in self.axes if a.spacing and a.unit == PRINTED}
        return (dots["Y"], dots["X"]) if {"X", "Y"} <= dots.keys() else None

    @property
    def alpha(self) -> int | None:
        """The channel that is alpha, while the channels are a kept axis."""
        is_kept = self.colour is not None and self.axes[-1].role == "channel"
        return self.colour.alpha if self.colour and is_kept else None

    def is_like(self, other: Header) -> bool:
        """True if the two surely say the same. Metadata and palettes are not looked into."""
        palette, others = (each.colour and each.colour.palette for each in (self, other))
        return self.metadata is other.metadata and palette is others and self == other

    def warning(self, *messages: str) -> Header:
        warnings = (*self.origin.warnings, *messages)
        return self._replace(origin=self.origin._replace(warnings=warnings))

    def in_file_order(self, values: tuple[Value, ...]) -> tuple[Value, ...]:
        """Sizes or the like, from the order of `--axes` to that of the pooled axes."""
        asked = self.origin.asked_axes
        if asked is None or len(values) != len(asked):
            return values
        return tuple(values[asked.index(axis.name)] for axis in self.pooled_axes)

    def pooled(self, layers: Sequence[Grid]) -> Header:
        """The header of the result of pooling on these grids."""
        fields = axes_of(receptive_fields(layers)) if self.metadata or self.is_placed else ()
        return self._sampled(layers[-1].output_size, [Sampling.of(axis) for axis in fields])

    def resized(self, size: Sequence[int]) -> Header:
        """The header of a result with the same bounds, whose pooled axes have `size`."""
        pairs = zip(pooled_size(self.shape, self.layout), size, strict=True)
        return self._sampled(size, [Sampling.spanning(n, m) for n, m in pairs])

    def _sampled(self, size: Sequence[int], samplings: Sequence[Sampling]) -> Header:
        names = [axis.name for axis in self.pooled_axes]
        sizes, by_name = iter(size), dict(zip(names, samplings, strict=False))
        axes = tuple(
            Axis(
                next(sizes),
                axis.name,
                axis.role,
                axis.spacing and axis.spacing * by_name[axis.name].step,
                axis.unit,
            )
            if axis.role == "pooled"
            else axis
            for axis in self.axes
        )
        return self._replace(axes=axes, metadata=self.metadata and self.metadata.sampled(by_name))


@lru_cache(maxsize=16)
def _layout(axes: tuple[Axis, ...]) -> str:
    return "".join(axis.letter for axis in axes)
