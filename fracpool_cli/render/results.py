"""The engine's results as a view holds them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.regions import Pooled
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.render.views import PoolView, ResultView, Source

_MOST_ELEMENTS_FOR_LAYERS = 1 << 26


def result_of(
    source: Source,
    layers: Layers,
    pooled: Pooled,
    facts: tuple[str, ...] = (),
    after_layers: Callable[[int], Pooled] | None = None,
) -> ResultView:
    missing = source.missing and Missing(source.missing.value, pooled.empty)
    return ResultView(layers, pooled.values, pooled.mask, facts, missing, after_layers)


def earlier_results(view: PoolView, result: ResultView) -> list[ResultView]:
    """The result after each layer but the last, which a run does not keep.

    There are none for a huge input, or for a comparison, which is about the last layer alone.
    """
    source, grids, pool = view.source, result.layers.grids, result.after_layers
    if pool is None or view.theirs:
        return []
    if source.data.size * len(view.results) > _MOST_ELEMENTS_FOR_LAYERS:
        return []
    return [
        result_of(source, replace(result.layers, grids=grids[:count]), pool(count))
        for count in range(1, len(grids))
    ]
