"""From a job's input and results to the views that `render` draws."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.weldon.pooling import Extremes
from fracpool_cli.files.codecs.png.bands import write_png
from fracpool_cli.image import PRINTED, Header, Image
from fracpool_cli.render.classes import with_classes
from fracpool_cli.render.figures.mask_map import mask_map_scene
from fracpool_cli.render.pictures import drawn, scene_of
from fracpool_cli.render.raster import to_pixels
from fracpool_cli.render.results import result_of
from fracpool_cli.render.svg import to_svg
from fracpool_cli.render.views import FrameAxis, PoolView, Ranking, Source, WeldonView, World
from fracpool_cli.settings.operators import WeldonSettings
from fracpool_cli.settings.pictures import VIEW, PictureSettings
from fracpool_cli.tasks.outputs import Outputs
from fracpool_cli.tasks.pooling import Pooling, Variant
from fracpool_cli.tasks.task import display_name


def draw_variants(
    path: str,
    pooling: Pooling,
    variants: Sequence[Variant],
    weldon: WeldonSettings | None,
    pictures: PictureSettings,
    outputs: Outputs,
) -> None:
    """Each variant's planned still pictures, and the one page for all."""
    source, settings, views = source_of(path, pooling.image), pooling.settings, []
    if pooling.whole.class_counts and pictures.value_range is None:
        source = with_classes(source, pooling.whole.class_counts)
    for stack, pooled, head, prefix in variants:
        result = result_of(
            source,
            stack.layering,
            pooled,
            stack.facts,
            lambda n, g=stack.layering: Pooler(  # type: ignore[misc]
                replace(g, grids=g.grids[:n]), source.layout, settings, pooling.masks, pooling.whole
            ).pool_whole(source.data, source.missing),
        )
        heads = (Ranking(head, weldon.rank_by, weldon.alpha),) if head and weldon else ()
        views.append(
            PoolView(source, (result,), settings, pictures, heads, statistics=pooling.whole)
        )
        write_stills(views[-1], outputs, prefix)
    if VIEW in outputs:
        results = tuple(result for view in views for result in view.results)
        rankings = tuple(head for view in views for head in view.heads)
        page = replace(views[0], results=results, heads=rankings)
        outputs.open(VIEW).write(drawn(page, "html"))


def draw_extremes(
    path: str,
    image: Image,
    first: Extremes,
    channels: range,
    coords: Array | None,
    settings: WeldonSettings,
    pictures: PictureSettings,
    outputs: Outputs,
) -> None:
    ranking = Ranking(first, settings.rank_by, settings.alpha)
    write_pictures(WeldonView(source_of(path, image), ranking, channels, coords, pictures), outputs)


def write_pictures(view: PoolView | WeldonView, outputs: Outputs) -> None:
    write_stills(view, outputs)
    if VIEW in outputs:
        outputs.open(VIEW).write(drawn(view, "html"))


def write_stills(view: PoolView | WeldonView, outputs: Outputs, prefix: str = "") -> None:
    for figure in ("mask", "overlay"):
        kinds = [prefix + kind for kind in view.look.stills(True) if kind.startswith(figure)]
        if not any(kind in outputs for kind in kinds):
            continue
        if figure == "mask" and isinstance(view, PoolView):
            scene = mask_map_scene(view)
        else:
            scene = scene_of(view)
        for kind in kinds:
            if kind.endswith(".svg"):
                outputs.open(kind).write(to_svg(scene).encode())
            else:
                write_png(outputs.open(kind), to_pixels(scene))


def source_of(path: str, image: Image) -> Source:
    header, colour = image.header, image.header.colour
    channels = [axis for axis in header.axes if axis.role == "channel"]
    frames = [part for a in header.axes if a.role == "batch" for part in a.parts or [a]]
    return Source(
        os.path.basename(display_name(path)),
        image.whole(),
        header.layout,
        is_image=colour is not None,
        alpha=any(colour and colour.alpha == axis.size - 1 for axis in channels),
        palette=colour.palette if colour else None,
        missing=image.missing(),
        axis_names=tuple(axis.name for axis in header.axes),
        frame_axes=tuple(FrameAxis(axis.name, axis.size, axis.labels) for axis in frames),
        channel_names=channels[0].labels if channels else (),
        world=_world(header),
    )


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
