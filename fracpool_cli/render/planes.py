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
from fracpool_cli.settings.reductions import MAX, Reduction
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

    def apply(self, take: Callable[[Array], Array]) -> Patch:
        missing = self.missing
        if missing is not None and missing.where is not None:
            where = take(np.broadcast_to(missing.where, self.values.shape))
            missing = Missing(missing.value, where)
        return Patch(take(self.values), missing)

    def __getitem__(self, key: Any) -> Patch:
        return self.apply(lambda array: array[key])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def is_missing(self) -> Array:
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
        self.size = tuple(self.displayed(self.stored_size, 1))
        self.input = self.patch(source.data, source.missing)

    def in_order(self, by_pooled_axis: Sequence[Item]) -> list[Item]:
        return [by_pooled_axis[at] for at in self._order]

    def displayed(self, by_pooled_axis: Sequence[Item], row: Item) -> list[Item]:
        """As `in_order`, with `row` for the row that a single axis is given."""
        return [row, *by_pooled_axis] if self.flat else self.in_order(by_pooled_axis)

    def as_stored(self, displayed: Sequence[Item]) -> list[Item]:
        """Undoes `displayed`."""
        if self.flat:
            return [displayed[-1]]
        return [displayed[self._order.index(at)] for at in range(len(self._order))]

    def flattened(self, volume: Array) -> Array:
        """`[*depths, y, x]` as one axis, in the order that masks count."""
        if self.flat:
            return volume.reshape(-1)
        return volume.transpose(self.as_stored(range(volume.ndim))).reshape(-1)

    def arranged(self, array: Array) -> Array:
        layout = self.source.layout
        channel = layout.index("C") if "C" in layout else array.ndim
        array = array if "C" in layout else array[..., None]
        array = array.transpose(*self._samples, channel, *self._pooled)
        array = array.reshape(*self.sample_shape, *array.shape[len(self._samples) :])
        return array[..., None, :] if self.flat else array

    def patch(self, values: Array, missing: Missing | None = None) -> Patch:
        return Patch(values, missing).apply(self.arranged)

    def numbers_of(self, samples: Sequence[range]) -> Array:
        """The samples of a box, counted through all sample axes."""
        return np.reshape(
            np.ravel_multi_index(np.ix_(*samples), self.sample_shape) if samples else 0, -1
        )

    def strides(self, stored_size: Sequence[int]) -> list[int]:
        """What a step along each of `[*depths, y, x]` adds to a flat index."""
        stored = [math.prod(stored_size[at + 1 :]) for at in range(len(stored_size))]
        return self.displayed(stored, math.prod(stored_size))

    def layers_of(self, layers: Layers, sample: int, channel: int) -> Grids:
        """One plane's grids, with their axes as stored."""
        shape = kept_shape(self.source.data.shape, self.source.layout)
        index = np.unravel_index(sample * self.channel_count + channel, shape) if shape else ()
        return layers.of_plane(tuple(map(int, index)))

    def displayed_grids(self, layers: Grids) -> Grids:
        return tuple(Grid(self.in_order(axes_of(grid))) for grid in layers)

    def places(self, indices: Array, stored_size: Sequence[int] | None = None) -> list[Array]:
        """The `[*depths, y, x]` of flat indices. Those of -1 mean nothing."""
        rest, stored = np.maximum(indices, 0), []
        for length in (stored_size or self.stored_size)[:0:-1]:
            quotient = rest // length
            stored.append(rest - quotient * length)
            rest = quotient
        if self.flat:
            return [np.zeros_like(rest), rest]
        return self.in_order([rest, *reversed(stored)])

    @property
    def colours(self) -> int:
        """How many of the first channels make one picture: grey or RGB, and perhaps alpha."""
        source, count = self.source, self.channel_count
        if source.channel_numbers:
            return 1
        if source.alpha and count in (2, 4):
            return count
        looks_like_one = source.is_image or source.data.dtype == np.uint8
        return 3 if looks_like_one and count in (3, 4) else 1

    def is_picture(self, channel: int) -> bool:
        """Whether a channel belongs to something that is meant to be looked at as it is."""
        whole = self.source.is_image and self.channel_count == 1
        return whole or (self.colours > 1 and channel < self.colours)

    def channel_number(self, channel: int) -> int:
        """The number that a channel has in its file."""
        return self.source.channel_numbers[channel] if self.source.channel_numbers else channel

    def channel_label(self, channel: int) -> str:
        """Such as "espresso (967)", "967" or "green"."""
        name, number = self.channel_name(channel), self.channel_number(channel)
        if name and self.source.channel_names:
            return f"{name} ({number})"
        return name or str(number)

    def channel_name(self, channel: int) -> str:
        """Empty if it has none."""
        if channel < len(self.source.channel_names) and self.source.channel_names[channel]:
            return self.source.channel_names[channel]
        if self.colours == 1 or channel >= self.colours:
            return ""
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
    alone: bool = False
    """True to draw the channel by itself, even if it is one of a picture's colours."""

    @property
    def is_picture(self) -> bool:
        return self.planes.is_picture(self.channel)

    @property
    def channels(self) -> range:
        """Those that are painted."""
        if self.is_picture and not self.alone:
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
        return chosen.apply(lambda array: np.moveaxis(array, 0, -1))

    def chosen_channel(self, array: Array) -> Array:
        """`[*depths, H, W]`, of the chosen channel of an array in the source's layout."""
        return np.asarray(self.planes.arranged(array)[*self.sample_index, self.channel])

    def bag(self) -> Patch:
        """The chosen channel's instances, in the order that masks count them."""
        return self.planes.input[*self.sample_index, self.channel].apply(self.planes.flattened)

    @property
    def sample_caption(self) -> str:
        return _showing(self._sample_phrases())

    @property
    def caption(self) -> str:
        planes, phrases = self.planes, self._sample_phrases()
        count = planes.channel_count
        if len(self.channels) == 1 < count:
            phrases.append(
                _numbered("channel", self.channel, count, planes.channel_name(self.channel))
            )
        elif len(self.channels) < count:
            phrases.append(f"the first 3 of {count} channels")
        return _showing(phrases)

    def _sample_phrases(self) -> list[str]:
        samples = zip(self.planes.sample_nouns, self.sample_index, self.planes.frames, strict=True)
        return [
            _numbered(noun, at, count, labels[at] if labels else "")
            for noun, at, (_, count, labels) in samples
            if count > 1
        ]


def _numbered(noun: str, at: int, count: int, name: str) -> str:
    return f"{noun} {at} of {count} ({name})" if name else f"{noun} {at} of {count}"


def _showing(phrases: list[str]) -> str:
    return f"Showing {', '.join(phrases)}." if phrases else ""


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


def projected(volume: Patch, reduction: Reduction = MAX) -> Patch:
    """`[*depths, H, W, C]` seen through its depth."""
    while len(volume.shape) > 3:
        if volume.shape[0] > 1:
            cuts = [[0, volume.shape[0]], *(np.arange(n + 1) for n in volume.shape[1:-1])]
            volume = pooled_for_display(volume, cuts, "LDHWC"[-len(volume.shape) :], reduction)
        volume = volume[0]
    return volume


def pooled_for_display(
    patch: Patch, cuts: Sequence[object], layout: str, reduction: Reduction
) -> Patch:
    """Smaller for display, with its peaks kept and no missing value in their place."""
    settings = PoolSettings(reduction.name)
    pooler = Pooler(Layers((Grid.from_boundaries(cuts),)), layout, settings, masks=False)
    pooled = pooler.pool_whole(patch.values, patch.missing)
    if patch.missing is None:
        return Patch(pooled.values)
    return Patch(pooled.values, Missing(patch.missing.value, pooled.empty))
