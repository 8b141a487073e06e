"""All the layers for one input: from our seed, from a framework's, or from a `u` for each plane."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import DType, native
from fracpool_cli.engine.arrays.layouts import check_shape, plane_layout, pooled_size, size_text
from fracpool_cli.engine.grid import Grid, has_weights
from fracpool_cli.engine.grids.planes import Layer, kept_shape, span_of
from fracpool_cli.engine.grids.sizes import make_grids
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings


@dataclass(frozen=True)
class Layers:
    """The grids that an input is pooled on, one after the other, and how they were made."""

    grids: tuple[Layer, ...]
    like: str | None = None
    """The framework whose rules for NaN, means and masks apply."""
    settings: GridSettings | None = None
    """What made the grids. None if they were given, or loaded from a file."""
    warnings: tuple[str, ...] = ()
    """Such as where the grids depart from the framework's."""
    _spans: list[Grid] = field(default_factory=list, init=False, repr=False, compare=False)

    @property
    def by_plane(self) -> bool:
        return not all(isinstance(layer, Grid) for layer in self.grids)

    @property
    def has_weights(self) -> bool:
        return any(isinstance(layer, Grid) and has_weights(layer) for layer in self.grids)

    @property
    def input_size(self) -> tuple[int, ...]:
        return self.grids[0].input_size

    @property
    def output_size(self) -> tuple[int, ...]:
        return self.grids[-1].output_size

    @property
    def facts(self) -> tuple[str, ...]:
        """How the grids were made, as phrases for a caption or a summary."""
        first, count = self.of_plane()[0], len(self.grids)
        phrases = _settings_phrases(self.settings) if self.settings else []
        if self.like:
            phrases.append(f"like {self.like}")
        if count > 1:
            phrases.append(f"{count} layers")
        if first.seed is not None:
            phrases.append(f"seed {first.seed}")
        if self.by_plane:
            phrases.append("a grid for each plane")
        elif first.random_u and (count == 1 or first.seed is None):
            us = first.random_u if len(set(first.random_u)) > 1 else first.random_u[:1]
            is_float32 = self.like and first.seed is not None
            phrases.append("u " + ", ".join(f"{u:.8g}" if is_float32 else str(u) for u in us))
        return tuple(phrases)

    def spans(self) -> tuple[Grid, ...]:
        """Grids to plan strips by. Where all planes share their grids, they are the layers."""
        if not self._spans:
            self._spans[:] = [span_of(layer) for layer in self.grids]
        return tuple(self._spans)

    def of_plane(self, index: tuple[int, ...] | None = None) -> tuple[Grid, ...]:
        """One plane's grids, by default the first's. `index` has the N axes, then C."""
        return tuple(
            layer if isinstance(layer, Grid) else layer[index or (0,) * len(layer.planes)]
            for layer in self.grids
        )

    def check_planes(self, shape: Sequence[int], layout: str) -> None:
        """Raise unless an input of this shape has as many planes as the grids are for."""
        check_shape(shape, layout)
        planes = kept_shape(shape, layout)
        for layer in self.grids:
            if not isinstance(layer, Grid) and layer.planes != planes:
                raise FracpoolError(
                    f"the grids are for {size_text(layer.planes)} planes, but the input (layout "
                    f"{layout}) has {size_text(planes) or 1}; make grids for this input"
                )


def given_layers(grids: tuple[Layer, ...], like: str | None) -> Layers:
    """The caller's grids as layers. Without `like`, they follow the framework that they name."""
    named = sorted({grid.like for grid in grids if grid.like})
    if like is None and len(named) > 1:
        raise FracpoolError(f"the grids were saved like {' and '.join(named)}; pick one with like")
    return Layers(grids, like or next(iter(named), None))


def make_layers(shape: Sequence[int], layout: str, dtype: DType, settings: GridSettings) -> Layers:
    """The layers for an input of this shape. If nothing fixes them, a seed is drawn.

    >>> settings = GridSettings((3,), kernel_size=(2,), like="torch", seed=0)
    >>> make_layers((1, 2, 9, 9), "NCHW", np.dtype("f4"), settings).grids[0].starts[0].tolist()
    [[[0, 4, 7], [0, 3, 7]]]
    """
    check_shape(shape, layout)
    size, dtype, settings = pooled_size(shape, layout), native(dtype), settings.seeded()
    if (settings.like is None and settings.plane_u is None) or not settings.rule.is_random:
        plain = replace(settings, like=None) if settings.like else settings
        grids = make_grids(size, plain, letters=layout, double=dtype == np.float64)
        return Layers(grids, settings.like, settings)
    from fracpool_cli.engine.grids.families import arithmetic
    from fracpool_cli.engine.grids.imitation import Imitation

    real = arithmetic(settings.rule.name, settings.like, dtype)
    maker = Imitation(shape, layout, real, settings)
    layers = maker.layers(settings.plane_u)
    return Layers(layers, settings.like, settings, tuple(dict.fromkeys(maker.departures)))


def plane_layers(size: Sequence[int], settings: GridSettings) -> Layers:
    """The layers for one plane of float32."""
    return make_layers(size, plane_layout(len(size)), np.dtype(np.float32), settings)


def _settings_phrases(settings: GridSettings) -> list[str]:
    phrases = [f"scheme {settings.rule.name}"]
    if settings.pixel_size:
        phrases.append(f"pixel size {size_text(f'{size:.15g}' for size in settings.pixel_size)}")
    if settings.kernel_size:
        phrases.append(f"kernel {size_text(settings.kernel_size)}")
    if settings.overlap:
        phrases.append("overlapping")
    if settings.global_seed is not None:
        phrases.append(f"global seed {settings.global_seed}")
    if settings.skip:
        phrases.append(f"skip {settings.skip}")
    return phrases
