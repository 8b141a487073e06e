"""An input as the planes that pictures show, whatever its layout."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_axes, pooled_size
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.planes import kept_shape
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render.views import FrameAxis, Grids, Source
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.validation import POOLED_AXES

_NOUNS = {"T": "frame", "Z": "slice", "C": "channel"}

Item = TypeVar("Item")
Region = tuple[range, range]
"""Rows and columns."""


@dataclass(frozen=True)
class Patch:
    """Values and what marks some of them as missing, which are always cut together."""

    values: Array
    missing: Missing | None = None

    def cut(self, take: Callable[[Array], Array]) -> Patch:
        missing = self.missing
        if missing is not None and missing.where is not None:
            where = take(np.broadcast_to(missing.where, self.values.shape))
            missing = Missing(missing.value, where)
        return Patch(take(self.values), missing)

    def __getitem__(self, key: Any) -> Patch:
        return self.cut(lambda array: array[key])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def absent(self) -> Array:
        if self.missing is None:
            return np.broadcast_to(False, self.shape)
        return np.broadcast_to(is_missing(self.values, self.missing), self.shape)


class Planes:
    """Puts a source's axes in the order of display: `[*samples, C, *depths, H, W]`.

    A single pooled axis is shown as one row.
    """

    def __init__(self, source: Source) -> None:
        self.source, layout, shape = source, source.layout, source.data.shape
        pooled = pooled_axes(layout)
        self._order = sorted(
            range(len(pooled)), key=lambda at: POOLED_AXES.index(layout[pooled[at]])
        )
        self._samples = [axis for axis, letter in enumerate(layout) if letter == "N"]
        self._pooled = [pooled[at] for at in self._order]
        self.flat = len(pooled) == 1
        names = source.axis_names or ("",) * len(layout)
        self.frames = source.frame_axes or [FrameAxis(names[a], shape[a]) for a in self._samples]
        self._depths = [names[axis] for axis in self._pooled[:-2]]
        self.sample_shape = tuple(axis.size for axis in self.frames)
        self.channel_count = shape[layout.index("C")] if "C" in layout else 1
        self.stored_size = pooled_size(shape, layout)
        self.size = (1,) * self.flat + tuple(self.in_order(self.stored_size))
        self.input = self.patch(source.data, source.missing)

    def in_order(self, by_pooled_axis: Sequence[Item]) -> list[Item]:
        return [by_pooled_axis[at] for at in self._order]

    def as_stored(self, displayed: Sequence[Item]) -> list[Item]:
        """Undoes `in_order`, and drops the row that a single axis was given."""
        return [displayed[self._order.index(at) + self.flat] for at in range(len(self._order))]

    def arranged(self, array: Array) -> Array:
        layout = self.source.layout
        channel = layout.index("C") if "C" in layout else array.ndim
        array = array if "C" in layout else array[..., None]
        array = array.transpose(*self._samples, channel, *self._pooled)
        array = array.reshape(*self.sample_shape, *array.shape[len(self._samples) :])
        return array[..., None, :] if self.flat else array

    def patch(self, values: Array, missing: Missing | None = None) -> Patch:
        return Patch(values, missing).cut(self.arranged)

    def numbers_of(self, samples: Sequence[range]) -> Array:
        """The samples of a box, counted through all sample axes."""
        return np.reshape(
            np.ravel_multi_index(np.ix_(*samples), self.sample_shape) if samples else 0, -1
        )

    def strides(self, stored_size: Sequence[int]) -> list[int]:
        """What a step along each of `[*depths, y, x]` adds to a flat index."""
        stored = [math.prod(stored_size[at + 1 :]) for at in range(len(stored_size))]
        return [math.prod(stored_size)] * self.flat + self.in_order(stored)

    def layers_of(self, layers: Layers, sample: int, channel: int) -> Grids:
        """One plane's grids, with their axes as stored."""
        shape = kept_shape(self.source.data.shape, self.source.layout)
        index = np.unravel_index(sample * self.channel_count + channel, shape) if shape else ()
        return layers.of_plane(tuple(map(int, index)))

    def upright(self, layers: Grids) -> Grids:
        return tuple(Grid(self.in_order(axes_of(grid))) for grid in layers)

    def places(self, indices: Array, stored_size: Sequence[int] | None = None) -> list[Array]:
        """The `[*depths, y, x]` of flat indices. Those of -1 mean nothing."""
        rest, stored = np.maximum(indices, 0), []
        for length in (stored_size or self.stored_size)[:0:-1]:
            quotient = rest // length
            stored.append(rest - quotient * length)
            rest = quotient
        places = self.in_order([rest, *reversed(stored)])
        return [np.zeros_like(rest), *places] if self.flat else places

    @property
    def colours(self) -> int:
        """How many of the first channels make one picture: grey or RGB, and perhaps alpha."""
        source, count = self.source, self.channel_count
        if source.alpha and count in (2, 4):
            return count
        looks_like_one = source.is_image or source.data.dtype == np.uint8
        return 3 if looks_like_one and count in (3, 4) else 1

    def is_picture(self, channel: int) -> bool:
        """Whether a channel belongs to something that is meant to be looked at as it is."""
        whole = self.source.is_image and self.channel_count == 1
        return whole or (self.colours > 1 and channel < self.colours)

    def channel_name(self, channel: int) -> str:
        if channel < len(self.source.channel_names) and self.source.channel_names[channel]:
            return self.source.channel_names[channel]
        if self.colours == 1 or channel >= self.colours:
            return str(channel)
        names = ("grey", "alpha") if self.colours == 2 else ("red", "green", "blue", "alpha")
        return names[channel]

    @property
    def sample_nouns(self) -> list[str]:
        usual = "frame" if self.source.is_image else "sample"
        return [_NOUNS.get(axis.name, usual) for axis in self.frames]

    @property
    def place_nouns(self) -> list[str]:
        """A word for each of `[*depths, y, x]`."""
        if self.flat:
            return ["", "element"]
        usual = ["step", "slice"][2 - len(self._depths) :]
        return [*map(_NOUNS.get, self._depths, usual), "row", "column"]


@dataclass(frozen=True)
class Choice:
    """The one sample and channel that a still picture is about."""

    planes: Planes
    sample: int = 0
    channel: int = 0

    @property
    def is_picture(self) -> bool:
        return self.planes.is_picture(self.channel)

    @property
    def channels(self) -> range:
        """Those that are painted."""
        if self.is_picture:
            return range(self.planes.colours)
        return range(self.channel, self.channel + 1)

    @property
    def sample_index(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self.sample, self.planes.sample_shape)))

    def layers(self, layers: Layers) -> Grids:
        return self.planes.layers_of(layers, self.sample, self.channel)

    def volume(self, arranged: Patch) -> Patch:
        """`[*depths, H, W, C]`, of the painted channels."""
        chosen = arranged[*self.sample_index, slices([self.channels])[0]]
        return chosen.cut(lambda array: np.moveaxis(array, 0, -1))

    def own(self, array: Array) -> Array:
        """`[*depths, H, W]`, of the chosen channel of an array in the source's layout."""
        return np.asarray(self.planes.arranged(array)[*self.sample_index, self.channel])

    def bag(self) -> Patch:
        """The chosen channel's instances, in the order that masks count them."""
        stored = self.planes.as_stored(range(len(self.planes.size)))
        own = self.planes.input[*self.sample_index, self.channel]
        return own.cut(lambda array: array.transpose(*[0] * self.planes.flat, *stored).reshape(-1))

    @property
    def caption(self) -> str:
        planes = self.planes
        samples = zip(planes.sample_nouns, self.sample_index, planes.frames, strict=True)
        shown = [
            f"{noun} {at} of {count}" + (f" ({labels[at]})" if labels and labels[at] else "")
            for noun, at, (_, count, labels) in samples
            if count > 1
        ]
        if len(self.channels) == 1 < planes.channel_count:
            name = planes.channel_name(self.channel)
            shown += [f"channel {self.channel} of {planes.channel_count}"]
            shown[-1] += f" ({name})" * (name != str(self.channel))
        elif len(self.channels) < planes.channel_count:
            shown += [f"the first 3 of {planes.channel_count} channels"]
        return f"Showing {', '.join(shown)}." if shown else ""


def slices(box: Sequence[range]) -> tuple[slice, ...]:
    return tuple(slice(span.start, span.stop) for span in box)


def zoomed(zoom: tuple[int, int, int, int], size: Sequence[int]) -> Region:
    y, x, height, width = zoom
    if y >= size[0] or x >= size[1]:
        raise FracpoolError(
            f"--zoom starts at row {y}, column {x}, outside the input of height {size[0]} and "
            f"width {size[1]}; give Y,X,H,W within it"
        )
    return range(y, min(y + height, size[0])), range(x, min(x + width, size[1]))


def projected(volume: Patch, reduce: str) -> Patch:
    """`[*depths, H, W, C]` seen through its depth."""
    while len(volume.shape) > 3:
        if volume.shape[0] > 1:
            cuts = [[0, volume.shape[0]], *(np.arange(n + 1) for n in volume.shape[1:-1])]
            volume = shrunk(volume, cuts, "LDHWC"[-len(volume.shape) :], reduce)
        volume = volume[0]
    return volume


def shrunk(patch: Patch, cuts: Sequence[object], layout: str, reduce: str) -> Patch:
    """Smaller for display, with its peaks kept and no missing value in their place."""
    settings = PoolSettings(reduce if reduce in ("min", "mean") else "max")
    pooler = Pooler(Layers((Grid.from_boundaries(cuts),)), layout, settings, masks=False)
    pooled = pooler.pool_whole(patch.values, patch.missing)
    if patch.missing is None:
        return Patch(pooled.values)
    return Patch(pooled.values, Missing(patch.missing.value, pooled.empty))
