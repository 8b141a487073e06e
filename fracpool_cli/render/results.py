"""The engine's results as a view holds them."""

from __future__ import annotations

from dataclasses import replace

from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.pooling import Pooled, pool_array
from fracpool_cli.render.views import Layers, PoolView, Result, Source

_MOST_ELEMENTS_FOR_LAYERS = 1 << 26


def result_of(
    source: Source, layers: Layers, pooled: Pooled, facts: tuple[str, ...] = ()
) -> Result:
    missing = source.missing and Missing(source.missing.value, pooled.empty)
    return Result(layers, pooled.values, pooled.mask, facts, missing)


def with_earlier(view: PoolView) -> PoolView:
    """With the result after each layer too, which a run does not keep, unless they are huge."""
    source = view.source
    if source.data.size * len(view.results) > _MOST_ELEMENTS_FOR_LAYERS:
        return view

    def after(result: Result, count: int) -> Result:
        layers, masks = result.layers[:count], result.mask is not None
        pooled = pool_array(
            source.data, layers, source.layout, view.settings, masks, source.missing
        )
        return result_of(source, layers, pooled)

    results = (
        replace(result, earlier=tuple(after(result, n) for n in range(1, len(result.layers))))
        for result in view.results
    )
    return replace(view, results=tuple(results))
