"""What a picture is drawn from: the very grids, values and masks that made a result."""

from __future__ import annotations

from dataclasses import dataclass

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.backends.ranking import Ranked
from fracpool_cli.engine.grid import Grid


@dataclass(frozen=True)
class Source:
    """An input. `data` may be a read-only map of a file far larger than memory."""

    name: str
    data: Array
    layout: str
    is_image: bool = False
    """True if channels are known to be grey, grey and alpha, RGB or RGBA (when at most four)."""
    palette: Array | None = None
    """uint8 `[entries, 3 or 4]`, if `data` holds class indices."""


@dataclass(frozen=True)
class PoolView:
    """A fractional pooling result. `values` and `mask` have the source's layout."""

    source: Source
    layers: tuple[Grid, ...]
    values: Array
    mask: Array | None
    """Flat indices into the source's planes, -1 where there is no winner. None for a mean."""
    reduce: str = "max"
    facts: tuple[str, ...] = ()
    """How the grid was made, for the caption: ("scheme paddle", "seed 7", "u 0.625095")."""
    whole_pixels: bool = False
    """True if all channels share one winner."""
    zoom: tuple[int, int, int, int] | None = None
    """Y, X, height and width of the region to magnify, in input elements."""


@dataclass(frozen=True)
class WeldonView:
    """A Weldon result. Each side is `[N, C, k]`, most extreme first; `k` may be 0."""

    source: Source
    high: Ranked
    low: Ranked
    channels: range
    """The source's channel behind each of the C channels here."""
    rank_by: int | str | None = None
    """Which of the C channels here ranked the instances, if one did for all."""
    coords: Array | None = None
    """`[N, instances, 2]`: each tile's x and y."""
    zoom: tuple[int, int, int, int] | None = None


@dataclass(frozen=True)
class GridView:
    """A stack of grids by itself."""

    layers: tuple[Grid, ...]
    facts: tuple[str, ...] = ()
