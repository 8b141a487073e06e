"""The engine's results as a view holds them."""

from __future__ import annotations

from dataclasses import replace

from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.pooler import Pooler
from fracpool_cli.engine.fractional.reductions import Whole, reduce_strip, reduce_whole
from fracpool_cli.engine.fractional.strips import plan_strips
from fracpool_cli.engine.fractional.winners import Pooled
from fracpool_cli.engine.grids.layering import Layering
from fracpool_cli.render.views import PoolView, Result, Source

_MOST_ELEMENTS_FOR_LAYERS = 1 << 26


def result_of(
    source: Source, layering: Layering, pooled: Pooled, facts: tuple[str, ...] = ()
) -> Result:
    missing = source.missing and Missing(source.missing.value, pooled.empty)
    return Result(layering, pooled.values, pooled.mask, facts, missing)


def earlier_results(view: PoolView, result: Result) -> list[Result]:
    """The result after each layer but the last, which a run does not keep.

    There are none for a huge input, or for a comparison, which is about the last layer alone.
    """
    source, layers = view.source, result.layering.layers
    if view.theirs or source.data.size * len(view.results) > _MOST_ELEMENTS_FOR_LAYERS:
        return []

    def after(count: int) -> Result:
        layering = replace(result.layering, layers=layers[:count])
        pooler = Pooler(layering, source.layout, view.settings, result.mask is not None)
        if view.whole == Whole():
            return result_of(source, layering, reduce_whole(pooler, source.data, source.missing))
        (strip,) = plan_strips(source.data.shape, None, layering.spans(), source.layout, False, 0)
        pooled = reduce_strip(pooler, source.data, strip, source.missing, view.whole)
        return result_of(source, layering, pooled)

    return [after(count) for count in range(1, len(layers))]
