"""Which of many planes a still picture shows, and a page opens on."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render.planes import Choice, Planes
from fracpool_cli.render.scores import columns_by_score, entry_places
from fracpool_cli.render.views import PoolView, WeldonView

_MOST_NAMED = 8


def point_of_interest(view: PoolView, planes: Planes) -> tuple[Choice, tuple[int, ...] | None]:
    """The plane to show, and in its output the first difference or the top Weldon instance."""
    asked = view.look.show_channel
    if asked is not None:
        choice = _asked_plane(planes, asked)
    elif view.theirs is not None and view.theirs.differs.any():
        differs = planes.arranged(view.theirs.differs)
        shape = (
            math.prod(planes.sample_shape),
            planes.channel_count,
            math.prod(differs.shape[-len(planes.size) :]),
        )
        sample, channel, _ = map(int, np.unravel_index(differs.argmax(), shape))
        choice = Choice(planes, sample, channel)
    elif planes.colours > 2:
        choice = Choice(planes, 0, 1)  # Of red, green and blue, green is most like the brightness.
    elif view.heads:
        choice = Choice(planes, 0, columns_by_score(view.heads[0])[0])
    else:
        choice = Choice(planes)
    if view.theirs is not None and (differs := choice.chosen_channel(view.theirs.differs)).any():
        return choice, tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
    if view.heads and choice.sample < len(view.heads[0].extremes.high.mask):
        sides = view.heads[0].extremes.high, view.heads[0].extremes.low
        ranked = np.concatenate([side.mask[choice.sample, choice.channel, :1] for side in sides])
        size = pooled_size(view.results[0].values.shape, view.source.layout)
        return choice, tuple(int(at[0]) for at in planes.places(ranked, size))
    return choice, None


def ranked_plane(view: WeldonView, planes: Planes) -> tuple[Choice, int]:
    """The bag and channel to show, and the ranking's column for that channel."""
    asked, rank_by = view.look.show_channel, view.ranking.rank_by
    if asked is not None:
        choice = _asked_plane(planes, asked)
        if choice.channel not in view.channels or choice.sample >= len(
            view.ranking.extremes.high.mask
        ):
            raise FracpoolError(f"channel {asked} was not ranked; show one that --channels keeps")
        return choice, view.channels.index(choice.channel)
    bag = 0
    if view.theirs is not None and view.theirs.differs.any():
        bag, entry = map(
            int, np.unravel_index(view.theirs.differs.argmax(), view.theirs.differs.shape)
        )
        column = int(entry_places(view.ranking, np.array([entry])).columns[0])
    elif view.top:
        column = view.top[0].column
    elif isinstance(rank_by, int):
        column = rank_by % len(view.channels)
    else:
        by_score = columns_by_score(view.ranking)
        # Alpha is no evidence, however high it is.
        alpha = planes.channel_count - 1 if view.source.alpha else None
        column = next((at for at in by_score if view.channels[at] != alpha), by_score[0])
    return Choice(planes, bag, view.channels[column]), column


def _asked_plane(planes: Planes, asked: int | str) -> Choice:
    """A stack's channels may be one of its axes of frames."""
    frame_names = [axis.name for axis in planes.frames]
    if planes.channel_count == 1 and "C" in frame_names:
        at = frame_names.index("C")
        _, count, labels = planes.frames[at]
        channel = _channel_number(asked, list(labels) or [""] * count)
        return Choice(planes, channel * math.prod(planes.sample_shape[at + 1 :]), 0, alone=True)
    names = [planes.channel_name(channel) for channel in range(planes.channel_count)]
    return Choice(planes, 0, _channel_number(asked, names), alone=True)


def _channel_number(asked: int | str, names: list[str]) -> int:
    """The channel that a number or a name means. Part of a name will do if only one has it."""
    if isinstance(asked, int) and 0 <= asked < len(names):
        return asked
    found = _matching(asked, names) if isinstance(asked, str) and asked else []
    if len(found) == 1:
        return found[0]
    if found:
        some = "; ".join(f"{at} is {names[at]}" for at in found[:_MOST_NAMED])
        raise FracpoolError(
            f"--show-channel {asked} fits {len(found)} channels ({some}); give one's number"
        )
    advice = f"give a number from 0 to {len(names) - 1}"
    if named := [name for name in names if name]:
        advice += f", or a name such as {', '.join(named[:_MOST_NAMED])}"
    raise FracpoolError(f"there is no channel {asked!r} to show; {advice}")


def _matching(asked: str, names: list[str]) -> list[int]:
    """The names that fit best: as a whole, or as one of a list of synonyms, or by any part."""
    wanted, folded = asked.casefold(), [name.casefold() for name in names]
    return (
        [at for at, name in enumerate(names) if name == asked]
        or [at for at, name in enumerate(folded) if wanted in map(str.strip, name.split(","))]
        or [at for at, name in enumerate(folded) if wanted in name]
    )
