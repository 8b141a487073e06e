"""From a job's input and results to the views that `render` draws."""

from __future__ import annotations

import os

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.pooling import Pooled
from fracpool_cli.engine.weldon import Extremes
from fracpool_cli.files.codecs.png_bands import write_png
from fracpool_cli.image import Image
from fracpool_cli.render.views import PoolView, Source, WeldonView
from fracpool_cli.settings.operators import PoolSettings, WeldonSettings
from fracpool_cli.settings.pictures import PictureSettings
from fracpool_cli.tasks.grids import Stack
from fracpool_cli.tasks.outputs import Outputs
from fracpool_cli.tasks.task import display_name


def draw_pooling(
    path: str,
    image: Image,
    stack: Stack,
    pooled: Pooled,
    settings: PoolSettings,
    pictures: PictureSettings,
    outputs: Outputs,
) -> None:
    from fracpool_cli.render.mask_map import draw_mask_map
    from fracpool_cli.render.overlay import draw_overlay

    how = settings.reduce, stack.facts, settings.rank_by is not None, pictures.zoom
    view = PoolView(_source(path, image), stack.layers, pooled.values, pooled.mask, *how)
    for kind, draw in (("mask.png", draw_mask_map), ("overlay.png", draw_overlay)):
        if kind in outputs:
            write_png(outputs.open(kind), draw(view))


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
    from fracpool_cli.render.weldon import draw_weldon

    how = channels, settings.rank_by, coords, pictures.zoom
    view = WeldonView(_source(path, image), first.high, first.low, *how)
    write_png(outputs.open("overlay.png"), draw_weldon(view))


def _source(path: str, image: Image) -> Source:
    name, colour = os.path.basename(display_name(path)), image.header.colour
    palette = colour.palette if colour else None
    return Source(name, image.whole(), image.header.layout, colour is not None, palette)
