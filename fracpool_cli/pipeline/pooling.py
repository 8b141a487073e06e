"""The work of `fracpool pool` on one input."""

from __future__ import annotations

import numpy as np

from fracpool_cli.engine.arrays.dtypes import native
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.arrays.layouts import pooled_letters, pooled_size, resized
from fracpool_cli.engine.arrays.nans import refuse_nan
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.pooling import Pooled, check_pooling, pool_array, pool_block
from fracpool_cli.engine.strips import plan_strips
from fracpool_cli.engine.tiles import memory_order
from fracpool_cli.files.readers import npy
from fracpool_cli.files.writers.npy import write_npy
from fracpool_cli.pipeline.grids import Stack, for_file, make_stack
from fracpool_cli.pipeline.jobs import MASK, MASK_MAP, OVERLAY
from fracpool_cli.pipeline.session import Session
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import PoolSettings

STRIP_ELEMENTS = 1 << 22


def run_pool(session: Session, grid: GridSettings) -> None:
    recipe, loaded, record = session.work.recipe, session.loaded, session.record
    write, settings = recipe.write, session.for_labels(recipe.pool)
    stack = _stack(session, grid)
    shape = resized(loaded.data.shape, session.layout, stack.layers[-1].output_size)
    record.update(stack.origin, output_shape=list(shape), grid=list(stack.facts))
    if recipe.seed_per_file:
        record["grid"].append(f"derived from seed {grid.seed} and the path")
    formats = session.formats(shape)
    masks = settings.reduce != "mean" and (write.mask or write.overlay)

    if loaded.layout is None and loaded.data.nbytes > npy.MAP_ABOVE:
        pooled = _stream(session, stack.layers, settings, masks, shape, "npy" in formats)
        formats = tuple(name for name in formats if name != "npy")
    else:
        pooled = pool_array(loaded.data, stack.layers, session.layout, settings, masks)
    for name in formats:
        session.save_result(name, pooled.values)
    if write.mask and pooled.mask is not None and session.companion(MASK) not in record["outputs"]:
        write_npy(session.open(session.companion(MASK)), pooled.mask)
    if write.mask or write.overlay:
        _draw(session, stack, pooled, settings)
    if recipe.weldon is not None:
        from fracpool_cli.pipeline.weldon import run_head

        run_head(session, recipe.weldon, pooled)
    if write.save_grid is not None:
        session.open(write.save_grid).write(stack.as_json())

    record["warnings"] += stack.warnings()
    record["notes"] += stack.notes()
    if loaded.maximum and set(formats) - {"npy"} and not (write.stretch or recipe.read.labels):
        session.warn(
            f"its values only go up to {loaded.maximum}, so the result will look dark; "
            "--stretch is for viewing"
        )
    if loaded.expanded_palette:
        session.warn(
            "its palette was expanded to colours, which pooling can mix into new ones; "
            "for a class mask, use --labels"
        )


def _stack(session: Session, grid: GridSettings) -> Stack:
    data, layout = session.loaded.data, session.layout
    if session.work.grids is not None:
        return Stack(session.work.grids)
    if session.work.recipe.seed_per_file:
        grid = for_file(grid, session.job.mirror)
    double = native(data.dtype) == np.float64
    return make_stack(pooled_size(data.shape, layout), grid, pooled_letters(layout), double)


def _stream(
    session: Session,
    layers: tuple[Grid, ...],
    settings: PoolSettings,
    masks: bool,
    shape: tuple[int, ...],
    as_npy: bool,
) -> Pooled:
    """Pool into .npy files strip by strip, and map those for whatever else needs the result."""
    data, work = session.loaded.data, session.work
    dtype, fortran = native(data.dtype), np.isfortran(data)
    result = work.result(session.job, "npy") if as_npy else None
    writers = [session.array_writer(result, shape, dtype, fortran)]
    if masks:
        path = session.companion(MASK) if work.recipe.write.mask else None
        writers.append(
            session.array_writer(path, shape, index_dtype(layers[0].input_size), fortran)
        )
    layout = session.layout
    check_pooling(data.shape, dtype, layers, layout, settings, masks)
    if settings.nan_policy == "raise":
        refuse_nan(data)
    plan = plan_strips(
        data.shape, memory_order(data), layers, layout, settings.rank_by is not None, STRIP_ELEMENTS
    )
    for box, source, parts, cutout in plan:
        strip = pool_block(data[source], parts, layout, settings, masks, cutout)
        for writer, part in zip(writers, strip, strict=False):
            assert part is not None
            writer[box] = part
    return Pooled(writers[0].mapped().view(dtype), writers[1].mapped() if masks else None)


def _draw(session: Session, stack: Stack, pooled: Pooled, settings: PoolSettings) -> None:
    from fracpool_cli.render.mask_map import draw_mask_map
    from fracpool_cli.render.overlay import draw_overlay
    from fracpool_cli.render.views import PoolView

    write = session.work.recipe.write
    view = PoolView(
        session.source(),
        stack.layers,
        *pooled,
        reduce=settings.reduce,
        facts=stack.facts,
        whole_pixels=settings.rank_by is not None,
        zoom=write.zoom,
    )
    if write.mask and pooled.mask is not None:
        session.save_picture(MASK_MAP, draw_mask_map(view))
    if write.overlay:
        session.save_picture(OVERLAY, draw_overlay(view))
