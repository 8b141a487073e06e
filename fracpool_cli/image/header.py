"""All that is known of an image without its pixels."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.fractional.reductions import result_nodata
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.layers import receptive_fields
from fracpool_cli.image.axes import PRINTED, Axis, unfolded
from fracpool_cli.image.kinds import AMOUNTS, CLASSES, CLASSES_BY_BAND, Kind
from fracpool_cli.image.placement import Metadata, Sampling, World
from fracpool_cli.settings.reductions import SUM, Reduction

Value = TypeVar("Value")


class Colour(NamedTuple):
    """What a picture's values look like."""

    icc: bytes | None = None
    palette: Array | None = None
    """uint8 `[entries, 3 or 4]`, when the values are its indices, as labels are."""
    expanded_from: Array | None = None
    """The palette, when the values are its colours. `Image.indices` then gives the indices."""
    description: tuple[tuple[bytes, bytes], ...] = ()
    """Gamma, primaries and the like, as the names and bodies of PNG's chunks."""
    maximum: int | None = None
    """The value of white, where that is less than the dtype can hold."""
    alpha: int | None = None
    """The channel that the file calls alpha, counted from 0."""
    premultiplied: bool = False
    durations: tuple[float, ...] = ()
    """How long an animation shows each frame, in milliseconds."""
    loops: int = 0
    """How often an animation plays. 0 is for ever."""


class Credits(NamedTuple):
    """Who made a picture, and who owns it."""

    author: str = ""
    copyright: str = ""


class Origin(NamedTuple):
    """How an image was read."""

    format: str
    key: str | None = None
    conversions: tuple[str, ...] = ()
    """Each step between the stored samples and the values, as a short phrase."""
    warnings: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    """The keys of the file's other arrays or images."""
    companions: tuple[str, ...] = ()
    """The keys of the further data variables, which only the input's own format can hold."""
    compressed: bool = False
    bits_as_uint16: bool = False
    """True if the file held bfloat16 as uint16, which is then how results are stored too."""
    assumed: bool = False
    """True if the axes were named by their sizes alone."""
    asked_axes: str | None = None
    """The pooled axes in the order in which the user named them."""
    orientation: int = 1
    """The EXIF or TIFF orientation that was applied."""
    nodata_given: bool = False
    """True if the missing value is the user's, and not the file's."""


class Header(NamedTuple):
    """What an image's values are, along which axes, and what its file says of them."""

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
    nan_is_missing: bool = False
    """True where NaN means "no value", beside any `nodata`: in rasters, scans and sky images."""
    negative_scale: tuple[bool, ...] = ()
    """True where a higher stored value stands for a lower real one.

    It is empty, or has one entry for all values, or one for each channel.
    """
    masked_by_channel: bool = False
    """True if each channel has a validity mask of its own."""
    credits: Credits = Credits()
    kind: Kind = AMOUNTS
    """What the values are, by the file's word or by `--labels`."""
    reduction: Reduction | None = None
    """How a result's values were pooled. None for an input."""

    @property
    def is_labels(self) -> bool:
        return self.kind in (CLASSES, CLASSES_BY_BAND)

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
    def samples_axis(self) -> int | None:
        """Which axis holds a pixel's samples. A stack's planes of channels are frames instead."""
        if self.origin.asked_axes:
            last = len(self.axes) - 1
            return last if self.axes[last].name in ("C", "S") else None
        for at, axis in enumerate(self.axes):
            if axis.role == "channel" and not axis.parts:
                return at
        return None

    @property
    def is_placed(self) -> bool:
        """True if the file says where its elements lie, or how far apart."""
        is_placed = self.metadata is not None and self.metadata.is_placed
        return is_placed or any(axis.spacing for axis in self.pooled_axes)

    @property
    def dpi(self) -> tuple[float, float] | None:
        """Dots per inch, down and across, if the image has a printed size."""
        dots = {a.name: 1 / a.spacing for a in self.axes if a.spacing and a.unit == PRINTED}
        return (dots["Y"], dots["X"]) if {"X", "Y"} <= dots.keys() else None

    @property
    def alpha(self) -> int | None:
        """The channel that is alpha, while the channels are a kept axis."""
        is_kept = self.colour is not None and self.axes[-1].role == "channel"
        return self.colour.alpha if self.colour and is_kept else None

    def is_like(self, other: Header) -> bool:
        """True if two headers are equal, and share their metadata and palette objects."""
        mine, theirs = self.colour or Colour(), other.colour or Colour()
        if mine.palette is not theirs.palette or mine.expanded_from is not theirs.expanded_from:
            return False
        return self.metadata is other.metadata and self == other

    def with_warnings(self, *messages: str) -> Header:
        """This header with more warnings."""
        warnings = (*self.origin.warnings, *messages)
        return self._replace(origin=self.origin._replace(warnings=warnings))

    def in_file_order(self, values: tuple[Value, ...]) -> tuple[Value, ...]:
        """Reorder one value for each pooled axis, from the order of `--axes` to the file's."""
        asked = self.origin.asked_axes
        if asked is None or len(values) != len(asked):
            return values
        return tuple(values[asked.index(axis.name)] for axis in self.pooled_axes)

    @property
    def is_scaled(self) -> bool:
        """True if its stored numbers are not its values. Classes are never scaled."""
        return not self.is_labels and bool(self.metadata and self.metadata.value_scales())

    def with_dtype(self, dtype: DType) -> Header:
        """The header of a result in another dtype, such as a sum.

        The old nodata value could be a true result there, so it follows the engine's.
        """
        if dtype == self.dtype:
            return self
        return self._replace(
            dtype=dtype,
            nodata=result_nodata(SUM, self.nodata, self.dtype, dtype),
            colour=self.colour and self.colour._replace(maximum=None, expanded_from=None),
            origin=self.origin._replace(nodata_given=False),
        )

    def pooled(self, layers: Sequence[Grid]) -> Header:
        """The header of the result of pooling on these grids."""
        size = layers[-1].output_size
        if self.metadata is None and not self.is_placed:
            return self.resized(size)
        samplings = [Sampling.of(windows) for windows in axes_of(receptive_fields(layers))]
        return self._sampled(size, samplings, record=self.is_placed)

    def unpooled(self, size: Sequence[int]) -> Header:
        """The header of the input that this is the result of, whose pooled axes had `size`."""
        samplings = [
            (axis.sampling or Sampling.spanning(count, axis.size)).inverse()
            for axis, count in zip(self.pooled_axes, size, strict=True)
        ]
        return self._sampled(size, samplings)

    def resized(self, size: Sequence[int]) -> Header:
        """The header of a result with the same bounds, whose pooled axes have `size`."""
        pairs = zip(self.pooled_axes, size, strict=True)
        return self._sampled(size, [Sampling.spanning(axis.size, count) for axis, count in pairs])

    def _sampled(
        self, size: Sequence[int], samplings: Sequence[Sampling], record: bool = False
    ) -> Header:
        """Resize the pooled axes. With `record`, each notes a sampling that moves its bounds."""
        remaining = zip(size, samplings, strict=True)
        axes, by_name = [], {}
        for axis in self.axes:
            if axis.role != "pooled":
                axes.append(axis)
                continue
            count, sampling = next(remaining)
            by_name[axis.name] = sampling
            spacing = axis.spacing and sampling.scaled(axis.spacing)
            resized = Axis(count, axis.name, axis.role, spacing, axis.unit)
            if record and sampling != Sampling.spanning(axis.size, count):
                resized = resized._replace(sampling=sampling)
            axes.append(resized)
        metadata = self.metadata and self.metadata.sampled(by_name)
        return self._replace(axes=tuple(axes), metadata=metadata)


def same_place(first: Header, second: Header) -> bool:
    """True unless two images of one size say that they lie in different places.

    They do if a corner differs by a quarter of an element, or if their reference systems differ.
    """
    ours, theirs = _position(first), _position(second)
    if ours is None or theirs is None or (ours.axes, ours.names) != (theirs.axes, theirs.names):
        return True
    if ours.crs and theirs.crs and ours.crs != theirs.crs:
        return False
    sizes = {axis.name: axis.size for axis in first.own_axes}
    ends = [(0.0, sizes.get(name, 1) - 1.0) for name in ours.axes]
    corners = np.array(list(itertools.product(*ends))).T
    places = np.array(ours.locate(*corners))
    tolerances = [
        np.linalg.norm(np.array(ours.locate(*(corners + step[:, None]))) - places, axis=0)
        for step in np.eye(len(ours.axes)) / 4
    ]
    distances = np.linalg.norm(np.array(theirs.locate(*corners)) - places, axis=0)
    return not (distances > np.min(tolerances, axis=0)).any()


def _position(header: Header) -> World | None:
    """Where a file says that its image lies. None if it does not."""
    world = header.metadata.world() if header.metadata else None
    return None if world is None or world.is_assumed else world


@lru_cache(maxsize=16)
def _layout(axes: tuple[Axis, ...]) -> str:
    return "".join(axis.letter for axis in axes)
