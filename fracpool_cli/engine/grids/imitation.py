"""Layers as a framework makes them: from its seed, or from a `u` for each plane."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers
from fracpool_cli.engine.arrays.layouts import (
    axis_names,
    pooled_size,
)
from fracpool_cli.engine.grids import generators
from fracpool_cli.engine.grids.families import family
from fracpool_cli.engine.grids.planes import Layer, kept_shape, make_layer
from fracpool_cli.engine.grids.schemes import AxisCut
from fracpool_cli.engine.grids.sizes import for_each_axis, plan_cuts
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import FRAMEWORKS

_FRAMEWORK_AXES = {"paddle": (2, 3), "torch": (2, 3), "tensorflow": (2,)}


@dataclass
class Imitation:
    """Makes the layers of one input, and notes where they depart from the framework's."""

    shape: Sequence[int]
    layout: str
    real: DType
    """The dtype that the framework computes windows in."""
    settings: GridSettings
    departures: list[str] = field(default_factory=list)

    def layers(self, samples: Array | None) -> tuple[Layer, ...]:
        settings, names = self.settings, axis_names(self.layout)
        plan = plan_cuts(pooled_size(self.shape, self.layout), settings, names)
        if settings.like and len(names) not in _FRAMEWORK_AXES[settings.like]:
            self._depart(f"has no {len(names)}-D fractional pooling; its rules were carried over")
        if samples is not None:
            us = [self._arranged(self._checked(samples, len(names)))] * len(plan)
        elif settings.random_u is not None:
            us = [np.array(for_each_axis(settings.random_u, names, "values of u"))] * len(plan)
        elif settings.like == "tensorflow":
            return tuple(self._tensorflow_layer(cuts) for cuts in plan)
        else:
            us = self._drawn(len(plan), len(names))
        return tuple(self._layer(cuts, u) for cuts, u in zip(plan, us, strict=True))

    def _drawn(self, layers: int, axes: int) -> list[Array]:
        seed, skip = self.settings.seed or 0, self.settings.skip
        if self.settings.like == "paddle":
            return [np.full(axes, u) for u in generators.paddle_samples(seed, skip, layers)]
        shape = (layers, *kept_shape(self.shape, self.layout), axes)
        samples = generators.torch_samples(seed, skip, math.prod(shape), self.real)
        return [self._arranged(each) for each in samples.reshape(shape)]

    def _checked(self, samples: Array, axes: int) -> Array:
        shape = (*kept_shape(self.shape, self.layout), axes)
        if samples.shape not in (shape, (*[1] * (3 - len(shape)), *shape)):
            raise FracpoolError(
                f"random_u has shape {samples.shape}, but a u for each plane needs shape {shape}"
            )
        # Samples come from a framework, so float32 ones count at their exact value.
        us = as_numbers(samples).astype(np.float64).reshape(shape)
        for u in (us.min(), us.max()):
            replace(self.settings, random_u=(float(u),))  # Settings know what a u may be.
        return us

    def _arranged(self, us: Array) -> Array:
        """In the order of the axes. PyTorch's 2-D samples are width first."""
        return us[..., ::-1] if self.settings.like == "torch" and us.shape[-1] == 2 else us

    def _layer(self, cuts: list[AxisCut], us: Array) -> Layer:
        flat = us.reshape(-1, len(cuts)).astype(np.float64, copy=False)
        axes = [self._windows(axis, cut, flat[:, axis]) for axis, cut in enumerate(cuts)]
        starts, ends = ([a[side].reshape(*us.shape[:-1], -1) for a in axes] for side in (0, 1))
        return make_layer([cut.n for cut in cuts], starts, ends, us, self.settings.seed)

    def _windows(self, axis: int, cut: AxisCut, us: Array) -> tuple[Array, Array]:
        like, name = self.settings.like, axis_names(self.layout)[axis]
        starts, ends, unsound = family(self.settings.rule.name, like, cut, us, self.real)
        if like and cut.m == cut.n and (cut.kernel or 1) > 1:
            self._depart(f"refuses a kernel above 1 where the {name} keeps its size; it was copied")
        if unsound.any():
            self._depart(
                f"rounds a window of the {name} to be empty or out of range, which is a fault; "
                "fracpool's own windows were used there"
            )
        return starts, ends

    def _tensorflow_layer(self, cuts: list[AxisCut]) -> Layer:
        """Each call starts its own stream, so all layers draw the same numbers."""
        settings = self.settings
        if settings.skip:
            self._depart("gives each op its own draws, so there are none to skip")
        draws = generators.TensorFlowDraws(settings.seed or 0, settings.global_seed)
        if settings.rule.has_u:
            return self._layer(cuts, np.array([draws.u() for _ in cuts]))
        edges = [np.cumsum([0, *draws.steps(cut.n, cut.m)]) for cut in cuts]
        starts = [each[:-1] for each in edges]
        ends = [each[1:] for each in edges]
        if settings.overlap:
            ends = [np.minimum(each + 1, each[-1]) for each in ends]
        return make_layer([cut.n for cut in cuts], starts, ends, seed=settings.seed)

    def _depart(self, how: str) -> None:
        self.departures.append(f"{FRAMEWORKS[self.settings.like or ''].title} {how}")
