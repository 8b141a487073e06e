"""The layout that an array is taken to have, and when its shape suggests another."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Colour, Header, Image, axes_from
from fracpool_cli.image.axes import relabelled

_FEW = 4
"""At most this many channels look like colours."""
_MOST_BANDS = 16


class Guess(NamedTuple):
    layout: str
    other: str | None = None
    """Another layout that the shape suggests."""


def with_layout(header: Header, given: str | None, guess: Guess | None) -> Header:
    """`header` with the given layout, or else with the guess. A doubtful guess is refused."""
    if given:
        return _relabelled(header, given)
    if guess is None:
        return header
    if guess.other:
        raise FracpoolError(
            f"shape {header.shape} could be {guess.layout} or {guess.other}; "
            f"give --layout {guess.layout} or --layout {guess.other}"
        )
    if header.is_named:
        return header
    origin = header.origin._replace(assumed=True)
    return header._replace(axes=axes_from(header.shape, guess.layout), origin=origin)


def for_pooling(header: Header, given: str | None, like: str | None = None) -> Header:
    """An input's header with the axes that fractional pooling takes."""
    return with_layout(header, given, None if given else guess_for_pooling(header, like))


def as_photo(image: Image) -> Image:
    """An image to draw on. An array's values are taken as grey, or as colours."""
    header = for_pooling(image.header, None)
    if header.layout not in ("HW", "HWC", "CHW"):
        raise FracpoolError(f"--on needs one picture, but it has layout {header.layout}")
    return replace(image, header=header._replace(colour=header.colour or Colour()))


def guess_for_pooling(header: Header, like: str | None = None) -> Guess | None:
    """None if the file names its axes beyond doubt."""
    shape = header.shape
    if header.is_named:
        return _guess_for_pages(header)
    if len(shape) < 3:
        return Guess("L" if len(shape) == 1 else "HW")
    guess = _guess_for_maps(shape)
    first, last = _channels_first_and_last(len(shape))
    if like == "tensorflow":
        channels = shape[first.index("C")]
        is_surely_first = guess == Guess(first) and (channels <= _FEW or shape[-1] == shape[-2])
        return guess if is_surely_first else Guess(last)
    if like is not None and guess.other:
        return Guess(first)
    if header.is_labels and guess == Guess("CHW") and shape[2] < min(shape[:2]):
        return Guess("CHW", "HWC")
    return guess


def guess_for_bags(header: Header) -> Guess | None:
    """The same for Weldon pooling."""
    shape = header.shape
    if header.is_named:
        return _guess_for_pages(header)
    if len(shape) == 1:
        return Guess("L")
    if len(shape) == 2:
        return Guess("LC", "NL" if shape[0] == 1 < shape[1] else None)
    if len(shape) == 3:
        return Guess("NLC", _picture_layout(*shape))
    return _guess_for_maps(shape)


def _relabelled(header: Header, layout: str) -> Header:
    axes = relabelled(header.axes, layout)
    moved = {axis.name for axis in header.pooled_axes if axis not in axes} & set("XYZ")
    loses_bands = len(set(header.negative_scale)) > 1 and axes[-1].role != "channel"
    if loses_bands or (moved and header.is_scaled):
        raise FracpoolError(
            f"--layout {layout} renames its axes, which loses the scale of its values; use --axes"
        )
    if moved and header.metadata and header.metadata.contents:
        header = header.warning(
            f"--layout {layout} renames its axes, which loses its "
            f"{', '.join(header.metadata.contents)}; --axes keeps that"
        )
    return header._replace(axes=axes, metadata=None if moved else header.metadata)


def _guess_for_pages(header: Header) -> Guess | None:
    """tifffile stores an array of several bands as one narrow page for each row."""
    shape, origin = header.shape, header.origin
    if header.colour is None or header.layout != "NHW" or header.axes[0].parts or origin.asked_axes:
        return None
    if header.colour.durations or shape[2] > _MOST_BANDS or shape[2] >= min(shape[:2]):
        return None
    return Guess("NHW", "HWC")


def _channels_first_and_last(axes: int) -> tuple[str, str]:
    return {3: ("CHW", "HWC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}[axes]


def _guess_for_maps(shape: tuple[int, ...]) -> Guess:
    if len(shape) > 5:
        raise FracpoolError(
            f"shape {shape} has {len(shape)} axes; name them with --layout, or reshape"
        )
    first, last = _channels_first_and_last(len(shape))
    sample = shape if len(shape) == 3 else shape[1:]
    if len(sample) == 3 and sample[2] <= _FEW and min(sample[:2]) > sample[2]:
        return Guess(last, first if sample[0] <= _FEW else None)
    return Guess(first, last if _may_end_in_channels(sample) else None)


def _may_end_in_channels(shape: tuple[int, ...]) -> bool:
    *sides, last = shape
    if last <= _FEW:
        return last <= min(sides)
    square = len(set(sides)) == 1 and sides[0] != last
    is_narrow = 8 * last <= min(sides) or (3 * last <= min(sides) and _like_a_photo(*sides))
    return min(sides) > _FEW and (square or is_narrow)


def _like_a_photo(*sides: int) -> bool:
    return min(sides) >= 16 and max(sides) <= 2.5 * min(sides)


def _picture_layout(first: int, second: int, last: int) -> str | None:
    """What three axes would be if they were a picture or a feature map rather than bags."""
    if (last in (3, 4) and _like_a_photo(first, second)) or first == second >= 7:
        return "HWC"
    if (first == 3 and _like_a_photo(second, last)) or second == last >= 7:
        return "CHW"
    short, long = sorted((second, last))
    is_deep_map = short >= 7 and long <= 2.5 * short and first >= 4 * long
    return "CHW" if is_deep_map else None
