"""From images and results to the views that `render` draws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fracpool_cli.checking.comparison import Comparison, differences_of
from fracpool_cli.image import PRINTED, Header, Image
from fracpool_cli.operations.bags import RankedBags
from fracpool_cli.operations.channels import Selection, channel_names
from fracpool_cli.operations.evidence import top_channels
from fracpool_cli.operations.fractional import PooledImage, after_layers
from fracpool_cli.operations.grid_report import grid_facts
from fracpool_cli.render.classes import with_classes
from fracpool_cli.render.photos import Photo
from fracpool_cli.render.results import result_of
from fracpool_cli.render.views import (
    FrameAxis,
    PoolView,
    Ranking,
    Source,
    Theirs,
    WeldonView,
    World,
)
from fracpool_cli.settings.pictures import PictureSettings


def _source_of(image: Image, title: str, index_page: str | None = None) -> Source:
    header, colour = image.header, image.header.colour
    channels = [axis for axis in header.axes if axis.role == "channel"]
    frames = [part for a in header.axes if a.role == "batch" for part in a.parts or [a]]
    return Source(
        title,
        image.whole(),
        header.layout,
        is_image=colour is not None,
        alpha=any(colour and colour.alpha == axis.size - 1 for axis in channels),
        palette=colour.palette if colour else None,
        missing=image.missing(),
        axis_names=tuple(axis.name for axis in header.axes),
        frame_axes=tuple(FrameAxis(axis.name, axis.size, axis.labels) for axis in frames),
        channel_names=channel_names(header),
        world=_world(header),
        index_page=index_page,
    )


def pool_view(
    image: Image,
    title: str,
    variants: Sequence[PooledImage],
    look: PictureSettings,
    heads: Sequence[RankedBags] = (),
    *,
    labels: PooledImage | None = None,
    index_page: str | None = None,
) -> PoolView:
    """`heads` are each variant's Weldon pooling, if there is any."""
    source = _source_of(image, title, index_page)
    pooler = variants[0].pooler
    layout, settings, statistics = pooler.layout, pooler.settings, pooler.statistics
    if layout != source.layout:  # Its frames are one-hot classes.
        source = replace(source, layout=layout, frame_axes=(), is_image=False)
    if statistics.class_counts and look.value_range is None:
        source = with_classes(source, statistics.class_counts)
    results = tuple(
        result_of(
            source,
            each.pooler.layers,
            each.arrays,
            grid_facts(each.pooler.layers),
            partial(after_layers, each),
        )
        for each in variants
    )
    rankings = tuple(map(_ranking, heads))
    return PoolView(source, results, settings, look, rankings, statistics=statistics)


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
    source = _source_of(image, title, index_page)
    view = WeldonView(
        source, _ranking(ranked), selection.channels, selection.coords, look, photo=photo
    )
    return view if top is None else replace(view, top=top_channels(view, top))


def with_comparison(view: PoolView | WeldonView, found: Comparison) -> PoolView | WeldonView:
    """The view with their result marked, and with the report's findings."""
    first, *others = str(found).splitlines()
    lines = [first, *(line for line in others if line.startswith(("where", "first", "cause")))]
    verdict = tuple(line[0].upper() + line[1:] for line in lines)
    if isinstance(view, PoolView) and found.unsettled is not None:
        view = replace(view, results=(replace(view.results[0], facts=("inferred grid",)),))
    if (differences := differences_of(found)) is None:  # No element has a counterpart.
        return replace(view, verdict=verdict)
    theirs = Theirs(differences.theirs, differences.their_mask, differences.anywhere)
    return replace(view, theirs=theirs, verdict=verdict)


def _ranking(ranked: RankedBags) -> Ranking:
    return Ranking(ranked.first, ranked.settings.rank_by, ranked.settings.alpha)


def _world(header: Header) -> World | None:
    """The file's own coordinates, or else distances from the first element."""
    pooled = {axis.name: at for at, axis in enumerate(header.pooled_axes)}
    own = header.metadata.world() if header.metadata else None
    if own is not None and set(own.axes) <= set(pooled):
        return World(
            own.names, own.units, lambda at: own.locate(*(at[pooled[n]] for n in own.axes))
        )
    spaced = [axis for axis in header.pooled_axes if axis.spacing and axis.unit != PRINTED]
    if all(axis.spacing == 1 and not axis.unit for axis in spaced):
        return None
    return World(
        tuple(axis.name.lower() for axis in spaced),
        tuple(axis.unit or "" for axis in spaced),
        lambda at: [at[pooled[axis.name]] * (axis.spacing or 1) for axis in spaced],
    )
