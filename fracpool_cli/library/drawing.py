"""Pictures of a pooling, for notebooks and for files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import plane_layout
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.grids.planes import Layer
from fracpool_cli.engine.weldon.pooling import as_bags, weldon_strips
from fracpool_cli.errors import FracpoolError
from fracpool_cli.library import arguments
from fracpool_cli.library.grids import layering_of, warn
from fracpool_cli.library.weldon import weldon_settings
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.pictures import PICTURE_FORMATS, PictureSettings

if TYPE_CHECKING:
    from fracpool_cli.render.views import PoolView, Source, WeldonView

_BAG_LAYOUTS = {1: "L", 2: "LC", 3: "NLC", 4: "NCHW", 5: "NCDHW"}
_LARGEST_COPY = 1 << 28


class Picture:
    """What `draw` and `draw_weldon` return. In Jupyter it shows itself."""

    def __init__(self, view: PoolView | WeldonView) -> None:
        from fracpool_cli.render.pictures import scene_of

        self._view, self._scene = view, scene_of(view)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.png` or `.svg`, or as `.html` the page to explore it in a browser."""
        from fracpool_cli.render.pictures import drawn

        form = os.path.splitext(path)[1][1:].lower()
        if form not in PICTURE_FORMATS:
            raise FracpoolError(f"{os.fspath(path)} must end in .png, .svg or .html")
        content = drawn(self._view, form)
        with open(path, "wb") as file:
            file.write(content)

    def _repr_png_(self) -> bytes:
        from fracpool_cli.render.raster import encoded, to_pixels

        return encoded(to_pixels(self._scene))

    def __repr__(self) -> str:
        return f"<Picture of {self._view.source.name}>"


def draw(
    x: ArrayLike,
    grid: Layer | Sequence[Layer],
    *,
    reduce: str = "max",
    rank_by: int | str | None = None,
    data_format: str | None = None,
    nan_policy: str | None = None,
    nodata: float | None = None,
    priority: str | Sequence[int] | None = None,
    like: str | None = None,
    zoom: Sequence[int] | None = None,
    value_range: Sequence[float] | None = None,
    name: str = "x",
) -> Picture:
    """Pool `x` as `pool` does, and draw its windows and winners beside the result.

    >>> from fracpool_cli import make_grid
    >>> draw([2, 4, 3, 1, 5, 2, 3], make_grid(7, 5, random_u=0.3))
    <Picture of x>

    Without `data_format`, the grid's size tells which axes are pooled. `zoom` is the row, column,
    height and width to magnify, `value_range` the ends of the colour scale, and `name` the title.
    """
    from fracpool_cli.render.results import result_of
    from fracpool_cli.render.views import PoolView

    settings = PoolSettings(
        reduce, nan_policy, arguments.channel(rank_by), arguments.classes(priority)
    )
    given = arguments.taken("x", x, nodata)
    layout = _layout_for(given.data, grid) if data_format is None else data_format
    source = _source(name, given, layout)
    layering = layering_of(grid, source.data, layout, like)
    heard = list(layering.warnings)
    pooler = Pooler(layering, layout, settings, reduce != "mean", warn=heard.append)
    result = result_of(
        source,
        layering,
        pooler.pool_whole(source.data, source.missing),
        layering.facts,
        lambda n: pooler._replace(layers=replace(layering, grids=layering.grids[:n])).pool_whole(
            source.data, source.missing
        ),
    )
    warn(heard)
    return Picture(PoolView(source, (result,), settings, _look(zoom, value_range)))


def draw_weldon(
    x: ArrayLike,
    k: float,
    *,
    k_low: float | None = None,
    alpha: float | None = None,
    coords: ArrayLike | None = None,
    rank_by: int | str | None = None,
    pad_short: bool = False,
    data_format: str | None = None,
    nan_policy: str | None = None,
    nodata: float | None = None,
    zoom: Sequence[int] | None = None,
    value_range: Sequence[float] | None = None,
    name: str = "x",
) -> Picture:
    """Rank `x` as `weldon_pool` does, and mark the extremes. With `alpha`, show their score.

    >>> draw_weldon([0.2, 0.9, 0.4], 1, coords=[[0, 0], [224, 0], [0, 224]], name="slide")
    <Picture of slide>

    `coords` has each instance's x and y, for a tile map. Without `data_format`, one to five axes
    are L, LC, NLC, NCHW and NCDHW. The last three arguments are `draw`'s.
    """
    from fracpool_cli.render.views import Ranking, WeldonView

    alpha = arguments.optional(arguments.real, "alpha", alpha)
    settings = weldon_settings(k, k_low, rank_by, pad_short, nan_policy, alpha)
    given = arguments.taken("x", x, nodata)
    layout = _BAG_LAYOUTS.get(given.data.ndim, "NLC") if data_format is None else data_format
    source = _source(name, given, layout)
    _, first = next(weldon_strips(source.data, layout, settings, source.missing))
    bags = as_bags(source.data, layout)
    places = None if coords is None else _coordinates(arguments.array("coords", coords), bags)
    ranking, look = Ranking(first, settings.rank_by, alpha), _look(zoom, value_range)
    return Picture(WeldonView(source, ranking, range(bags.shape[1]), places, look))


def _source(name: str, given: arguments.Input, layout: str) -> Source:
    from fracpool_cli.render.views import Source

    # A picture may be saved long after it was made, when the caller has changed the array.
    data = given.data.copy("K") if given.data.nbytes <= _LARGEST_COPY else given.data
    return Source(str(name), data, arguments.layout(layout), missing=given.missing)


def _layout_for(x: Array, grid: Any) -> str:
    """Channels first, as in `pool`, unless only channels last fits the grid."""
    first = grid[0] if isinstance(grid, Sequence) and grid else grid
    size = getattr(first, "input_size", x.shape[-2:])
    pooled = plane_layout(len(size))
    kept = "NC"[max(0, 2 + len(size) - x.ndim) :]
    last = x.shape[-len(size) :] != size and x.shape[-len(size) - 1 : -1] == size
    return f"{kept[:-1]}{pooled}C" if last else kept + pooled


def _look(zoom: Any, value_range: Any) -> PictureSettings:
    given: dict[str, Any] = {}
    if zoom is not None:
        given["zoom"] = arguments.several(arguments.integer, "zoom", zoom)
    if value_range is not None:
        given["value_range"] = arguments.several(arguments.real, "value_range", value_range)
    return PictureSettings(**given)


def _coordinates(coords: Array, bags: Array) -> Array:
    shape = (len(bags), bags[0, 0].size, 2)
    if coords.shape not in (shape, shape[1:]):
        raise FracpoolError(
            f"coords has shape {coords.shape}, but an x and a y for each instance need {shape[1:]}"
        )
    return np.broadcast_to(coords.copy(), shape)
