"""What changes when the values are classes rather than amounts."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import pooled_size, size_text
from fracpool_cli.engine.fractional.classes import (
    ClassCounts,
    class_ranks,
    count_classes,
    vanished,
)
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.holding import choose_formats
from fracpool_cli.image import Header, Image
from fracpool_cli.settings.files import ReadSettings, WriteSettings
from fracpool_cli.settings.operators import COLOUR, RARE, PoolSettings, WeldonSettings
from fracpool_cli.tasks.layouts import arranged
from fracpool_cli.tasks.record import Remarks
from fracpool_cli.tasks.stacks import Stack

_MOST_NAMED = 8

Settings = TypeVar("Settings", PoolSettings, WeldonSettings)


def check_labels(read: ReadSettings, write: WriteSettings, reduce: str = "max") -> None:
    for refused, what in (
        (reduce == "mean", "--reduce mean"),
        ("jpg" in write.formats, "lossy jpg"),
        (write.stretch, "--stretch"),
    ):
        if read.labels and refused:
            raise UsageError(f"{what} would invent classes, so --labels refuses it")


def result_formats(result: Header, write: WriteSettings, labels: bool) -> list[str]:
    """Labels that came as JPEG get their default format, even under `--format same`."""
    names = choose_formats(result, write.formats, write.stretch)
    if labels and "jpg" in names:
        (default,) = choose_formats(result, (), False)
        return list(dict.fromkeys(default if name == "jpg" else name for name in names))
    return names


def ranking_labels(settings: Settings, labels: bool, header: Header) -> Settings:
    """Colour-coded labels keep whole pixels, unless a channel to rank by was given."""
    channels = [axis.size for axis in header.axes if axis.role == "channel"]
    is_planes = header.origin.asked_axes and header.axes[-1].role != "channel"
    if labels and settings.rank_by is None and channels in ([3], [4]) and not is_planes:
        return replace(settings, rank_by=COLOUR)
    return settings


def is_coloured(layout: str, settings: PoolSettings) -> bool:
    return settings.rank_by == COLOUR and "C" in layout


def take_census(image: Image, settings: PoolSettings, remarks: Remarks) -> ClassCounts:
    header, shape = image.header, image.header.shape
    coloured = is_coloured(header.layout, settings)
    if coloured and header.origin.assumed and header.layout[-1] != "C":
        remarks.warnings.append(
            f"shape {shape} is read as colour-coded labels; for a stack of masks, give "
            "--layout with N in place of C"
        )
    elif header.origin.assumed and header.layout == "CHW" and shape[2] < min(shape[:2]):
        remarks.warnings.append(
            f"shape {shape} is read as {shape[0]} masks; if the last axis tells them apart, give "
            "--layout HWC"
        )
    return _census(image, settings)


def shared_ranks(image: Image, settings: PoolSettings, census: ClassCounts) -> Array | None:
    """The rank of each pixel's class, if there is a priority and the image is one strip."""
    if settings.priority is None or image.order is not None:
        return None
    layout, corner = image.header.layout, (0,) * len(image.header.axes)
    return class_ranks(image.whole(), layout, settings, image.missing(), corner, census)


def check_priority(header: Header, settings: PoolSettings, whose: str) -> None:
    is_list = settings.priority not in (None, RARE)
    if is_list and is_coloured(header.layout, ranking_labels(settings, True, header)):
        raise FracpoolError(f"{whose} are colours, not numbers, so use --priority rare")


def vanishing(census: ClassCounts, result: Image, settings: PoolSettings) -> list[str]:
    """A warning of the classes that the input has and its result lacks."""
    lost = vanished(census, _census(result, settings))
    if not lost:
        return []
    names = [f"{each[0]:.15g}" if len(each) == 1 else str(each).replace(" ", "") for each in lost]
    listed = ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)
    fix = "--priority rare lets small classes win"
    if settings.priority == RARE:
        fix = "a larger result, or --priority with a list of classes, may keep it"
    elif settings.reduce != "max":
        fix += f", in place of --reduce {settings.reduce}"
    return [f"class {listed} vanished; {fix}"]


def partner_reading(read: ReadSettings, nodata: float | str | None) -> ReadSettings:
    """How to read the labels of an image that is read with `read`."""
    kept = {name: getattr(read, name) for name in ("max_pixels", "no_orient", "axes")}
    return ReadSettings(labels=True, nodata=nodata, **kept)


def aligned(labels: Header, image: Header, stack: Stack, path: str) -> Header:
    """The header of an image's labels, with the axes that share the image's grid."""
    if stack.layering.by_plane:
        raise FracpoolError("labels need one grid for all planes; drop --like torch or -u FILE")
    size = pooled_size(image.shape, image.layout)
    fitting = [
        each
        for each in (image.layout, image.layout.replace("C", ""))
        if len(each) == len(labels.axes)
    ]
    for layout in [None, *fitting] if labels.is_named else [*fitting, None]:
        with suppress(FracpoolError):
            header = arranged(labels, layout, bags=False)
            if pooled_size(header.shape, header.layout) == size:
                return header
    own = pooled_size(labels.shape, labels.layout) or labels.shape
    way = "they must be of one size"
    if own == size[::-1]:
        way += "; if they were drawn before the EXIF rotation, give --no-orient"
    raise FracpoolError(
        f"it is {size_text(size)}, but its labels {path} are {size_text(own)}; {way}"
    )


def pair_warnings(labels: Header, image: Header, path: str) -> list[str]:
    """Of an image that was turned without its labels, where their sizes cannot tell of that."""
    turn, own = image.origin.orientation, labels.origin.orientation
    is_square = len(set(pooled_size(image.shape, image.layout))) == 1
    if turn == own or not (is_square or (turn >= 5) == (own >= 5)):
        return []
    return [
        f"its orientation {turn} is applied, but its labels {path} have {own}; if they were drawn "
        "on the stored pixels, give --no-orient"
    ]


def formats(labels: Header, stack: Stack, asked: Sequence[str]) -> list[str]:
    """Those of the image's formats that hold its labels exactly, or else their own default."""
    result, found = labels.resized(stack.layers[-1].output_size), []
    for name in asked:
        with suppress(FracpoolError):
            found += choose_formats(result, [name], False)
    exact = [name for name in dict.fromkeys(found) if name not in ("jpg", "h")]
    return exact or choose_formats(result, (), False)


def _census(image: Image, settings: PoolSettings) -> ClassCounts:
    census = ClassCounts()
    for box in image.strips(whole_pixels=settings.rank_by is not None):
        corner = [part.start for part in box]
        count_classes(
            image.read(box), image.header.layout, settings, image.missing(box), corner, census
        )
    return census
