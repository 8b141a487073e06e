"""Pool through layers: with a grid for each plane, and by a framework's rules, if it has them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers, is_float
from fracpool_cli.engine.arrays.indices import Cutout, follow, index_dtype
from fracpool_cli.engine.arrays.layouts import pooled_axes
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.arrays.nans import refuse_nan
from fracpool_cli.engine.fractional.by_plane import pool_planes
from fracpool_cli.engine.fractional.pooling import check_pooling, pool_block
from fracpool_cli.engine.fractional.running_means import has_running_means, running_means
from fracpool_cli.engine.fractional.strips import Strip
from fracpool_cli.engine.fractional.winners import Pooled
from fracpool_cli.engine.grid import Grid, axes_of
from fracpool_cli.engine.grids.layering import Layering
from fracpool_cli.engine.grids.planes import Layer, PlaneGrids, kept_axes
from fracpool_cli.settings.grids import FRAMEWORKS
from fracpool_cli.settings.operators import PoolSettings


def nan_policy_like(like: str | None, settings: PoolSettings) -> str:
    """The default policy stands for the framework's own, and two of them pass over NaN."""
    passes_over = like in ("paddle", "tensorflow") and settings.reduce != "mean"
    return "omit" if passes_over and settings.nan_policy == "propagate" else settings.nan_policy


class Pooler(NamedTuple):
    """Everything about a pooling but its input."""

    layering: Layering
    layout: str
    settings: PoolSettings
    masks: bool
    warn: Callable[[str], object] = lambda message: None
    """Hears where a framework's value is a fault, for each strip that has such a place."""

    @property
    def mask_dtype(self) -> DType:
        wide = self.layering.like == "torch"
        return np.dtype(np.int64) if wide else index_dtype(self.layering.layers[0].input_size)

    def whole(self, x: Array, missing: Missing | None = None) -> Pooled:
        return self.strip(x, self.admit(x, missing), missing)

    def admit(self, x: Array, missing: Missing | None) -> Strip:
        """Check that all of `x` can be pooled, and give the strip that is all of it."""
        grids = self.layering.of_plane()
        check_pooling(x.shape, x.dtype, grids, self.layout, self.settings, self.masks)
        if self.settings.nan_policy == "raise":
            refuse_nan(x, missing)
        return Strip.everything(x.ndim, grids)

    def strip(self, block: Array, strip: Strip, missing: Missing | None = None) -> Pooled:
        """`pool_block` for one of the strips that were planned with `layering.spans()`."""
        if self.layering.like is None and not self.layering.by_plane:
            return pool_block(
                block, strip.layers, self.layout, self.settings, self.masks, strip.cutout, missing
            )
        return self._through(block, self._parts(strip), strip.cutout, missing)

    def _parts(self, strip: Strip) -> Sequence[Layer]:
        """Each layer's windows for a strip, counted from where that layer's block begins."""
        if strip.box[0] == slice(None):
            return self.layering.layers
        planes = tuple(strip.box[axis] for axis in kept_axes(self.layout))
        made = [strip.box[axis] for axis in pooled_axes(self.layout)]
        parts: list[Layer] = list(strip.layers)
        for at, layer in reversed(list(enumerate(self.layering.layers))):
            spans = zip(axes_of(self.layering.spans()[at]), made, strict=True)
            read = [windows.span(part.start, part.stop) for windows, part in spans]
            if isinstance(layer, PlaneGrids):
                starts, ends = (
                    tuple(a[*planes, m] - r.start for a, m, r in zip(side, made, read, strict=True))
                    for side in (layer.starts, layer.ends)
                )
                parts[at] = PlaneGrids(parts[at].input_size, starts, ends)
            made = read
        return parts

    def _through(
        self, x: Array, layers: Sequence[Layer], cutout: Cutout, missing: Missing | None
    ) -> Pooled:
        missing, traced = missing or Missing(), None
        for layer in layers:
            x, mask, empty = self._layer(x, layer, cutout, missing)
            traced = mask if traced is None or mask is None else follow(traced, mask, self.layout)
            cutout, missing = Cutout.around(layer.output_size), Missing(missing.value, empty)
        self._warn_of_faults(x, missing)
        mask = None if traced is None else traced.astype(self.mask_dtype, copy=False)
        return Pooled(x, mask, missing.where)

    def _layer(self, x: Array, layer: Layer, cutout: Cutout, missing: Missing) -> Pooled:
        like = self.layering.like
        policy = nan_policy_like(like, self.settings)
        plain = missing.value is None and missing.where is None and policy != "omit"
        averages = like == "tensorflow" and self.settings.reduce == "mean" and plain
        if averages and isinstance(layer, Grid) and has_running_means(x.dtype):
            return Pooled(running_means(x, layer, self.layout), None)
        settings = replace(self.settings, nan_policy="propagate" if policy == "raise" else policy)
        pooled = self._pool(x, layer, settings, cutout, missing)
        last_nan_wins = like == "torch" and policy == "propagate" and settings.rank_by is None
        if last_nan_wins and pooled.mask is not None and _has_nan(pooled.values):
            nans = np.isnan(as_numbers(x)) & ~is_missing(x, missing)
            order = np.where(nans, np.arange(x.size).reshape(x.shape), -1)
            latest, places, _ = self._pool(order, layer, PoolSettings(), cutout, Missing())
            assert places is not None
            np.copyto(pooled.mask, places, where=latest >= 0)
        return pooled

    def _pool(
        self, x: Array, layer: Layer, settings: PoolSettings, cutout: Cutout, missing: Missing
    ) -> Pooled:
        if isinstance(layer, Grid):
            return pool_block(x, [layer], self.layout, settings, self.masks, cutout, missing)
        starts, ends = layer.starts, layer.ends
        return pool_planes(x, starts, ends, self.layout, settings, self.masks, missing, cutout)

    def _warn_of_faults(self, values: Array, missing: Missing) -> None:
        """Paddle and TensorFlow start from a finite number, which a window may never beat."""
        like = self.layering.like
        if like not in ("paddle", "tensorflow") or self.settings.reduce != "max":
            return
        if not is_float(values.dtype):
            return
        numbers = as_numbers(values)
        start = np.finfo(np.float32 if like == "paddle" else numbers.dtype).min
        if not numbers.min() > start and (~(numbers > start) & ~is_missing(values, missing)).any():
            self.warn(
                f"{FRAMEWORKS[like]} gives {start:.2g} where a window has only NaN or nothing "
                "above that, which is a fault; fracpool gives NaN or the true maximum"
            )


def _has_nan(values: Array) -> bool:
    return is_float(values.dtype) and bool(np.isnan(as_numbers(values).max()))
