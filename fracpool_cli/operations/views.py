"""Gather an image and its results into the view that `render` draws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fracpool_cli.checking.comparison import Comparison, differences_of
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.image import Image, axes_from
from fracpool_cli.operations.bags import RankedBags
from fracpool_cli.operations.channels import Selection
from fracpool_cli.operations.evidence import top_channels
from fracpool_cli.operations.fractional import PooledImage, after_layers
from fracpool_cli.operations.grid_report import grid_facts
from fracpool_cli.render.planes import Planes
from fracpool_cli.render.tilemap import Photo
from fracpool_cli.render.views import PoolView, Ranking, Theirs, WeldonView
from fracpool_cli.settings.outputs import PictureSettings

_MOST_COLOURED = 4096


def pool_view(
    title: str,
    variants: Sequence[PooledImage],
    look: PictureSettings,
    index_page: str | None = None,
) -> PoolView:
    """The view of an image's fractional pooling on one or several grids."""
    planes, labels = _planes_of(variants[0].source, variants[0].pooler, look), variants[0].labels
    first, *others = (
        PoolView(
            title=title,
            planes=planes,
            look=look,
            index_page=index_page,
            pooler=pooled.pooler,
            pooled=pooled.arrays,
            facts=grid_facts(pooled.pooler.layers),
            after_layers=partial(after_layers, pooled),
            head=pooled.weldon and _ranking(pooled.weldon),
            head_is_scaled=pooled.result.header.is_scaled,
        )
        for pooled in variants
    )
    if labels is not None:
        first = replace(first, labels=pool_view(title, [labels], PictureSettings(zoom=look.zoom)))
    return replace(first, other_variants=tuple(others))


def weldon_view(
    image: Image,
    title: str,
    ranked: RankedBags,
    selection: Selection,
    look: PictureSettings,
    *,
    photo: Photo | None = None,
    top: int | None = None,
    index_page: str | None = None,
) -> WeldonView:
    """The view of a Weldon pooling, on its photo and with its `top` best channels if given."""
    view = WeldonView(
        title=title,
        planes=Planes(image),
        look=look,
        index_page=index_page,
        ranking=_ranking(ranked),
        channels=selection.channels,
        coords=selection.coords,
        photo=photo,
    )
    return view if top is None else replace(view, top=top_channels(view, top))


def with_comparison(view: PoolView | WeldonView, found: Comparison) -> PoolView | WeldonView:
    """Add somebody else's result to a view, and what the comparison found."""
    first, *others = str(found).splitlines()
    lines = [first, *(line for line in others if line.startswith(("where", "first", "cause")))]
    verdict = tuple(line[0].upper() + line[1:] for line in lines)
    if isinstance(view, PoolView) and found.unsettled is not None:
        view = replace(view, facts=("inferred grid",))
    if (differences := differences_of(found)) is None:  # No element has a counterpart.
        return replace(view, verdict=verdict)
    theirs = Theirs(differences.theirs, differences.their_mask, differences.anywhere)
    return replace(view, theirs=theirs, verdict=verdict)


def _ranking(ranked: RankedBags) -> Ranking:
    return Ranking(ranked.first, ranked.settings.rank_by, ranked.settings.alpha)


def _planes_of(image: Image, pooler: Pooler, look: PictureSettings) -> Planes:
    """The image as it was pooled. A mask's classes get colours, as greys 1 and 2 look alike."""
    header, layout = image.header, pooler.layout
    if layout != header.layout:  # Its frames are one-hot classes.
        header = header._replace(axes=axes_from(header.shape, layout), colour=None)
        image = replace(image, header=header)
    has_one_channel = all(axis.size == 1 for axis in header.axes if axis.role == "channel")
    if look.value_range or header.dtype.kind not in "iu" or not has_one_channel:
        return Planes(image)
    masks = (pooler.statistics.class_counts or {}).values()
    classes = sorted({int(each[0]) for counts in masks for each in counts})
    return Planes(image, classes if all(0 <= n < _MOST_COLOURED for n in classes) else ())
