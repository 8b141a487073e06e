"""What a check holds someone's result to."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fracpool_cli.errors import UsageError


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
