"""What a check holds someone's result to."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.schemes import FRAMEWORKS, SCHEMES

CHECKED_REDUCTIONS = ("max", "min", "mean")
"""Those that can be checked."""


@dataclass(frozen=True)
class Tolerance:
    """A value agrees if `|theirs - ours| <= atol + rtol * |ours|`. Masks must always be equal."""

    rtol: float = 0.0
    atol: float = 0.0

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if not 0 <= value < math.inf:
                raise UsageError(f"{name} {value} must be a finite number, 0 or more, like 1e-6")


class Expected(NamedTuple):
    """What is known of a grid that is to be inferred. A grid of another kind does not agree."""

    scheme: str | None = None
    kernel_size: tuple[int, ...] | None = None
    overlap: bool = False
    like: str | None = None

    @property
    def narrows(self) -> bool:
        return self != Expected()

    def allows(self, scheme: str) -> bool:
        if self.scheme is not None:
            return scheme == self.scheme
        return self.like is None or SCHEMES[scheme] in FRAMEWORKS[self.like].schemes
