"""k-max, k-min and Weldon pooling as Keras 3 layers, for any backend.

>>> import numpy as np
>>> WeldonPooling(2)(np.array([[[1, 10], [3, 30], [2, 20]]], "float32")).shape[1]
8

Import this module before loading a model that has these layers.
"""

from __future__ import annotations

import math
import numbers
from typing import Any, ClassVar

import keras
from keras import ops

from fracpool_cli.errors import FracpoolError

__all__ = ["KMaxPooling", "KMinPooling", "WeldonPooling"]


class _ExtremesPooling(keras.layers.Layer):
    signs: ClassVar[tuple[int, ...]]
    """For each side of the result, what makes its values sort first: -1 for the maxima."""

    def __init__(self, k: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(k, bool) or not isinstance(k, numbers.Integral) or k < 1:
            raise FracpoolError(f"k = {k!r} must be a whole number, at least 1")
        self.k: int = int(k)
        self.input_spec = keras.InputSpec(ndim=3)
        self.supports_masking = True

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        bags, length, channels = input_shape
        if isinstance(length, int) and length < self.k:
            raise FracpoolError(f"k = {self.k} is more than the {length} instances; lower k")
        return bags, None if channels is None else len(self.signs) * channels * self.k

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        """The result has no axis of instances, so nothing of it is padding."""

    def call(self, inputs: Any, mask: Any = None) -> Any:
        self.compute_output_shape(tuple(inputs.shape))
        series = ops.transpose(ops.cast(inputs, self.compute_dtype), (0, 2, 1))
        bags, channels, _ = ops.shape(series)
        present = None if mask is None else ops.expand_dims(ops.cast(mask, "bool"), 1)
        sides = [self._side(series, sign, present) for sign in self.signs]
        return ops.concatenate([ops.reshape(side, (bags, channels * self.k)) for side in sides], 1)

    def _side(self, series: Any, sign: int, present: Any) -> Any:
        """`[N, C, k]`. NaN sorts first and padding last, and ties go to the lower index."""
        keys = ops.where(ops.isnan(series), -math.inf, ops.nan_to_num(sign * series))
        if present is not None:
            keys = ops.where(present, keys, math.inf)
            series = ops.where(present, series, math.nan)
        ranks = ops.argsort(ops.stop_gradient(keys), axis=-1)[..., : self.k]
        return ops.take_along_axis(series, ranks, axis=2)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "k": self.k}


@keras.saving.register_keras_serializable(package="fracpool")
class KMaxPooling(_ExtremesPooling):
    """`k_max_pool`: from `[N, L, C]` to `[N, C * k]`, each channel's highest values, descending."""

    signs = (-1,)


@keras.saving.register_keras_serializable(package="fracpool")
class KMinPooling(_ExtremesPooling):
    """`k_min_pool`: from `[N, L, C]` to `[N, C * k]`, each channel's lowest values, ascending."""

    signs = (1,)


@keras.saving.register_keras_serializable(package="fracpool")
class WeldonPooling(_ExtremesPooling):
    """`weldon_pool`: from `[N, L, C]` to `[N, 2 * C * k]`, all maxima and then all minima."""

    signs = (-1, 1)

    def __init__(self, k: int, **kwargs: Any) -> None:
        super().__init__(k, **kwargs)
