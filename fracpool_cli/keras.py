"""k-max, k-min and Weldon pooling as Keras 3 layers, for any backend.

>>> import numpy as np
>>> WeldonPooling(2)(np.array([[[1, 10], [3, 30], [2, 20]]], "float32")).shape[1]
8

Import this module before loading a model that has these layers.
"""

from __future__ import annotations

import numbers
from typing import Any, ClassVar

import keras
from keras import ops

from fracpool_cli.errors import FracpoolError

__all__ = ["KMaxPooling", "KMinPooling", "WeldonPooling"]


class _ExtremesPooling(keras.layers.Layer):
    """The base of the layers. A bag that its mask leaves short repeats its last value."""

    sides: ClassVar[tuple[str, ...]]
    """What the result holds, in order: "high", "low" or both."""

    def __init__(self, k: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(k, bool) or not isinstance(k, numbers.Integral) or k < 1:
            raise FracpoolError(f"k = {k!r} must be a whole number, at least 1")
        self.k: int = int(k)
        self.input_spec = keras.InputSpec(ndim=3)
        self.supports_masking = True

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        bags, _, channels = input_shape
        return bags, None if channels is None else len(self.sides) * channels * self.k

    def compute_output_spec(self, inputs: Any, mask: Any = None) -> Any:
        self._check_length(inputs, mask)
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), self.compute_dtype)

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        """Pass on no mask, since the result has no axis of instances."""

    def call(self, inputs: Any, mask: Any = None) -> Any:
        self._check_length(inputs, mask)
        series = ops.transpose(ops.cast(inputs, self.compute_dtype), (0, 2, 1))
        bags, channels, _ = ops.shape(series)
        valid = None if mask is None else ops.expand_dims(ops.cast(mask, "bool"), 1)
        sides = [self._extremes(series, side, valid) for side in self.sides]
        return ops.concatenate([ops.reshape(side, (bags, channels * self.k)) for side in sides], 1)

    def _check_length(self, inputs: Any, mask: Any) -> None:
        length = inputs.shape[1]
        if mask is None and isinstance(length, int) and length < self.k:
            raise FracpoolError(
                f"k = {self.k} is more than the {length} instances; lower k, or give the bags a "
                "mask, with which short ones are filled"
            )

    def _extremes(self, series: Any, side: str, valid: Any) -> Any:
        """One side of `[N, C, L]`, as `[N, C, k]`."""
        order = _rank_order(ops.stop_gradient(series), side, valid)
        if valid is None:
            return ops.take_along_axis(series, order[..., : self.k], axis=2)
        lengths = ops.sum(ops.cast(valid, "int32"), axis=2, keepdims=True)
        ranks = ops.maximum(ops.minimum(ops.arange(self.k), lengths - 1), 0)
        values = ops.take_along_axis(series, ops.take_along_axis(order, ranks, axis=2), axis=2)
        return ops.where(lengths > 0, values, ops.zeros_like(values))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "k": self.k}


@keras.saving.register_keras_serializable(package="fracpool")
class KMaxPooling(_ExtremesPooling):
    """`k_max_pool`: from `[N, L, C]` to `[N, C * k]`, each channel's highest values, descending."""

    sides = ("high",)


@keras.saving.register_keras_serializable(package="fracpool")
class KMinPooling(_ExtremesPooling):
    """`k_min_pool`: from `[N, L, C]` to `[N, C * k]`, each channel's lowest values, ascending."""

    sides = ("low",)


@keras.saving.register_keras_serializable(package="fracpool")
class WeldonPooling(_ExtremesPooling):
    """`weldon_pool`: from `[N, L, C]` to `[N, 2 * C * k]`, all maxima and then all minima."""

    sides = ("high", "low")

    def __init__(self, k: int, **kwargs: Any) -> None:
        super().__init__(k, **kwargs)


def _rank_order(series: Any, side: str, valid: Any) -> Any:
    """Sort the indices of each series: NaN, the numbers from `side` on, and then the padding.

    Ties go to the lower index. No number can stand for NaN or for padding, since the series may
    hold any, so a second stable sort places those.
    """
    is_nan = ops.not_equal(series, series)
    keys = ops.where(is_nan, ops.zeros_like(series), series)
    if side == "high":  # Negating would wrap unsigned integers round.
        keys = -keys if keras.backend.is_float_dtype(keys.dtype) else ops.bitwise_invert(keys)
    order = ops.argsort(keys, axis=2)
    groups = ops.where(is_nan, 0, 1)
    if valid is not None:
        groups = ops.where(valid, groups, 2)
    by_group = ops.argsort(ops.take_along_axis(groups, order, axis=2), axis=2)
    return ops.take_along_axis(order, by_group, axis=2)
