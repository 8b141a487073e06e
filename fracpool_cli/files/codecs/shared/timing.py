"""How long an animation shows each frame."""

from __future__ import annotations

import math
from collections.abc import Sequence

from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.holding import frame_axes
from fracpool_cli.image import Colour, Header

_USUAL_DURATION = 100.0


def set_timing(samples: Samples, durations: Sequence[float], loops: int) -> None:
    if len(durations) > 1:
        samples.colour = samples.colour._replace(durations=tuple(durations), loops=loops)


def durations_for(colour: Colour, count: int) -> Sequence[float]:
    """Frames that were pooled over time share the total evenly.

    >>> durations_for(Colour(durations=(10, 20, 60)), 2), durations_for(Colour(), 2)
    ([45.0, 45.0], [100.0, 100.0])
    """
    if len(colour.durations) == count:
        return colour.durations
    return [sum(colour.durations) / count if colour.durations else _USUAL_DURATION] * count


def untimed_frames(header: Header) -> str | None:
    """An obstacle: most programs would show only the first plane of a stack."""
    count = math.prod(frame_axes(header).values())
    return None if count == 1 or (header.colour and header.colour.durations) else f"{count} frames"
