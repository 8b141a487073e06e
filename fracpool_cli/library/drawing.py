"""Draw a pooling of an array, for a notebook or a file."""

from __future__ import annotations

import io
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fracpool_cli.disk.staging import save_file
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.layouts import plane_layout
from fracpool_cli.engine.grid import Layer
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.image import Image
from fracpool_cli.library.arrays import from_xarray, image_of, plain_array, split_masked
from fracpool_cli.library.grids import pooled_array
from fracpool_cli.library.options import parse_keywords
from fracpool_cli.library.weldon import RankBy, array_instances, ranking_settings
from fracpool_cli.operations.bags import rank_bags
from fracpool_cli.operations.channels import Selection, fitted_coords, with_channel_names
from fracpool_cli.operations.outputs import write_picture
from fracpool_cli.settings.building import build, refuse
from fracpool_cli.settings.operators import BagSettings
from fracpool_cli.settings.options import LOOK, OF_WELDON, by_keyword
from fracpool_cli.settings.outputs import PICTURE_FORMATS, PictureSettings

if TYPE_CHECKING:
    from fracpool_cli.render.views import PoolView, WeldonView

Names = Iterable[str] | Mapping[int, str] | str | os.PathLike[str]

_BAG_LAYOUTS = {1: "L", 2: "LC", 3: "NLC", 4: "NCHW", 5: "NCDHW"}
_MAP_LAYOUTS = {**_BAG_LAYOUTS, 2: "HW", 3: "CHW"}
_LARGEST_COPY = 256 << 20  # In bytes.
_LOOK = by_keyword(LOOK) | {option.field: option for option in LOOK}


class Picture:
    """A drawing of a pooling, which can be saved and which shows itself in Jupyter."""

    def __init__(self, view: PoolView | WeldonView, inputs: Sequence[str] = ()) -> None:
        from fracpool_cli.render.pictures import scene_of

        scene_of(view)  # What cannot be drawn is refused now, rather than at `save`.
        self._view, self._inputs = view, inputs

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.png` or `.svg`, or as `.html` the page to explore it in a browser."""
        form = os.path.splitext(path)[1][1:].lower()
        if form not in PICTURE_FORMATS:
            raise FracpoolError(f"{os.fspath(path)} must end in .png, .svg or .html")
        save_file(os.fspath(path), self._drawn(form), self._inputs)

    def _repr_png_(self) -> bytes:
        return self._drawn("png")

    def _drawn(self, form: str) -> bytes:
        file = io.BytesIO()
        write_picture(file, form, self._view)
        return file.getvalue()

    def __repr__(self) -> str:
        return f"<Picture of {self._view.title}>"


def draw(
    x: ArrayLike,
    grid: Layer | Sequence[Layer],
    *,
    reduce: str = "max",
    rank_by: int | str | None = None,
    data_format: str | None = None,
    nan_policy: str | None = None,
    nodata: float | None = None,
    labels: bool = False,
    priority: str | Sequence[int] | None = None,
    like: str | None = None,
    zoom: Sequence[int] | None = None,
    value_range: Sequence[float] | None = None,
    bare: bool = False,
    show_channel: int | str | None = None,
    name: str = "x",
) -> Picture:
    """Pool `x` as `pool` does, and draw its windows and winners beside the result.

    >>> from fracpool_cli import make_grid
    >>> draw([2, 4, 3, 1, 5, 2, 3], make_grid(7, 5, random_u=0.3))
    <Picture of x>

    Without `data_format`, the grid's size tells which axes are pooled. `zoom` is the row, column,
    height and width to magnify, `value_range` the ends of the colour scale, and `name` the title.
    `bare` leaves out the title, legend and second panel.
    """
    from fracpool_cli.operations.views import pool_view

    look = _look(zoom=zoom, value_range=value_range, bare=bare, show_channel=show_channel)
    values, masked, nodata = _copied(x, nodata)
    layout = data_format or _layout_for(values, grid)
    keywords = {
        "reduce": reduce,
        "rank_by": rank_by,
        "nan_policy": nan_policy,
        "nodata": nodata,
        "labels": labels,
        "priority": priority,
        "like": like,
    }
    copy = values if masked is None else np.ma.MaskedArray(values, masked)
    pooled = pooled_array(copy, () if grid is None else grid, layout, None, keywords)
    view = pool_view(str(name), [pooled], look)
    return Picture(replace(view, facts=view.pooler.layers.facts))


def draw_weldon(
    x: ArrayLike,
    k: float,
    *,
    k_low: float | None = None,
    alpha: float | None = None,
    coords: ArrayLike | None = None,
    top: int | None = None,
    names: Names | None = None,
    on: ArrayLike | str | os.PathLike[str] | None = None,
    on_box: str | Sequence[int] | None = None,
    on_scale: float | None = None,
    rank_by: RankBy = None,
    pad_short: bool = False,
    data_format: str | None = None,
    nan_policy: str | None = None,
    nodata: float | None = None,
    zoom: Sequence[int] | None = None,
    value_range: Sequence[float] | None = None,
    bare: bool = False,
    show_channel: int | str | None = None,
    name: str = "x",
) -> Picture:
    """Rank `x` as `weldon_pool` does, and mark the extremes. With `alpha`, show their score.

    >>> draw_weldon([0.2, 0.9, 0.4], 1, coords=[[0, 0], [224, 0], [0, 224]], name="slide")
    <Picture of slide>

    `coords` has each instance's x and y, for a tile map. Without `data_format`, one to five axes
    are L, LC, NLC, NCHW and NCDHW. `on` is the photo that a map was made from, as a file or an
    array; two and three axes are then HW and CHW. `on_box` is the part of it that the map covers:
    "whole", or the top, left, bottom and right in pixels. `top` draws so many of the best channels,
    which `names` names. The arguments from `zoom` on are `draw`'s.
    """
    from fracpool_cli.operations.evidence import place_photo
    from fracpool_cli.operations.views import weldon_view

    look = _look(zoom=zoom, value_range=value_range, bare=bare, show_channel=show_channel)
    settings, ranks = ranking_settings(
        {
            "weldon_k": k,
            "k_low": k_low,
            "alpha": alpha,
            "rank_by": rank_by,
            "pad_short": pad_short,
            "nan_policy": nan_policy,
        }
    )
    placing = {"on_box": on_box, "on_scale": on_scale}
    given = parse_keywords({"top": top, **placing}, OF_WELDON)
    evidence = build(BagSettings, given)
    if on is None:
        refuse(given, placing, "places the evidence on a photo; add --on")
    values, masked, nodata = _copied(x, nodata)
    layouts = _MAP_LAYOUTS if on is not None and coords is None else _BAG_LAYOUTS
    layout = data_format or layouts.get(values.ndim, "NLC")
    image = image_of(values, masked, layout, nodata)
    if names is not None:
        image = replace(image, header=with_channel_names(image.header, channel_names_from(names)))
    places = None
    if coords is not None:
        places = fitted_coords(plain_array("coords", coords).copy(), image.header, "coords")
    photo = None
    files: list[str] = []
    if on is not None:
        picture, files = _opened_photo(on)
        photo_name = os.path.basename(files[0]) if files else ""
        photo = place_photo(picture, photo_name, image.header, places, evidence)
    ranked = rank_bags(array_instances(image, settings, ranks), image.header, masks=True)
    selection = Selection(tuple(range(ranked.channel_count)), settings, places)
    view = weldon_view(image, str(name), ranked, selection, look, photo=photo, top=evidence.top)
    return Picture(view, files)


def look_from(keywords: Mapping[str, Any], usual: PictureSettings) -> PictureSettings:
    """The `usual` picture settings, changed by keywords such as `zoom`."""
    given = parse_keywords(keywords, _LOOK)
    return replace(usual, **{name: value for name, value in given.items() if value is not None})


def _look(**keywords: Any) -> PictureSettings:
    return look_from(keywords, PictureSettings())


def _copied(x: Any, nodata: Any) -> tuple[Array, Array | None, Any]:
    """Split `x` into its values, its mask and its missing value.

    They are copied unless they are huge, as the caller may change them before `save`.
    """
    x, nodata = from_xarray(x, parse_keywords({"nodata": nodata}, OF_WELDON).get("nodata"))
    values, masked = split_masked("x", x)
    if values.nbytes > _LARGEST_COPY:
        return values, masked, nodata
    return values.copy("K"), None if masked is None else masked.copy(), nodata


def channel_names_from(given: Names) -> tuple[str, ...]:
    """The channels' names in order, from a file, a list or a mapping of numbers to names."""
    from fracpool_cli.files.names import read_channel_names

    if isinstance(given, str | os.PathLike):
        return read_channel_names(os.fspath(given))
    if isinstance(given, Mapping):
        by_number = {str(number): name for number, name in given.items()}  # JSON's keys are text.
        if by_number.keys() == set(map(str, range(len(given)))):
            return tuple(str(by_number[str(number)]) for number in range(len(given)))
    elif isinstance(given, Iterable) and not isinstance(given, set | frozenset | bytes):
        return tuple(map(str, given))
    raise UsageError(
        f"names {reprlib.repr(given)} must be a file, a list, or a mapping from each channel's "
        "number, counted from 0, to its name"
    )


def _opened_photo(on: Any) -> tuple[Image, list[str]]:
    """Open `on`, which is a path or an array. Returns the photo, and its file if it has one."""
    from fracpool_cli.files.reading import open_image
    from fracpool_cli.operations.layouts import as_photo
    from fracpool_cli.settings.files import ReadSettings

    if isinstance(on, str | os.PathLike):
        with ExitStack() as stack:
            image = open_image(os.fspath(on), ReadSettings(), stack, f"on {os.fspath(on)}: ")
            return as_photo(image.held_whole()), [os.path.abspath(on)]
    values = plain_array("on", on).copy()
    return as_photo(image_of(values, None, "HW" if values.ndim == 2 else "HWC")), []


def _layout_for(x: Array, grid: Any) -> str:
    """The layout that fits the grid: channels first, as in `pool`, unless only last fits."""
    first = grid[0] if isinstance(grid, Sequence) and grid else grid
    size = getattr(first, "input_size", x.shape[-2:])
    pooled = plane_layout(len(size))
    kept = "NC"[max(0, 2 + len(size) - x.ndim) :]
    last = x.shape[-len(size) :] != size and x.shape[-len(size) - 1 : -1] == size
    return f"{kept[:-1]}{pooled}C" if last else kept + pooled
