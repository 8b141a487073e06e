"""Arrange an image as the planes that pictures show, whatever its layout."""

from __future__ import annotations

import copy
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
from fracpool_cli.image import Image
from fracpool_cli.render.style import class_palette
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.reductions import MAX, Reduction
from fracpool_cli.settings.validation import POOLED_AXES

_NOUNS = {"T": "frame", "Z": "slice", "C": "channel"}
_MOST_NAMED, _MOST_CLASSES_LISTED = 8, 24

Item = TypeVar("Item")
Grids = tuple[Grid, ...]
"""One plane's grid for each layer."""
Region = tuple[range, range]
"""Rows and columns."""


@dataclass(frozen=True)
class Patch:
    """Some values together with what marks the missing ones, so that both are indexed alike."""

    values: Array
    missing: Missing | None = None

    def apply(self, rearrange: Callable[[Array], Array]) -> Patch:
        """Index or reshape the values and their marks in the same way."""
        missing = self.missing
        if missing is not None and missing.where is not None:
            where = rearrange(np.broadcast_to(missing.where, self.values.shape))
            missing = Missing(missing.value, where)
        return Patch(rearrange(self.values), missing)

    def __getitem__(self, key: Any) -> Patch:
        return self.apply(lambda array: array[key])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def is_missing(self) -> Array:
        found = False if self.missing is None else is_missing(self.values, self.missing)
        return np.broadcast_to(found, self.shape)

    def stacked(self) -> Patch:
        """All planes of `[..., H, W, C]` as one tall plane."""
        return self.apply(lambda array: array.reshape(-1, *array.shape[-2:]))

    def pooled(self, cuts: Sequence[object], reduction: Reduction) -> Patch:
        """Shrink `[*depths, H, W, C]` for display, with windows that lie between `cuts`."""
        layers, layout = Layers((Grid.from_boundaries(cuts),)), "LDHWC"[-len(self.shape) :]
        pooler = Pooler(layers, layout, PoolSettings(reduction.name), masks=False)
        pooled = pooler.pool_whole(self.values, self.missing)
        return Patch(pooled.values, self.missing and Missing(self.missing.value, pooled.empty))

    def projected(self, reduction: Reduction = MAX) -> Patch:
        """Merge the slices of `[*depths, H, W, C]` into one plane."""
        volume = self
        while len(volume.shape) > 3:
            if volume.shape[0] > 1:
                cuts = [[0, volume.shape[0]], *(np.arange(n + 1) for n in volume.shape[1:-1])]
                volume = volume.pooled(cuts, reduction)
            volume = volume[0]
        return volume


class Planes:
    """An image with its axes in the order of display: `[*samples, C, *depths, H, W]`.

    A single pooled axis is shown as one row. `classes` are those of a label mask, to be coloured.
    """

    def __init__(self, image: Image, classes: Sequence[int] = ()) -> None:
        header, layout = image.header, image.header.layout
        pooled = pooled_axes(layout)
        self.header = header
        self.flat = len(pooled) == 1
        """True for a sequence or a bag, which has a single pooled axis."""
        self._order = sorted(
            range(len(pooled)), key=lambda at: POOLED_AXES.index(layout[pooled[at]])
        )
        self._pooled = [pooled[at] for at in self._order]
        self._samples = [axis for axis, letter in enumerate(layout) if letter == "N"]
        batch = [header.axes[at] for at in self._samples]
        self.frames = [part for axis in batch for part in axis.parts or [axis]]
        """The file's own axes behind `*samples`. A stack's channels may be one of them."""
        self.sample_shape = tuple(axis.size for axis in self.frames)
        channels = header.axes[layout.index("C")] if "C" in layout else None
        self.channel_numbers: Sequence[int] = range(channels.size if channels else 1)
        """Each channel's number in the file."""
        self._channel_names = channels.labels if channels else ()
        self.stored_size = pooled_size(header.shape, layout)
        self.size = tuple(self.displayed(self.stored_size, 1))
        self.input = Patch(image.whole(), image.missing()).apply(self.arranged)
        self.has_cell_areas = image.weights is not None

        colour, count = header.colour, self.channel_count
        self.has_alpha = bool(channels and colour and colour.alpha == count - 1)
        has_rgb = count in (3, 4) and (colour is not None or header.dtype == np.uint8)
        self.colour_count = count if self.has_alpha and count in (2, 4) else 3 if has_rgb else 1
        """How many of the first channels make one picture: grey or RGB, and perhaps alpha."""
        self.palette = colour.palette if colour else None
        if classes and self.palette is None:
            self.palette = class_palette(max(classes) + 1)
        self.classes = tuple(classes) if len(classes) <= _MOST_CLASSES_LISTED else ()
        """The classes that a legend lists."""

    @property
    def channel_count(self) -> int:
        return len(self.channel_numbers)

    def with_channels(self, numbers: list[int]) -> Planes:
        """Only these channels, which are in rising order. They keep their numbers and names."""
        if len(numbers) == self.channel_count:
            return self
        is_run = numbers[-1] - numbers[0] == len(numbers) - 1
        chosen = slice(numbers[0], numbers[-1] + 1) if is_run else numbers
        some = copy.copy(self)
        some.input = self.input[*[slice(None)] * len(self.frames), chosen]
        some.channel_numbers, some.colour_count = numbers, 1
        some._channel_names = tuple(map(self.channel_name, numbers))
        return some

    def arranged(self, array: Array) -> Array:
        """An array that has the image's layout, in the order of display."""
        layout = self.header.layout
        channel = layout.index("C") if "C" in layout else array.ndim
        array = array if "C" in layout else array[..., None]
        array = array.transpose(*self._samples, channel, *self._pooled)
        array = array.reshape(*self.sample_shape, *array.shape[len(self._samples) :])
        return array[..., None, :] if self.flat else array

    def displayed(self, stored: Sequence[Item], row: Item) -> list[Item]:
        """An item for each pooled axis as `[*depths, y, x]`. With a single axis, y is `row`."""
        return [row, *stored] if self.flat else [stored[at] for at in self._order]

    def as_stored(self, displayed: Sequence[Item]) -> list[Item]:
        """Undo `displayed`."""
        if self.flat:
            return [displayed[-1]]
        return [displayed[self._order.index(at)] for at in range(len(self._order))]

    def displayed_grids(self, grids: Grids) -> Grids:
        """The grids with their axes in the order of display."""
        return tuple(Grid([axes_of(grid)[at] for at in self._order]) for grid in grids)

    def grids_of(self, layers: Layers, sample: int, channel: int) -> Grids:
        """One plane's grids, with their axes as stored."""
        shape = kept_shape(self.header.shape, self.header.layout)
        index = np.unravel_index(sample * self.channel_count + channel, shape) if shape else ()
        return layers.of_plane(tuple(map(int, index)))

    def flattened(self, volume: Array) -> Array:
        """`[*depths, y, x]` as one axis, in the order that masks count."""
        stored = volume if self.flat else volume.transpose(self.as_stored(range(volume.ndim)))
        return stored.reshape(-1)

    def places(self, indices: Array, stored_size: Sequence[int] | None = None) -> list[Array]:
        """The `[*depths, y, x]` of flat indices into the input, or into planes of another size.

        An index of -1 is taken as 0.
        """
        # Unlike `np.unravel_index`, this keeps a large mask in its own, smaller dtype.
        rest, stored = np.maximum(indices, 0), []
        for length in (stored_size or self.stored_size)[:0:-1]:
            quotient = rest // length
            stored.append(rest - quotient * length)
            rest = quotient
        return self.displayed([rest, *reversed(stored)], np.broadcast_to(0, np.shape(rest)))

    def place(self, index: int, stored_size: Sequence[int] | None = None) -> tuple[int, ...]:
        """The `[*depths, y, x]` of one flat index."""
        return tuple(map(int, self.places(np.array(index), stored_size)))

    def is_picture(self, channel: int) -> bool:
        """Whether a channel belongs to something that is meant to be looked at as it is."""
        is_grey = self.header.colour is not None and self.channel_count == 1
        return is_grey or (self.colour_count > 1 and channel < self.colour_count)

    def channel_name(self, channel: int) -> str:
        """Such as "espresso" or "green". Empty if it has none."""
        if channel < len(self._channel_names) and self._channel_names[channel]:
            return self._channel_names[channel]
        if self.colour_count == 1 or channel >= self.colour_count:
            return ""
        names = ("grey", "alpha") if self.colour_count == 2 else ("red", "green", "blue", "alpha")
        return names[channel]

    def channel_label(self, channel: int) -> str:
        """A channel's name and number, such as "espresso (967)", "967" or "green"."""
        name, number = self.channel_name(channel), self.channel_numbers[channel]
        return f"{name} ({number})" if name and self._channel_names else name or str(number)

    def choose(self, asked: int | str) -> Choice:
        """The plane that `--show-channel` means."""
        frame_names = [axis.name for axis in self.frames]
        if self.channel_count == 1 and "C" in frame_names:
            at = frame_names.index("C")
            channel = _channel_number(asked, self.frames[at].labels or [""] * self.frames[at].size)
            return Choice(self, channel * math.prod(self.sample_shape[at + 1 :]), 0, alone=True)
        names = [self.channel_name(channel) for channel in range(self.channel_count)]
        return Choice(self, 0, _channel_number(asked, names), alone=True)

    @property
    def sample_nouns(self) -> list[str]:
        """A word for each of `*samples`."""
        usual = "sample" if self.header.colour is None else "frame"
        return [_NOUNS.get(axis.name, usual) for axis in self.frames]

    @property
    def place_nouns(self) -> list[str]:
        """A word for each of `[*depths, y, x]`."""
        if self.flat:
            return ["", "element"]
        depths = [self.header.axes[at].name for at in self._pooled[:-2]]
        return [*map(_NOUNS.get, depths, ["step", "slice"][2 - len(depths) :]), "row", "column"]


@dataclass(frozen=True)
class Choice:
    """The one sample and channel that a still picture shows, or that a page opens on."""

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
        """The channels that are painted: all of a picture's colours, or else the chosen one."""
        if self.is_picture and not self.alone:
            return range(self.planes.colour_count)
        return range(self.channel, self.channel + 1)

    @property
    def sample_index(self) -> tuple[int, ...]:
        """The sample's index along each of `*samples`."""
        return tuple(map(int, np.unravel_index(self.sample, self.planes.sample_shape)))

    def volume(self, arranged: Patch) -> Patch:
        """The painted channels, `[*depths, H, W, C]`, of an array in the order of display."""
        chosen = arranged[*self.sample_index, *slices([self.channels])]
        return chosen.apply(lambda array: np.moveaxis(array, 0, -1))

    def plane(self) -> Patch:
        """The input's painted channels as `[H, W, C]`. Of a volume, the maximum over its slices."""
        return self.volume(self.planes.input).projected()

    def chosen_channel(self, array: Array) -> Array:
        """The chosen channel, `[*depths, H, W]`, of an array in the image's layout."""
        return np.asarray(self.planes.arranged(array)[*self.sample_index, self.channel])

    def bag(self) -> Patch:
        """The chosen channel's instances, in the order that masks count them."""
        return self.planes.input[*self.sample_index, self.channel].apply(self.planes.flattened)

    def caption(self, with_channel: bool = True) -> str:
        """Such as "Showing sample 0 of 2, channel 1 of 3." Empty if there is nothing else."""

        def numbered(noun: str, at: int, count: int, name: str) -> str:
            return f"{noun} {at} of {count}" + (f" ({name})" if name else "")

        planes, count = self.planes, self.planes.channel_count
        samples = zip(planes.sample_nouns, self.sample_index, planes.frames, strict=True)
        phrases = [
            numbered(noun, at, axis.size, axis.labels[at] if axis.labels else "")
            for noun, at, axis in samples
            if axis.size > 1
        ]
        if with_channel and len(self.channels) == 1 < count:
            name = planes.channel_name(self.channel)
            phrases.append(numbered("channel", self.channel, count, name))
        elif with_channel and len(self.channels) < count:
            phrases.append(f"the first 3 of {count} channels")
        return f"Showing {', '.join(phrases)}." if phrases else ""


def slices(box: Sequence[range]) -> tuple[slice, ...]:
    """Turn ranges into slices, to index an array with."""
    return tuple(slice(span.start, span.stop) for span in box)


def centred(within: range, middle: int, length: int) -> range:
    """At most `length` elements around `middle`, moved so that they lie `within` a span."""
    start = max(within.start, min(middle - length // 2, within.stop - length))
    return range(start, min(start + length, within.stop))


def whole_region(size: Sequence[int]) -> Region:
    """All rows and columns of a plane of this size."""
    return range(size[0]), range(size[1])


def zoomed(zoom: tuple[int, int, int, int], size: Sequence[int]) -> Region:
    """The region that `--zoom` chose, cut to a plane of this size."""
    y, x, height, width = zoom
    if y >= size[0] or x >= size[1]:
        raise FracpoolError(
            f"--zoom starts at row {y}, column {x}, outside the input of height {size[0]} and "
            f"width {size[1]}; give Y,X,H,W within it"
        )
    return range(y, min(y + height, size[0])), range(x, min(x + width, size[1]))


def _channel_number(asked: int | str, names: Sequence[str]) -> int:
    """The channel that a number or a name means. Part of a name will do if only one has it."""
    if isinstance(asked, int) and 0 <= asked < len(names):
        return asked
    found = _matching(asked, names) if isinstance(asked, str) and asked else []
    if len(found) == 1:
        return found[0]
    if found:
        some = "; ".join(f"{at} is {names[at]}" for at in found[:_MOST_NAMED])
        raise FracpoolError(
            f"--show-channel {asked} fits {len(found)} channels ({some}); give one's number"
        )
    advice = f"give a number from 0 to {len(names) - 1}"
    if named := [name for name in names if name]:
        advice += f", or a name such as {', '.join(named[:_MOST_NAMED])}"
    raise FracpoolError(f"there is no channel {asked!r} to show; {advice}")


def _matching(asked: str, names: Sequence[str]) -> list[int]:
    """The names that fit best: as a whole, or as one of a list of synonyms, or by any part."""
    wanted, folded = asked.casefold(), [name.casefold() for name in names]
    return (
        [at for at, name in enumerate(names) if name == asked]
        or [at for at, name in enumerate(folded) if wanted in map(str.strip, name.split(","))]
        or [at for at, name in enumerate(folded) if wanted in name]
    )
