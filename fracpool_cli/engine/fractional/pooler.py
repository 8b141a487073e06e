"""Fractional pooling with all its rules: a `Pooler` takes a strip through its layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, check_dtype, is_float
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.arrays.layouts import check_shape, pooled_size, size_text
from fracpool_cli.engine.arrays.missing import Missing, fill_value
from fracpool_cli.engine.arrays.pixels import check_rank_by
from fracpool_cli.engine.fractional import frameworks
from fracpool_cli.engine.fractional.alpha import (
    visible_winners,
    weighted_means,
    with_transparent_as_zero,
)
from fracpool_cli.engine.fractional.by_plane import pool_planes
from fracpool_cli.engine.fractional.classes import classes_of_ranks
from fracpool_cli.engine.fractional.ranks import (
    ranks_name_classes,
    ranks_of,
    winners_at,
)
from fracpool_cli.engine.fractional.reductions import (
    is_small,
    pool_in_turn,
    pool_small,
    reduce_region,
    result_dtype,
    result_nodata,
)
from fracpool_cli.engine.fractional.regions import ImageStatistics, Pooled, Region, Strip, layers_in
from fracpool_cli.engine.grid import Grid, Layer, axes_of, has_weights
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.operators import PoolSettings

_PLAIN_MAX = PoolSettings()


class Pooler(NamedTuple):
    """Everything about a pooling but its input's values."""

    layers: Layers
    layout: str
    settings: PoolSettings
    masks: bool
    statistics: ImageStatistics = ImageStatistics()
    warn: Callable[[str], object] = lambda message: None
    """Called with a warning where the framework's own result would be wrong."""

    @property
    def mask_dtype(self) -> DType:
        """The mask's dtype: int32 if that holds every index, but always int64 like PyTorch."""
        if self.layers.like == "torch":
            return np.dtype(np.int64)
        return index_dtype(self.layers.input_size)

    @property
    def needs_whole_pixels(self) -> bool:
        """True if a strip must have all channels."""
        if self.settings.rank_by is not None or self.statistics.alpha is not None:
            return True
        return len(self.statistics.negative_scale) > 1

    @property
    def _weights_by_alpha(self) -> bool:
        has_straight_alpha = self.statistics.alpha is not None and not self.statistics.premultiplied
        return has_straight_alpha and self.settings.reduction.averages

    def result_dtype(self, dtype: DType) -> DType:
        """The result's dtype for an input of `dtype`."""
        return result_dtype(self.settings.reduction, dtype, self.layers.has_weights)

    def result_nodata(self, dtype: DType, nodata: float | None) -> float | None:
        """What marks a missing result, for an input of `dtype` that `nodata` marks."""
        return result_nodata(self.settings.reduction, nodata, dtype, self.result_dtype(dtype))

    def check(self, shape: Sequence[int], dtype: DType) -> None:
        """Raise unless an input of this shape and dtype can be pooled."""
        layout, settings = self.layout, self.settings
        check_dtype(dtype)
        check_shape(shape, layout)
        if self.masks and not settings.reduction.has_winner:
            raise FracpoolError(
                f"a {settings.reduction.noun} has no winner, so it has no mask; use max or min"
            )
        size = pooled_size(shape, layout)
        for number, grid in enumerate(self.layers.grids):
            if grid.input_size != size:
                whose = f"layer {number} gives" if number else f"the input (layout {layout}) is"
                raise FracpoolError(
                    f"the grid is for size {size_text(grid.input_size)}, but {whose} "
                    f"{size_text(size)}; make a grid for that size"
                )
            size = grid.output_size
        if self.layers.by_plane and self._weights_by_alpha:
            raise FracpoolError(
                "alpha cannot weight a mean where each channel has a grid of its own; "
                "use one grid for all planes"
            )
        if settings.rank_by is None:
            return
        check_rank_by(settings.rank_by, shape[layout.index("C")] if "C" in layout else 1)
        if self.layers.by_plane and "C" in layout:
            raise FracpoolError(
                "whole pixels cannot be kept where each channel has a grid of its own; "
                "use one grid for all planes, or do not rank"
            )

    def pool_whole(self, x: Array, missing: Missing | None = None) -> Pooled:
        """Check and pool all of `x` as one strip. The result is in the memory order of `x`."""
        self.check(x.shape, x.dtype)
        return self.pool_strip(x, Strip.everything(x.ndim, self.layers.spans()), missing)

    def pool_strip(self, x: Array, strip: Strip, missing: Missing | None) -> Pooled:
        """Pool one of the strips that were planned with `layers.spans()`, after `check`."""
        region = Region(x, self.layout, strip.cutout, missing or Missing())
        alpha = self.statistics.alpha
        if alpha is not None and self.settings.reduction.has_winner:
            return visible_winners(region, alpha, partial(self._pool, strip=strip))
        if alpha is not None and self.settings.reduction.adds_up:
            region = with_transparent_as_zero(region, alpha)
        return self._pool(region, strip)

    def _pool(self, region: Region, strip: Strip) -> Pooled:
        """Pool a strip by its values or their ranks, with a framework's rules if there is one."""
        x, settings, like = region.values, self.settings, self.layers.like
        if is_small(x) and self._is_plain_extreme(region, strip):
            highest = settings.reduction.keeps_highest
            if result := pool_small(x, strip.layers[0], self.layout, highest, self.masks):
                return Pooled(*result)
        if like is not None:
            settings = replace(settings, nan_policy=frameworks.nan_policy_like(like, settings))
        copies = self._only_copies(settings, x.dtype)
        if copies and not self.masks and region.missing.where is None:
            return Pooled(x.astype(self.result_dtype(x.dtype)), None)
        layers = layers_in(strip, self.layers, self.layout)
        corner = [part.start or 0 for part in strip.source]
        ranks = ranks_of(region, corner, settings, self.statistics)
        pool = partial(pool_in_turn, steps=layers, settings=settings, pool=self._one_layer)
        if ranks is None:
            values, mask, empty = pool(region, masks=self.masks)
        elif not self.masks and ranks_name_classes(region, settings):
            # Without a mask to find, pooling is several times as fast.
            best = pool(ranks._replace(missing=Missing()), masks=False)
            fill = fill_value(region.missing.value, x.dtype)
            counts = self.statistics.class_counts or {}
            values = classes_of_ranks(best.values, self.layout, settings, fill, corner, counts)
            mask, empty = None, None if region.missing.where is None else best.values == 0
        else:
            found = pool(ranks, masks=True).mask
            assert found is not None
            values, mask, empty = winners_at(region, found, settings, self.masks)
        if copies:  # A copy keeps even what lies under a missing mark.
            values = x.astype(self.result_dtype(x.dtype))
        if like is not None and settings.reduction.keeps_highest:
            warning = frameworks.fault_warning(like, values, Missing(region.missing.value, empty))
            if warning is not None:
                self.warn(warning)
        if mask is not None:
            mask = mask.astype(self.mask_dtype, copy=False)
        return Pooled(values, mask, empty)

    def _is_plain_extreme(self, region: Region, strip: Strip) -> bool:
        """True for a max or min of whole planes on one grid, with no rule that changes it."""
        settings, layers, (nodata, where) = self.settings, self.layers, region.missing
        is_whole = len(strip.layers) == 1 and strip.layers[0] is layers.grids[0]
        if layers.like or not is_whole or nodata is not None:
            return False
        if settings.rank_by is not None or settings.priority or settings.nan_policy == "omit":
            return False
        is_reversed = any(self.statistics.negative_scale)
        return settings.reduction.compares_values and where is None and not is_reversed

    def _only_copies(self, settings: PoolSettings, dtype: DType) -> bool:
        """True if each window is one element that is kept as it is."""
        if settings.reduction.adds_up:  # Even a sum of one element has its own missing value.
            return False
        if not all(windows.copies for grid in self.layers.spans() for windows in axes_of(grid)):
            return False
        # A pixel whose rank is an omitted NaN is dropped in all its channels.
        keeps_pixels = settings.rank_by is not None and "C" in self.layout
        return not (keeps_pixels and settings.nan_policy == "omit" and is_float(dtype))

    def _one_layer(
        self, region: Region, layer: Layer, settings: PoolSettings, masks: bool
    ) -> Pooled:
        """Pool one layer. Means follow alpha or TensorFlow here, and masks PyTorch's NaN."""
        like, x, alpha = self.layers.like, region.values, self.statistics.alpha
        if settings.reduction.averages and isinstance(layer, Grid):
            if alpha is not None and self._weights_by_alpha:
                return weighted_means(region, layer, alpha, settings)
            in_order = frameworks.sums_in_order(like, settings, x.dtype, region.missing)
            if in_order and not has_weights(layer):
                return Pooled(frameworks.running_means(x, layer, self.layout), None)
        pooled = _reduce(region, layer, settings, masks)
        if like == "torch" and settings.nan_policy != "omit" and settings.rank_by is None:
            highest = partial(_reduce, layer=layer, settings=_PLAIN_MAX, masks=True)
            frameworks.point_at_last_nan(pooled, region, highest)
        return pooled


def _reduce(region: Region, layer: Layer, settings: PoolSettings, masks: bool) -> Pooled:
    """Reduce each window of a layer, whether its planes share a grid or not."""
    if isinstance(layer, Grid):
        return reduce_region(region, layer, settings, masks)
    return pool_planes(region, layer, settings, masks)
