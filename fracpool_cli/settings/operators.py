"""The settings of the operators: what they keep, of which channels, and how a check compares."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.recorded import UNRECORDED
from fracpool_cli.settings.reductions import REDUCTIONS, Reduction
from fracpool_cli.settings.validation import check_choice

NAN_POLICIES = ("propagate", "omit", "raise")

RARE, HIGHEST = "rare", "highest"
RARE_OR_FOREGROUND = "rare, or a binary mask's foreground"
"""The priority of labels for which none was given."""

LUMA = "luma"
COLOUR = "colour"
"""As `rank_by`: each colour is a class, and colours rank by their channels in turn."""
ONE_HOT = "one-hot class"
"""As `rank_by`: a pixel's class is the number of its one channel that is not 0."""
WHOLE_CLASSES = (COLOUR, ONE_HOT)
"""The values of `rank_by` under which all of a pixel's channels together name its class."""


@dataclass(frozen=True)
class PoolSettings:
    """What to keep of each window."""

    reduce: str = "max"
    nan_policy: str | None = None
    """None lets NaN win, unless the file or the framework has another rule."""
    rank_by: int | str | None = None
    priority: str | tuple[int, ...] | None = None
    """Which class wins: the rarest, the highest, or the first of these."""

    def __post_init__(self) -> None:
        check_choice("reduce", self.reduce, tuple(REDUCTIONS))
        _check_nan_policy(self.nan_policy)
        self._check_priority()
        if self.rank_by is not None and not self.reduction.has_winner:
            raise UsageError(
                f"a {self.reduction.noun} has no winner to rank; use max or min, or do not rank"
            )

    @property
    def reduction(self) -> Reduction:
        return REDUCTIONS[self.reduce]

    @property
    def ranks_classes(self) -> bool:
        """True if a priority puts the classes in another order than their numbers'."""
        return self.priority is not None and self.priority != HIGHEST

    def _check_priority(self) -> None:
        if (priority := self.priority) is None:
            return
        if isinstance(priority, str):
            is_valid = priority in (RARE, HIGHEST, RARE_OR_FOREGROUND)
        else:
            is_valid = 0 < len(set(priority)) == len(priority)
        if not is_valid:
            raise UsageError(
                f"priority {priority!r} must be 'rare', 'highest', or classes that each come once"
            )
        if not self.reduction.keeps_highest or self.rank_by not in (None, *WHOLE_CLASSES):
            other = f"reduce {self.reduce}" if self.rank_by is None else "a channel to rank by"
            raise UsageError(f"a priority and {other} both pick the winner; give only one")


def _check_nan_policy(policy: str | None) -> None:
    if policy is not None:
        check_choice("NaN policy", policy, NAN_POLICIES)


@dataclass(frozen=True)
class WeldonSettings:
    """Which instances to keep. A k is a count as an int, or a share as a float."""

    k: float
    k_low: float | None = None
    rank_by: int | str | None = None
    pad_short: bool = False
    nan_policy: str | None = None
    alpha: float | None = None
    """The weight of the low side in a score. None asks for the values rather than a score."""
    rank_values: Any = field(default=None, metadata=UNRECORDED, compare=False)
    """The array that `rank_by` names, in the input's layout and with one channel."""
    instance_counts: Any = field(default=None, metadata=UNRECORDED, compare=False)
    """`[N, C or 1]`: what a share is of, where only some of the instances are given."""

    def __post_init__(self) -> None:
        _check_nan_policy(self.nan_policy)
        for k in (self.k, self.k_low or 0):
            if isinstance(k, float) and k == 1:
                raise UsageError("k = 1.0 could mean one instance or all; give 1, or their number")
            if not (k >= 0 if isinstance(k, int) else 0 < k < 1):
                raise UsageError(f"k = {k} must be a whole count, or a share between 0 and 1")
        if not self.k and not self.k_low:
            raise UsageError("k = 0 on both sides keeps nothing; give at least one side a k")
        if self.alpha is not None and not math.isfinite(self.alpha):
            raise UsageError(f"alpha {self.alpha} must be a finite number, like 0.6")


Settings = TypeVar("Settings", PoolSettings, WeldonSettings)


def with_nan_default(settings: Settings, nan_is_missing: bool) -> Settings:
    """Pass over NaN where a file means "no value" by it, unless the user chose otherwise."""
    if settings.nan_policy is None and nan_is_missing:
        return replace(settings, nan_policy="omit")
    return settings


@dataclass(frozen=True)
class PairSettings:
    """The options of a paired run that are about its labels."""

    labels_from: str
    label_name: str | None = None
    """OLD=NEW, from an image's stem to that of its labels."""
    label_reduce: str = "max"
    label_priority: str | tuple[int, ...] | None = None
    label_nodata: float | str | None = None

    def __post_init__(self) -> None:
        if self.label_name is not None and self.label_name.count("=") != 1:
            raise UsageError(
                f"--label-name {self.label_name} must be OLD=NEW, "
                "like _img=_mask, or =_mask to append"
            )
        self.settings  # noqa: B018 (they check themselves)

    @property
    def settings(self) -> PoolSettings:
        return PoolSettings(self.label_reduce, priority=self.label_priority)

    def reading(self, of_images: ReadSettings) -> ReadSettings:
        """How the labels are read, given how their images are."""
        return ReadSettings(
            labels=True,
            nodata=self.label_nodata,
            max_pixels=of_images.max_pixels,
            no_orient=of_images.no_orient,
            axes=of_images.axes,
        )


@dataclass(frozen=True)
class BagSettings:
    """The options of Weldon pooling that choose, name and place channels."""

    channels: slice | tuple[int, ...] | None = None
    top: int | None = None
    """How many of the channels with the highest scores to report and draw."""
    names: str | None = None
    """The file that names the channels."""
    on: str | None = None
    """The photo or thumbnail that the input belongs to, or a folder of them."""
    on_box: str | tuple[int, int, int, int] | None = None
    """The part of the photo that a map covers: "whole", or top, left, bottom and right."""
    on_scale: float | None = None
    """The slide's pixels for each of the thumbnail's."""

    def __post_init__(self) -> None:
        if self.top is not None and self.top < 1:
            raise UsageError(f"--top {self.top} would show nothing; give at least 1")
        if isinstance(box := self.on_box, tuple) and not (
            len(box) == 4 and 0 <= box[0] < box[2] and 0 <= box[1] < box[3]
        ):
            raise UsageError(
                f"--on-box {','.join(map(str, box))} must be the top, left, bottom and right of a "
                "box within the photo, like 0,100,400,500"
            )
        if self.on_scale is not None and not 0 < self.on_scale < math.inf:
            raise UsageError(f"--on-scale {self.on_scale} must be a positive number, like 32")


@dataclass(frozen=True)
class Tolerance:
    """A value agrees if `|theirs - ours| <= atol + rtol * |ours|`. Masks must always be equal."""

    rtol: float = 0.0
    atol: float = 0.0

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if not 0 <= value < math.inf:
                raise UsageError(f"{name} {value} must be a finite number, 0 or more, like 1e-6")


EXACT = Tolerance()
