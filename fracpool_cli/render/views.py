"""What pictures and pages are drawn from: the very image, grids, values and masks of a run."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.regions import Pooled
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.engine.weldon.ranking import Ranked
from fracpool_cli.errors import FracpoolError
from fracpool_cli.render.planes import Choice, Grids, Patch, Planes
from fracpool_cli.render.tilemap import Box, Photo
from fracpool_cli.settings.outputs import PictureSettings
from fracpool_cli.settings.reductions import Reduction

_MOST_ELEMENTS_FOR_LAYERS = 1 << 26


class Theirs(NamedTuple):
    """Somebody else's result. The arrays have the shape of ours."""

    values: Array
    mask: Array | None
    differs: Array
    """True where a value or a mask entry is not ours."""


@dataclass(frozen=True)
class Ranking:
    """A Weldon result. Each side is `[N, C, k]`, most extreme first; `k` may be 0.

    A *column* is a place along this C, which may have only some of the image's channels.
    """

    extremes: Extremes
    rank_by: int | str | None = None
    """What ranked the instances for all channels: a column, or something else's name."""
    alpha: float | None = None
    """The low side's weight, if the result is a score."""

    @property
    def bag_count(self) -> int:
        return len(self.extremes.high.mask)

    @property
    def sides(self) -> dict[str, Ranked]:
        """The sides that have any ranks, as "highest" and "lowest"."""
        both = {"highest": self.extremes.high, "lowest": self.extremes.low}
        return {name: side for name, side in both.items() if side.mask.shape[2]}

    @property
    def scores(self) -> Array:
        """Each bag's score in each column. Where none was asked for, WELDON's own, at alpha 1."""
        return self.extremes.score(1 if self.alpha is None else self.alpha)

    def score_terms(self) -> list[Array]:
        """The scores, and then the mean of each of `sides`. All are `[N, C]`."""
        means = [Extremes(side, _first_ranks(side, 0)).score(1) for side in self.sides.values()]
        return [self.scores, *means]

    def with_k(self, k: int) -> Ranking:
        """The result that a smaller k would have given."""
        high, low = self.extremes.high, self.extremes.low
        return replace(self, extremes=Extremes(_first_ranks(high, k), _first_ranks(low, k)))

    def columns_by_score(self, bag: int = 0) -> list[int]:
        """A bag's columns from the highest score down, with those that score NaN last."""
        return [int(at) for at in np.argsort(-self.scores[bag], kind="stable")]

    def first_instance(self, bag: int, column: int) -> int:
        """The highest instance, or the lowest if only that side is kept."""
        return int(next(iter(self.sides.values())).mask[bag, column, 0])

    def entry_places(self, entries: Array) -> tuple[Array, Array, Array]:
        """For entries of a result's row: each one's column, whether it is low, and its rank from 0.

        A row has a score for each column, or else all columns' highest and then their lowest.
        """
        if self.alpha is not None:
            return entries, np.zeros(len(entries), bool), np.zeros_like(entries)
        _, count, high = self.extremes.high.mask.shape
        is_low = entries >= count * high
        k = np.where(is_low, self.extremes.low.mask.shape[2], high)
        columns, ranks = np.divmod(np.where(is_low, entries - count * high, entries), k)
        return columns, is_low, ranks


def _first_ranks(side: Ranked, k: int) -> Ranked:
    return Ranked(side.values[..., :k], side.mask[..., :k])


@dataclass(frozen=True, kw_only=True)
class InputView:
    """What the views of both operators have."""

    title: str
    """The input's name: no more of a path than the user typed."""
    planes: Planes
    look: PictureSettings
    index_page: str | None = None
    """The path from this input's page to its folder's index, with forward slashes."""
    theirs: Theirs | None = None
    verdict: tuple[str, ...] = ()
    """What a comparison found, as sentences. Where shapes differ, it has no `theirs`."""


@dataclass(frozen=True, kw_only=True)
class PoolView(InputView):
    """An image, and its fractional pooling on one stack of grids."""

    pooler: Pooler
    pooled: Pooled
    facts: tuple[str, ...]
    """How the grid was made, for the caption: ("scheme paddle", "seed 7", "u 0.625095")."""
    after_layers: Callable[[int], Pooled]
    """Pools the image again, through only so many of the layers."""
    head: Ranking | None = None
    """Weldon pooling of the result, whose elements are then the instances."""
    head_is_scaled: bool = False
    """True if the head has real values, where the image and the result have stored ones."""
    labels: PoolView | None = None
    """The image's class mask on the same grid, in a paired run."""
    other_variants: tuple[PoolView, ...] = ()
    """The same image on further grids, which a page also shows."""

    def output(self, values: Array | None = None) -> Patch:
        """The result in the order of display, or else other `values` of its shape."""
        missing = self.planes.input.missing
        missing = missing and Missing(missing.value, self.pooled.empty)
        patch = Patch(self.pooled.values if values is None else values, missing)
        return patch.apply(self.planes.arranged)

    def grids(self, choice: Choice) -> Grids:
        """The chosen plane's grids, with their axes as stored."""
        return self.planes.grids_of(self.pooler.layers, choice.sample, choice.channel)

    def earlier_layers(self, variant_count: int) -> list[PoolView]:
        """The view after each layer but the last, which a run does not keep.

        There are none for a huge input, or for a comparison, which is about the last layer alone.
        """
        if self.theirs or self.planes.input.values.size * variant_count > _MOST_ELEMENTS_FOR_LAYERS:
            return []
        layers, views = self.pooler.layers, []
        for count in range(1, len(layers.grids)):
            pooler = self.pooler._replace(layers=replace(layers, grids=layers.grids[:count]))
            views.append(replace(self, pooler=pooler, pooled=self.after_layers(count), head=None))
        return views

    def shown_plane(self) -> Choice:
        """The plane that was asked for, or else the one that has most to tell."""
        planes = self.planes
        if self.look.show_channel is not None:
            return planes.choose(self.look.show_channel)
        if self.theirs is not None and self.theirs.differs.any():
            plane = planes.arranged(self.theirs.differs).argmax() // math.prod(self.output_size)
            return Choice(planes, *divmod(int(plane), planes.channel_count))
        if planes.colour_count > 2:
            return Choice(planes, 0, 1)  # Of the three colours, green is most like the brightness.
        return Choice(planes, 0, self.head.columns_by_score()[0] if self.head else 0)

    def special_output(self, choice: Choice) -> tuple[int, ...] | None:
        """The `[*depths, y, x]` of a plane's first difference, or of its top Weldon instance."""
        if self.theirs and (differs := choice.chosen_channel(self.theirs.differs)).any():
            return tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
        if self.head and choice.sample < self.head.bag_count:
            instance = self.head.first_instance(choice.sample, choice.channel)
            return self.planes.place(instance, self.output_size)
        return None

    @property
    def reduction(self) -> Reduction:
        return self.pooler.settings.reduction

    @property
    def output_size(self) -> tuple[int, ...]:
        return self.pooler.layers.output_size


class TopChannel(NamedTuple):
    """One of the first bag's best channels."""

    column: int
    score: float
    boxes: tuple[Box, ...] = ()
    """Around each group of touching high cells: in the photo's pixels, or without one in cells."""


@dataclass(frozen=True, kw_only=True)
class WeldonView(InputView):
    """An image's bags and their Weldon pooling. The ranking may hold only the first few bags."""

    ranking: Ranking
    channels: Sequence[int]
    """The image's channel behind each of the ranking's columns."""
    coords: Array | None = None
    """`[N, instances, 2]`: each tile's x and y."""
    top: tuple[TopChannel, ...] = ()
    """The channels to draw, best first. Without any, the strongest is drawn."""
    photo: Photo | None = None

    @property
    def noun(self) -> str:
        return "instance" if self.coords is None else "tile"

    @property
    def ranked_by(self) -> str | None:
        """What ranked the instances, in words, unless each channel's own values did."""
        if isinstance(rank_by := self.ranking.rank_by, int):
            return f"channel {self.planes.channel_label(self.channels[rank_by])}"
        return rank_by

    def shown_plane(self) -> tuple[Choice, int]:
        """The bag and channel that were asked for or have most to tell, and its column."""
        planes, ranking, bag = self.planes, self.ranking, 0
        if (asked := self.look.show_channel) is not None:
            choice = planes.choose(asked)
            if choice.channel in self.channels and choice.sample < ranking.bag_count:
                return choice, self.channels.index(choice.channel)
            raise FracpoolError(f"channel {asked} was not ranked; show one that --channels keeps")
        if self.theirs is not None and self.theirs.differs.any():
            bag, entry = divmod(int(self.theirs.differs.argmax()), self.theirs.differs.shape[1])
            column = int(ranking.entry_places(np.array([entry]))[0][0])
        elif self.top:
            column = self.top[0].column
        elif isinstance(ranking.rank_by, int):
            column = ranking.rank_by % len(self.channels)
        else:  # Alpha is no evidence, however high it is.
            alpha = planes.channel_count - 1 if planes.has_alpha else None
            column = min(ranking.columns_by_score(), key=lambda at: self.channels[at] == alpha)
        return Choice(planes, bag, self.channels[column]), column


class GridStack(NamedTuple):
    """A grid for each layer, and how they were made."""

    layers: Grids
    facts: tuple[str, ...] = ()


class GridView(NamedTuple):
    """Stacks of grids by themselves, all for one input size."""

    stacks: tuple[GridStack, ...]


View = PoolView | WeldonView | GridView
