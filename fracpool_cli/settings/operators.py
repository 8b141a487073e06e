"""What to keep of each window or bag."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.validation import check_choice

REDUCTIONS = ("max", "min", "mean", "mode")
RARE = "rare"
NAN_POLICIES = ("propagate", "omit", "raise")
LUMA = "luma"
LABEL_ORDER = "colour"  # ranks colour-coded labels by their channels in turn


@dataclass(frozen=True)
class PoolSettings:
    """What to keep of each window."""

    reduce: str = "max"
    nan_policy: str = "propagate"
    rank_by: int | str | None = None
    priority: str | tuple[int, ...] | None = None
    """Which class wins: the rarest, or the first of these. None lets the highest win."""

    def __post_init__(self) -> None:
        self._check_priority()
        check_choice("reduce", self.reduce, REDUCTIONS)
        check_choice("NaN policy", self.nan_policy, NAN_POLICIES)
        if self.reduce == "mean" and self.rank_by is not None:
            raise UsageError("a mean has no winner to rank; use max or min, or do not rank")

    def _check_priority(self) -> None:
        if (priority := self.priority) is None:
            return
        if priority != RARE and (
            isinstance(priority, str) or not 0 < len(set(priority)) == len(priority)
        ):
            raise UsageError(
                f"priority {priority!r} must be 'rare', or classes that each come once"
            )
        if self.reduce != "max" or self.rank_by not in (None, LABEL_ORDER):
            other = f"reduce {self.reduce}" if self.rank_by is None else "a channel to rank by"
            raise UsageError(f"a priority and {other} both pick the winner; give only one")


@dataclass(frozen=True)
class WeldonSettings:
    """Which instances to keep. A k is a count as an int, or a share as a float."""

    k: float
    k_low: float | None = None
    rank_by: int | str | None = None
    pad_short: bool = False
    nan_policy: str = "propagate"
    alpha: float | None = None
    """The weight of the low side in a score. None asks for the values rather than a score."""

    def __post_init__(self) -> None:
        check_choice("NaN policy", self.nan_policy, NAN_POLICIES)
        for k in (self.k, self.k_low or 0):
            if isinstance(k, float) and k == 1:
                raise UsageError("k = 1.0 could mean one instance or all; give 1, or their number")
            if not (k >= 0 if isinstance(k, int) else 0 < k < 1):
                raise UsageError(f"k = {k} must be a whole count, or a share between 0 and 1")
        if not self.k and not self.k_low:
            raise UsageError("k = 0 on both sides keeps nothing; give at least one side a k")
        if self.alpha is not None and not math.isfinite(self.alpha):
            raise UsageError(f"alpha {self.alpha} must be a finite number, like 0.6")

    def kinds(self, mask: bool) -> list[str]:
        """The outputs that hold the result."""
        return ["weldon.npy"] + ["weldon-mask.npy"] * (mask and self.alpha is None)
