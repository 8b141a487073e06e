"""Explain what decided a pooling's outputs, in the words that pictures and pages share."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import is_float
from fracpool_cli.engine.fractional.classes import (
    Class,
    classes_in_order,
    has_soft_edges,
    unlabelled_class,
)
from fracpool_cli.engine.fractional.frameworks import nan_policy_like
from fracpool_cli.engine.grid import axes_of
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.render.planes import Grids
from fracpool_cli.render.views import PoolView
from fracpool_cli.render.windows import DrawnAxis
from fracpool_cli.settings.operators import RARE_OR_FOREGROUND, WHOLE_CLASSES
from fracpool_cli.settings.reductions import MAX, MEAN, MIN, Reduction

_MOST_CLASSES_NAMED = 12


def operator_name(view: PoolView) -> str:
    """The title of a pooling, such as "fractional max pooling" or "area mean pooling"."""
    settings = view.pooler.layers.settings
    kind = "fractional" if settings is None or settings.rule.is_random else settings.rule.name
    return f"{kind} {view.reduction.name} pooling"


def result_noun(view: PoolView, by_shares: bool = False) -> str:
    """What an output is of its window, such as "maximum", "weighted mean" or "circular mean"."""
    kinds = _special_mean(view) or (["weighted"] if by_shares else [])
    return " ".join([*kinds, view.reduction.noun])


def is_plain_arithmetic(view: PoolView) -> bool:
    """Whether a window's values and shares alone give its output, unlike for a circular mean."""
    return not _special_mean(view)


def _special_mean(view: PoolView) -> list[str]:
    """Which of "area-weighted" and "circular" apply to a mean."""
    planes = view.planes
    kinds = {"area-weighted": planes.has_cell_areas, "circular": planes.header.kind.is_circular}
    return [name for name in kinds if kinds[name] and view.reduction.averages]


def ranked_by(view: PoolView) -> str | None:
    """What chose the winners, in words. None if each channel's own values did."""
    rank_by = view.pooler.settings.rank_by
    if view.pooler.settings.ranks_classes or rank_by in WHOLE_CLASSES:
        return "class"
    if isinstance(rank_by, int):
        return f"channel {view.planes.channel_label(rank_by % view.planes.channel_count)}"
    return rank_by


def uses_weights(view: PoolView) -> bool:
    """True if an element that a window's edge cuts counts by its share."""
    return not view.reduction.compares_values


def preview_reduction(view: PoolView, channel: int) -> Reduction | None:
    """The reduction that shrinks a plane for display as this pooling would. None to sample it."""
    reduction = view.reduction
    if reduction.compares_values:
        negative = view.pooler.statistics.negative_scale
        is_reversed = bool(negative) and negative[channel if len(negative) > 1 else 0]
        return MAX if reduction.keeps_highest != is_reversed else MIN
    return None if reduction.has_winner else MEAN


def output_gain(view: PoolView, grids: Grids) -> float:
    """How many times as large as an input an output usually is: for a sum, its window's size."""
    if not view.reduction.adds_up:
        return 1
    return math.prod(_usual_length(windows) for grid in grids for windows in axes_of(grid))


def _usual_length(windows: Windows) -> float:
    """The mean length of the first few windows."""
    axis = DrawnAxis(windows)
    extents = [axis.extent(number) for number in range(min(windows.count, 64))]
    return sum(stop - start for start, stop in extents) / len(extents)


def omits_nan(view: PoolView) -> bool:
    """Whether the pooling leaves NaN out of its windows."""
    policy = nan_policy_like(view.pooler.layers.like, view.pooler.settings)
    return policy == "omit" and is_float(view.planes.header.dtype)


def rule_sentences(view: PoolView) -> list[str]:
    """Explain, in sentences, why a winner may not be the largest number that is shown."""
    sentences = []
    if view.pooler.settings.ranks_classes:
        sentences += _class_sentences(view)
    negative = view.pooler.statistics.negative_scale
    if view.reduction.compares_values and any(negative):
        whose = "The file's scale" if all(negative) else "Some channels' scale"
        sentences.append(f"{whose} is negative, so a lower stored number is a larger value.")
    if view.head and view.head_is_scaled:
        sentences.append("The cells show stored numbers, and the Weldon values are scaled.")
    return sentences


def _class_sentences(view: PoolView) -> list[str]:
    """Say by what rule classes win, and in which order if they are few."""
    settings, is_8_bit = view.pooler.settings, view.planes.header.dtype == np.uint8
    masks = list((view.pooler.statistics.class_counts or {}).values())
    orders = {tuple(classes_in_order(counts, settings, is_8_bit)) for counts in masks}
    is_default = settings.priority == RARE_OR_FOREGROUND
    if isinstance(settings.priority, tuple):
        rule = f"Classes win by the priority {','.join(map(str, settings.priority))}"
    elif is_default and orders and all(map(_is_binary, orders)):
        return ["The mask is binary, so its foreground wins over 0."]
    elif is_default and any(has_soft_edges(counts, is_8_bit) for counts in masks):
        return ["A mask of 0 and 255 has soft edges, so its highest value wins."]
    else:
        rule = "The rarest class wins"
        if is_default and any(map(_is_binary, orders)):
            rule += " (in a binary mask, the foreground)"
    for counts in masks:
        last = classes_in_order(counts, settings, is_8_bit)[-1:]
        if last == [unlabelled_class(counts, settings, is_8_bit)]:
            name = f"{last[0][0]:g}, which marks no label," if last[0][0] >= 0 else "no class"
            rule += f", and {name} comes last"
            break
    order = orders.pop() if len(orders) == 1 else ()
    if 1 < len(order) <= _MOST_CLASSES_NAMED and len(order[0]) == 1:
        return [f"{rule}.", f"The order is {', '.join(f'{each[0]:g}' for each in order)}."]
    return [f"{rule}."]


def _is_binary(order: tuple[Class, ...]) -> bool:
    """Whether there are only two classes, of which the last is 0 or black."""
    return len(order) == 2 and not any(order[-1][:3])
