"""What a picture is drawn from: the very grids, values and masks that made a result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.regions import Pooled
from fracpool_cli.engine.fractional.statistics import ImageStatistics
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.pictures import PictureSettings

if TYPE_CHECKING:
    from fracpool_cli.render.photos import Photo

Grids = tuple[Grid, ...]
_DEFAULT_LOOK, _NO_STATISTICS = PictureSettings(), ImageStatistics()


class World(NamedTuple):
    """Where elements lie in the world."""

    names: tuple[str, ...]
    units: tuple[str, ...]
    at: Callable[[Sequence[Array]], Sequence[Array]]
    """From indices, an array for each pooled axis, to the coordinates of those elements."""


class FrameAxis(NamedTuple):
    name: str
    size: int
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """An input. `data` may be a read-only map of a file far larger than memory."""

    name: str
    """The title of its pictures: no more of a path than the user typed."""
    data: Array
    layout: str
    is_image: bool = False
    """True if the file holds a picture: its channels begin with grey, or red, green and blue."""
    alpha: bool = False
    """True if the file says that the last channel is alpha."""
    palette: Array | None = None
    """uint8 `[entries, 3 or 4]`, if `data` holds class indices."""
    classes: tuple[int, ...] = ()
    """Those that a legend should list."""
    missing: Missing | None = None
    axis_names: tuple[str, ...] = ()
    """The file's own name for each axis, if it has them."""
    frame_axes: tuple[FrameAxis, ...] = ()
    """The file's own axes that the layout's N runs through. A stack's channels may be one."""
    channel_names: tuple[str, ...] = ()
    """One for each channel of `data`, if they have names."""
    channel_numbers: tuple[int, ...] = ()
    """Their numbers in the file, if `data` has only some of the file's channels."""
    world: World | None = None
    index_page: str | None = None
    """The path from this input's page to its folder's index, with forward slashes."""


@dataclass(frozen=True)
class ResultView:
    """The source pooled on one stack of grids. The arrays have the source's layout."""

    layers: Layers
    values: Array
    mask: Array | None = None
    """Flat indices into the source's planes, -1 where there is no winner. None for a mean."""
    facts: tuple[str, ...] = ()
    """How the grid was made, for the caption: ("scheme paddle", "seed 7", "u 0.625095")."""
    missing: Missing | None = None
    after_layers: Callable[[int], Pooled] | None = None
    """Pools the source again, through only so many of the layers."""


@dataclass(frozen=True)
class Theirs:
    """Somebody else's result. The arrays have the shape of ours."""

    values: Array
    mask: Array | None
    differs: Array
    """True where a value or a mask entry is not ours."""


@dataclass(frozen=True)
class Ranking:
    """A Weldon result. Each side is `[N, C, k]`, most extreme first; `k` may be 0."""

    extremes: Extremes
    rank_by: int | str | None = None
    """What ranked the instances for all channels: one of the C here, or something else's name."""
    alpha: float | None = None
    """The low side's weight, if the result is a score."""


@dataclass(frozen=True)
class PoolView:
    source: Source
    results: tuple[ResultView, ...]
    """One for each variant. A still picture shows the first."""
    settings: PoolSettings
    look: PictureSettings = _DEFAULT_LOOK
    heads: tuple[Ranking, ...] = ()
    """Weldon pooling of each result, whose elements are then the instances."""
    theirs: Theirs | None = None
    verdict: tuple[str, ...] = ()
    """What a comparison found, as sentences. Where shapes differ, it has no `theirs`."""
    statistics: ImageStatistics = _NO_STATISTICS
    """What else the engine was told of the input."""
    heads_are_scaled: bool = False
    """True if the heads have real values, where the source and the results have stored ones."""


class TopChannel(NamedTuple):
    """One of the first bag's best channels."""

    column: int
    """Its place along the ranking's C."""
    score: float
    boxes: tuple[tuple[int, int, int, int], ...] = ()
    """Top, left, bottom and right of each region of high cells, in the photo's pixels."""


@dataclass(frozen=True)
class WeldonView:
    """The ranking may hold only the first few of the source's bags."""

    source: Source
    ranking: Ranking
    channels: Sequence[int]
    """The source's channel behind each of the ranking's."""
    coords: Array | None = None
    """`[N, instances, 2]`: each tile's x and y."""
    look: PictureSettings = _DEFAULT_LOOK
    theirs: Theirs | None = None
    verdict: tuple[str, ...] = ()
    top: tuple[TopChannel, ...] = ()
    """The channels to draw, best first. Without any, the strongest is drawn."""
    photo: Photo | None = None

    @property
    def noun(self) -> str:
        return "instance" if self.coords is None else "tile"


class GridStack(NamedTuple):
    layers: Grids
    facts: tuple[str, ...] = ()


@dataclass(frozen=True)
class GridView:
    """Stacks of grids by themselves, all for one input size."""

    stacks: tuple[GridStack, ...]


View = PoolView | WeldonView | GridView
