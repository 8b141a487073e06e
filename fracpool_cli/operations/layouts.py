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
_SIGNAL_ASPECT = 32
"""An array so many times as long as it has bands may be a signal rather than a picture."""
_TALLEST, _WIDEST = 2.5, 3.5
"""The aspects of pictures."""
_SMALLEST_MAP = 5


class Guess(NamedTuple):
    """The layout that an array is taken to have when none is given."""

    layout: str
    others: tuple[str, ...] = ()
    """Further layouts that the shape suggests."""

    def doubt(self, shape: tuple[int, ...]) -> str:
        """Say which layouts a shape could have, and how to choose."""
        layouts = (self.layout, *self.others)
        flags = " or ".join(f"--layout {layout}" for layout in layouts)
        return f"shape {shape} could be {' or '.join(layouts)}; give {flags}"


def with_layout(header: Header, given: str | None, guess: Guess | None) -> Header:
    """`header` with the given layout, or else with the guess. A doubtful guess is refused."""
    if given:
        return _relabelled(header, given)
    if guess is None:
        return header
    if guess.others:
        raise FracpoolError(guess.doubt(header.shape))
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
    """Guess the layout for fractional pooling. None if the file names its axes beyond doubt."""
    if header.is_named:
        return _guess_for_pages(header)
    if len(shape := header.shape) == 1:
        return Guess("L")
    if len(shape) == 2:
        return Guess("HW", () if like else _signal_layouts(*shape))
    guess = _guess_for_maps(shape)
    first, last = _channels_first_and_last(len(shape))
    if like == "tensorflow":
        channels = shape[first.index("C")]
        is_surely_first = guess == Guess(first) and (channels <= _FEW or shape[-1] == shape[-2])
        return guess if is_surely_first else Guess(last)
    if like is not None and guess.others:
        return Guess(first)
    if header.is_labels and guess == Guess("CHW") and shape[2] < min(shape[:2]):
        return Guess("CHW", ("HWC",))
    if len(shape) == 3 and like is None:  # It may be a batch of signals.
        sides = shape[:2] if guess.layout == last else shape[1:]
        if _aspect(sides) >= _SIGNAL_ASPECT and min(shape[1:]) <= _MOST_BANDS:
            return Guess(guess.layout, (*guess.others, "NLC" if shape[1] > shape[2] else "NCL"))
    return guess


def guess_for_bags(header: Header) -> Guess | None:
    """Guess the layout for Weldon pooling. None if the file names its axes beyond doubt."""
    if header.is_named:
        return _guess_for_pages(header)
    if len(shape := header.shape) == 1:
        return Guess("L")
    if len(shape) == 2:
        return Guess("LC", ("NL",) if shape[0] == 1 < shape[1] else ())
    if len(shape) == 3:
        return Guess("NLC", _map_layouts(shape))
    return _guess_for_maps(shape)


def _relabelled(header: Header, layout: str) -> Header:
    """Apply `--layout`. Raises if that would lose the scale of the values."""
    axes = relabelled(header.axes, layout)
    moved = {axis.name for axis in header.pooled_axes if axis not in axes} & set("XYZ")
    loses_bands = len(set(header.negative_scale)) > 1 and axes[-1].role != "channel"
    if loses_bands or (moved and header.is_scaled):
        raise FracpoolError(
            f"--layout {layout} renames its axes, which loses the scale of its values; use --axes"
        )
    if moved and header.metadata and header.metadata.contents:
        header = header.with_warnings(
            f"--layout {layout} renames its axes, which loses its "
            f"{', '.join(header.metadata.contents)}; --axes keeps that"
        )
    return header._replace(axes=axes, metadata=None if moved else header.metadata)


def _guess_for_pages(header: Header) -> Guess | None:
    """Doubt a stack of narrow pages, since tifffile stores an array of several bands as that."""
    if header.colour is None or header.layout != "NHW" or header.origin.asked_axes:
        return None
    pages, height, width = header.shape
    is_narrow = width <= _MOST_BANDS and width < min(pages, height)
    if header.axes[0].parts or header.colour.durations or not is_narrow:
        return None
    return Guess("NHW", ("HWC",))


def _channels_first_and_last(axes: int) -> tuple[str, str]:
    return {3: ("CHW", "HWC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}[axes]


def _guess_for_maps(shape: tuple[int, ...]) -> Guess:
    """Channels come first, or as a picture's few colours last."""
    if len(shape) > 5:
        raise FracpoolError(
            f"shape {shape} has {len(shape)} axes; name them with --layout, or reshape"
        )
    first, last = _channels_first_and_last(len(shape))
    sample = shape if len(shape) == 3 else shape[1:]
    if len(sample) == 3 and sample[2] <= _FEW and min(sample[:2]) > sample[2]:
        return Guess(last, (first,) if sample[0] <= _FEW else ())
    return Guess(first, (last,) if _may_end_in_channels(sample) else ())


def _may_end_in_channels(sample: tuple[int, ...]) -> bool:
    """True if a sample's leading axes could be its sides as well as its trailing ones."""
    leading, trailing = sample[:-1], sample[1:]
    if sample[-1] <= _FEW:
        return sample[-1] <= min(leading)
    if sample[0] <= _FEW:  # Colours, unless it is a tiny map of very many channels.
        return _could_be_sides(leading) and _aspect(trailing) >= _SIGNAL_ASPECT
    if sample[-1] == sample[-2]:
        return False
    is_deep = sample[-1] >= 2 * _MOST_BANDS
    return _aspect(leading) <= _aspect(trailing) or (is_deep and _could_be_sides(leading))


def _signal_layouts(rows: int, columns: int) -> tuple[str, ...]:
    """What two axes would be if they were a signal of a few channels, such as stereo sound."""
    if not 1 < min(rows, columns) <= _MOST_BANDS or _aspect((rows, columns)) < _SIGNAL_ASPECT:
        return ()
    return ("LC",) if rows > columns else ("CL",)


def _map_layouts(shape: tuple[int, ...]) -> tuple[str, ...]:
    """What three axes could be if they were a picture or a feature map rather than bags."""
    return tuple(
        layout
        for layout, sides in (("CHW", shape[1:]), ("HWC", shape[:2]))
        if min(sides) >= _SMALLEST_MAP and _could_be_sides(sides)
    )


def _could_be_sides(sizes: tuple[int, ...]) -> bool:
    """True if axes of these sizes have the aspect of a picture."""
    return _aspect(sizes) <= (_WIDEST if sizes[0] < sizes[-1] else _TALLEST)


def _aspect(sides: tuple[int, ...]) -> float:
    return max(sides) / max(min(sides), 1)
