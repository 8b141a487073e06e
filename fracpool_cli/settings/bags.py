"""Which of a bag's channels are pooled, what they are called, and what they are drawn on."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fracpool_cli.errors import UsageError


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
