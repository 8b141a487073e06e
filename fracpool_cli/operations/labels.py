"""What changes when the values are classes rather than amounts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.fractional.classes import (
    IGNORE_LABEL,
    Class,
    ClassCounts,
    class_ranks,
    count_classes,
    has_soft_edges,
    unlabelled_class,
    vanished,
)
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Header, Image
from fracpool_cli.image.kinds import CLASSES_BY_BAND
from fracpool_cli.settings.operators import COLOUR, ONE_HOT, RARE, RARE_OR_FOREGROUND, PoolSettings

_MOST_NAMED = 8
_LIST_OF_COLOURS = "its classes are colours, not numbers, so --priority cannot list them"


def with_class_rules(pooler: Pooler, image: Image, layout_given: bool) -> Pooler:
    """The pooler under which a mask's classes survive. This reads the mask to count them."""
    settings, statistics = pooler.settings, pooler.statistics
    if settings.rank_by is None:
        image, rank_by = _class_coding(image, layout_given)
        if rank_by == COLOUR and isinstance(settings.priority, tuple):
            raise FracpoolError(_LIST_OF_COLOURS)
        settings = replace(settings, rank_by=rank_by)
        if settings.priority is None and settings.reduction.keeps_highest:
            settings = replace(settings, priority=RARE_OR_FOREGROUND)
    layout, counts = image.header.layout, _count(image, settings)
    statistics = statistics._replace(class_counts=counts, negative_scale=())
    if settings.ranks_classes and image.order is None and statistics.alpha is None:
        corner = (0,) * len(layout)
        ranks = class_ranks(image.whole(), layout, settings, image.missing(), corner, counts)
        statistics = statistics._replace(class_ranks=ranks)
    return pooler._replace(layout=layout, settings=settings, statistics=statistics)


def check_kind(header: Header, settings: PoolSettings) -> None:
    """Raise unless these settings mean something for the image's kind of values."""
    header.kind.reduction(settings.reduction)
    if isinstance(settings.priority, tuple) and header.colour and has_colours(header):
        raise FracpoolError(_LIST_OF_COLOURS)


def has_colours(header: Header) -> bool:
    """True for pixels of three or four channels."""
    channels = [axis.size for axis in header.axes if axis.role == "channel"]
    are_planes = header.origin.asked_axes and header.axes[-1].role != "channel"
    return channels in ([3], [4]) and not are_planes and header.kind != CLASSES_BY_BAND


def vanished_classes(pooler: Pooler, result: Image, advice: str = "") -> list[str]:
    """A warning of the classes that a mask has and its result lacks, with advice."""
    before, settings = pooler.statistics.class_counts, pooler.settings
    if before is None:
        return []
    if pooler.layout != result.header.layout:
        result = _frames_as_channels(result)
    is_8_bit = result.header.dtype == np.uint8
    labelled = ClassCounts()
    for place, counts in before.items():
        labelled[place] = counts.copy()
        if has_soft_edges(counts, is_8_bit):
            ends = {each: count for each, count in counts.items() if each[0] in (0, IGNORE_LABEL)}
            labelled[place] = Counter(ends)
        if (unlabelled := unlabelled_class(counts, settings, is_8_bit)) is None:
            continue
        # Where 255 is most of what is not 0, it may be a class after all.
        foreground = sum(count for each, count in counts.items() if each[0])
        if not (unlabelled[0] == IGNORE_LABEL and 2 * counts[unlabelled] > foreground):
            labelled[place].pop(unlabelled, None)
    lost = vanished(labelled, _count(result, settings))
    if not lost:
        return []
    names = [_class_name(each) for each in lost[:_MOST_NAMED]]
    if len(lost) > _MOST_NAMED:
        names.append("...")
    if settings.priority in (RARE, RARE_OR_FOREGROUND):
        fix = "a larger result, or --priority with a list of classes, may keep it"
    elif settings.reduction.keeps_highest:
        fix = "--priority rare lets small classes win"
    else:
        fix = f"--priority rare lets small classes win, in place of --reduce {settings.reduce}"
    return [f"class {', '.join(names)} vanished; {advice or fix}"]


def _class_name(label: Class) -> str:
    return f"{label[0]:.15g}" if len(label) == 1 else str(label).replace(" ", "")


def _class_coding(image: Image, layout_given: bool) -> tuple[Image, str | None]:
    """Whether a pixel's class is one-hot, a colour or a number, and the axes that go with that."""
    header = image.header
    if header.kind == CLASSES_BY_BAND:
        return image, None
    if header.colour is not None and has_colours(header):
        return image, COLOUR
    if "C" in header.layout and _is_one_hot(image, allows_unlabelled=True):
        return image, ONE_HOT
    if "C" not in header.layout and header.layout.count("N") == 1 and not layout_given:
        as_channels = _frames_as_channels(image)
        if _is_one_hot(as_channels, allows_unlabelled=False):
            return as_channels, ONE_HOT
    if not has_colours(header):
        return image, None
    if header.origin.assumed and header.layout == "CHW":
        raise FracpoolError(
            f"shape {header.shape} could be one colour-coded mask or {header.shape[0]} masks; "
            "give --layout CHW for colours, or --layout NHW"
        )
    return image, COLOUR


def _frames_as_channels(image: Image) -> Image:
    axes = (a._replace(role="channel") if a.role == "batch" else a for a in image.header.axes)
    return replace(image, header=image.header._replace(axes=tuple(axes)))


def _is_one_hot(image: Image, allows_unlabelled: bool) -> bool:
    """True if no pixel has two channels that are not 0, and all of those have one value."""
    axis = image.header.layout.index("C")
    if image.header.shape[axis] < 2:
        return False
    hot_values: set[float] = set()
    work = partial(_hot_values, axis, allows_unlabelled)
    for found in image.map_strips(work, whole_pixels=True):
        if found is None:
            return False
        hot_values |= found
    return len(hot_values) == 1


def _hot_values(
    axis: int, allows_unlabelled: bool, block: Array, marks: Missing | None, corner: Sequence[int]
) -> set[float] | None:
    """The lowest and the highest value that is not 0. None if the block is not one-hot."""
    values, missing = as_numbers(block), is_missing(block, marks)
    is_hot = (values != 0) & ~missing
    counts = np.count_nonzero(is_hot, axis)
    if counts.max() > 1 or not (allows_unlabelled or (counts | missing.any(axis)).all()):
        return None
    hot = values[is_hot]
    return {hot.min().item(), hot.max().item()} if hot.size else set()


def _count(image: Image, settings: PoolSettings) -> ClassCounts:
    total, work = ClassCounts(), partial(_count_strip, image.header.layout, settings)
    for counts in image.map_strips(work, whole_pixels=settings.rank_by is not None):
        for place, classes in counts.items():
            total.setdefault(place, Counter()).update(classes)
    return total


def _count_strip(
    layout: str, settings: PoolSettings, block: Array, marks: Missing | None, corner: Sequence[int]
) -> ClassCounts:
    counts = ClassCounts()
    count_classes(block, layout, settings, marks, corner, counts)
    return counts
