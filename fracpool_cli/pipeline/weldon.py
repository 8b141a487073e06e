"""The work of `fracpool weldon` on one input, and of `pool --weldon-k` on its result."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.backends.ranking import Ranked
from fracpool_cli.engine.pooling import Pooled
from fracpool_cli.engine.weldon import Extremes, as_bags, at_instances, weldon_strips
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.rows import Rows
from fracpool_cli.files.writers.npy import NpyWriter
from fracpool_cli.pipeline.jobs import MOST_SHOWN, OVERLAY, WELDON, WELDON_MASK, slice_text
from fracpool_cli.pipeline.session import Session
from fracpool_cli.settings.operators import WeldonSettings


def run_weldon(session: Session, settings: WeldonSettings) -> Rows | None:
    work, bags = session.work, as_bags(session.loaded.data, session.layout)
    channels = _columns(work.recipe.channels, bags.shape[1], "--channels")
    coords = _coordinates(session, bags, channels)
    data = session.loaded.data
    if "C" in session.layout:
        data = data[
            (slice(None),) * session.layout.index("C") + (slice(channels.start, channels.stop),)
        ]
    settings = session.for_labels(settings)
    strips = weldon_strips(data, session.layout, settings)
    kept: list[Extremes] = []
    for strip in _saved(session, strips, len(bags), settings, work.result(session.job, "npy")):
        if not kept or work.recipe.write.table:
            kept.append(strip)
    session.record["output_shape"] = session.record["weldon_shape"]
    if work.recipe.write.overlay:
        _draw(session, kept[0], channels, settings, coords)
    small = len(bags) * kept[0].values.shape[1] <= MOST_SHOWN
    if not (work.recipe.write.table or (work.wants_rows and small)):
        return None
    return _rows(kept, bags, "L" not in session.layout, coords, settings)


def run_head(session: Session, settings: WeldonSettings, pooled: Pooled) -> None:
    """Weldon pooling on a pooled map. Its mask is traced to the original input, if it can be."""
    strips = weldon_strips(pooled.values, session.layout, session.for_labels(settings))
    if pooled.mask is not None:
        strips = _traced(strips, as_bags(pooled.mask, session.layout))
    count = len(as_bags(pooled.values, session.layout))
    for _ in _saved(session, strips, count, settings, session.companion(WELDON)):
        pass


def _traced(
    strips: Iterator[tuple[slice, Extremes]], mask: Array
) -> Iterator[tuple[slice, Extremes]]:
    for rows, strip in strips:
        sides = [
            Ranked(values, np.where(index < 0, -1, at_instances(mask[rows], np.maximum(index, 0))))
            for values, index in (strip.high, strip.low)
        ]
        yield rows, Extremes(*sides)


def _saved(
    session: Session,
    strips: Iterator[tuple[slice, Extremes]],
    bags: int,
    settings: WeldonSettings,
    path: str,
) -> Iterator[Extremes]:
    """Write each strip on its way through."""
    masks = session.work.recipe.write.mask and settings.alpha is None
    paths = [path, session.companion(WELDON_MASK)][: 1 + masks]
    writers: list[NpyWriter] = []
    for rows, strip in strips:
        parts = [strip.result(settings.alpha), strip.mask]
        shape = (bags, parts[0].shape[1])
        session.record["weldon_shape"] = list(shape)
        writers = writers or [
            session.array_writer(name, shape, part.dtype)
            for name, part in zip(paths, parts, strict=False)
        ]
        for writer, part in zip(writers, parts, strict=False):
            writer[rows,] = part
        yield strip


def _columns(given: slice | None, count: int, flag: str) -> range:
    if given is None:
        return range(count)
    columns = range(count)[given]
    if not columns or any(
        end is not None and abs(end) > count for end in (given.start, given.stop)
    ):
        raise FracpoolError(
            f"{flag} {slice_text(given)} does not fit the {count} channels; "
            f"give a range within 0:{count}"
        )
    return columns


def _coordinates(session: Session, bags: Array, channels: range) -> Array | None:
    """`[N, instances, 2]`, x then y."""
    asked, stored = session.work.recipe.read.coords, session.loaded.coords
    shape = (len(bags), math.prod(bags.shape[2:]), 2)
    if isinstance(asked, slice):
        columns = _columns(asked, bags.shape[1], "--coords")
        if len(columns) != 2:
            raise FracpoolError(
                f"--coords {slice_text(asked)} must be two columns, x and y, like 1:3"
            )
        if set(columns) & set(channels):
            session.warn(
                f"the coordinate columns {slice_text(asked)} are pooled too; "
                f"leave them out with --channels, as in --channels {columns.stop}:"
            )
        return np.moveaxis(bags[:, asked], 1, -1).reshape(shape)
    if stored is None:
        if asked is not None:
            raise FracpoolError(
                f"--coords {asked} names a key, but this file has no such other array; "
                "for columns, give a range like 1:3"
            )
        return None
    if stored.shape in (shape, shape[1:], (1, *shape[1:])):
        return np.broadcast_to(stored, shape)
    problem = f"{asked or 'coords'} has shape {stored.shape}, but these tiles need {shape[1:]}"
    if asked is not None:
        raise FracpoolError(f"--coords {problem}")
    session.warn(f"{problem}, so it is not used")
    return None


def _rows(
    strips: list[Extremes],
    bags: Array,
    spatial: bool,
    coords: Array | None,
    settings: WeldonSettings,
) -> Rows:
    mask = np.concatenate([strip.mask for strip in strips])
    index = np.maximum(mask, 0)
    if coords is not None:
        places = coords[np.arange(len(mask))[:, None], index][..., ::-1]
    elif spatial and bags.ndim > 3:
        places = np.stack(np.unravel_index(index, bags.shape[2:])[-3:], -1).astype(
            index_dtype(bags.shape[2:])
        )
    else:
        places = np.zeros((*mask.shape, 0))
    alpha = settings.alpha
    values = [strip.result(alpha) for strip in strips]
    _, channels, high = strips[0].high.mask.shape
    return Rows.of(np.concatenate(values), mask, places, channels, high, alpha is not None)


def _draw(
    session: Session,
    first: Extremes,
    channels: range,
    settings: WeldonSettings,
    coords: Array | None,
) -> None:
    from fracpool_cli.render.views import WeldonView
    from fracpool_cli.render.weldon import draw_weldon

    zoom = session.work.recipe.write.zoom
    view = WeldonView(
        session.source(), first.high, first.low, channels, settings.rank_by, coords, zoom
    )
    session.save_picture(OVERLAY, draw_weldon(view))
