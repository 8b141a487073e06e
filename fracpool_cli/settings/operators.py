"""What to keep of each window or bag."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from fracpool_cli.errors import UsageError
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
