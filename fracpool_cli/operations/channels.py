"""Which channels of a bag are pooled, and where its tiles lie."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.weldon.pooling import as_bags
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Header, Image
from fracpool_cli.operations.layouts import Guess, guess_for_bags, with_layout
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.operators import LUMA, WeldonSettings
from fracpool_cli.settings.recorded import slice_text

_MAP_LAYOUTS = {2: "HW", 3: "CHW"}


class Selection(NamedTuple):
    """The channels that Weldon pooling takes from a bag, and what ranks and places them."""

    channels: tuple[int, ...]
    """The original numbers of those that are pooled."""
    settings: WeldonSettings
    """With `rank_by` counted in `channels`, or with the numbers to rank by."""
    coords: Array | None
    """`[N, instances, 2]`: each tile's x and y."""
    warnings: tuple[str, ...] = ()


def as_bag(image: Image, read: ReadSettings, has_photo: bool, names: Sequence[str] = ()) -> Image:
    """The image with the axes that Weldon pooling takes, and with its channels' names."""
    header = image.header
    guess = None if read.layout else _guess(image, read, has_photo)
    header = with_layout(header, read.layout, guess)
    return replace(image, header=with_channel_names(header, names) if names else header)


def channel_names(header: Header) -> tuple[str, ...]:
    """The names of the channels, or nothing if they have none."""
    return next((axis.labels for axis in header.axes if axis.role == "channel"), ())


def with_channel_names(header: Header, names: Sequence[str]) -> Header:
    """Name the channels. Raises unless there is one name for each."""
    if len(names) != (count := _channel_count(header)):
        raise FracpoolError(
            f"--names has {len(names)} names, but it has {count} channels (layout "
            f"{header.layout}); give one name a line for each, or --layout if that is wrong"
        )
    axes = (a._replace(labels=tuple(names)) if a.role == "channel" else a for a in header.axes)
    return header._replace(axes=tuple(axes))


def select(
    image: Image,
    settings: WeldonSettings,
    asked: slice | tuple[int, ...] | None,
    coords: str | slice | None,
) -> Selection:
    """Choose the `asked` channels, less those that hold the coordinates."""
    count = _channel_count(image.header)
    listed = tuple(range(count)) if asked is None else _columns(asked, count, "--channels")
    places, warnings, channels = None, [], listed
    if isinstance(coords, slice):
        columns = _columns(coords, count, "--coords")
        if len(columns) != 2:
            raise FracpoolError(
                f"--coords {slice_text(coords)} must be two columns, x and y, like 1:3"
            )
        bags = as_bags(image.whole(), image.header.layout)
        places = np.moveaxis(bags[:, coords], 1, -1).reshape(len(bags), -1, 2)
        channels = tuple(channel for channel in listed if channel not in columns)
        if not channels:
            raise FracpoolError(f"--coords {slice_text(coords)} leaves no channel to pool")
    elif image.coords is not None or coords is not None:
        try:
            places = fitted_coords(image.coords, image.header, coords or "coords")
        except FracpoolError as error:
            if coords is not None:
                raise FracpoolError(f"--coords {error}") from error
            warnings.append(f"{error}, so it is not used")
    settings = _with_ranking(settings, image, listed, channels)
    return Selection(channels, settings, places, tuple(warnings))


def fitted_coords(stored: Array | None, header: Header, name: str) -> Array:
    """Tile coordinates as `[N, instances, 2]`. Raises unless there is a pair for each."""
    if stored is None:
        raise FracpoolError(
            f"{name} names a key, but this file has no such other array; "
            "for columns, give a range like 1:3"
        )
    bags = math.prod(axis.size for axis in header.axes if axis.role == "batch")
    shape = (bags, math.prod(pooled_size(header.shape, header.layout)), 2)
    if stored.shape not in (shape, shape[1:], (1, *shape[1:])):
        raise FracpoolError(f"{name} has shape {stored.shape}, but these tiles need {shape[1:]}")
    return np.broadcast_to(stored, shape)


def _guess(image: Image, read: ReadSettings, has_photo: bool) -> Guess | None:
    """Guess a bag's layout, with the help of its coordinates, valid tiles or photo."""
    header, shape = image.header, image.header.shape
    if header.is_named or len(shape) not in (2, 3):
        return guess_for_bags(header)
    bags = "N" if len(shape) == 3 else ""
    if image.invalid is not None and read.valid is not None:
        marks = image.invalid(image.everything).shape
        if marks == shape and len(shape) == 2 and shape[1] > 1:
            return Guess("NL")
        return Guess(f"{bags}CL" if marks[-2] == 1 < shape[-2] else f"{bags}LC")
    if image.coords is not None and image.coords.ndim >= 2:
        if image.coords.shape[:-1] == shape:
            return Guess("NL") if len(shape) == 2 else guess_for_bags(header)
        if image.coords.shape[-2] in shape[-2:]:
            return Guess(f"{bags}LC" if image.coords.shape[-2] == shape[-2] else f"{bags}CL")
    if has_photo and read.coords is None:
        return Guess(_MAP_LAYOUTS[len(shape)])
    return guess_for_bags(header)


def _channel_count(header: Header) -> int:
    return next((axis.size for axis in header.axes if axis.role == "channel"), 1)


def _columns(given: slice | tuple[int, ...], count: int, flag: str) -> tuple[int, ...]:
    """The channel numbers that a range or a list stands for."""
    if isinstance(given, slice):
        text, columns = slice_text(given), tuple(range(count)[given])
        fits = all(end is None or abs(end) <= count for end in (given.start, given.stop))
    else:
        text, columns = ",".join(map(str, given)), tuple(each % count for each in given)
        fits = all(-count <= each < count for each in given)
    if not (fits and columns):
        raise FracpoolError(
            f"{flag} {text} does not fit the {count} channels; give a range within 0:{count}"
        )
    if len(set(columns)) < len(columns):
        raise FracpoolError(f"{flag} {text} has a channel twice; give each once")
    return columns


def _with_ranking(
    settings: WeldonSettings, image: Image, listed: tuple[int, ...], channels: tuple[int, ...]
) -> WeldonSettings:
    """Resolve `rank_by` to one of the pooled channels, or to an array of ranks.

    A number counts in the `listed` channels. A name is a channel's, or another array's.
    """
    rank_by, header = settings.rank_by, image.header
    names = [name.casefold() for name in channel_names(header)]
    if isinstance(rank_by, int) and -len(listed) <= rank_by < len(listed):
        channel = listed[rank_by]
    elif not isinstance(rank_by, str) or rank_by == LUMA:
        return settings
    elif rank_by.casefold() in names:
        channel = names.index(rank_by.casefold())
    elif image.ranks is not None:
        return replace(settings, rank_values=_one_for_each_instance(image.ranks, header, rank_by))
    else:
        raise FracpoolError(
            f"--rank-by {rank_by} names no channel, column or array of it; give a channel's number"
        )
    if channel in channels:
        return replace(settings, rank_by=channels.index(channel))
    ranks = image.whole().take([channel], header.layout.index("C"))
    return replace(settings, rank_by=f"channel {channel}", rank_values=ranks)


def _one_for_each_instance(ranks: Array, header: Header, name: str) -> Array:
    """`ranks` in the image's layout, with one channel."""
    shape = tuple(1 if axis.role == "channel" else axis.size for axis in header.axes)
    if [n for n in ranks.shape if n > 1] != [n for n in shape if n > 1]:
        wanted = tuple(axis.size for axis in header.axes if axis.role != "channel")
        raise FracpoolError(
            f"{name} has shape {ranks.shape}, but a number for each instance needs {wanted}"
        )
    return ranks.reshape(shape)
