"""All the layers for one input: from our seed, from a framework's, or from a `u` for each plane."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.engine.arrays.layouts import (
    check_shape,
    plane_layout,
    pooled_size,
    size_text,
)
from fracpool_cli.engine.grid import Grid
from fracpool_cli.engine.grids.planes import Layer, kept_shape, span_of
from fracpool_cli.engine.grids.sizes import make_layers
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings


@dataclass(frozen=True)
class Layering:
    """Layers, the framework whose rules they pool by, and where they depart from it."""

    layers: tuple[Layer, ...]
    like: str | None = None
    departures: tuple[str, ...] = ()
    _spans: list[Grid] = field(default_factory=list, init=False, repr=False, compare=False)

    @property
    def by_plane(self) -> bool:
        return not all(isinstance(layer, Grid) for layer in self.layers)

    @property
    def output_size(self) -> tuple[int, ...]:
        return self.layers[-1].output_size

    @property
    def facts(self) -> tuple[str, ...]:
        """What it tells of how it was made, as phrases for a caption."""
        first, count = self.of_plane()[0], len(self.layers)
        us = () if self.by_plane else first.random_u or ()
        is_drawn = self.like and first.seed is not None
        shown = [f"{u:.8g}" if is_drawn else str(u) for u in (us if len(set(us)) > 1 else us[:1])]
        phrases = {
            f"like {self.like}": self.like,
            f"{count} layers": count > 1,
            f"seed {first.seed}": first.seed is not None,
            "a grid for each plane": self.by_plane,
            f"u {', '.join(shown)}": us and (count == 1 or first.seed is None),
        }
        return tuple(phrase for phrase, applies in phrases.items() if applies)

    def spans(self) -> tuple[Grid, ...]:
        """Grids to plan strips by. Where all planes share their grids, they are the layers."""
        if not self._spans:
            self._spans[:] = [span_of(layer) for layer in self.layers]
        return tuple(self._spans)

    def of_plane(self, index: tuple[int, ...] | None = None) -> tuple[Grid, ...]:
        """One plane's layers, by default the first's. `index` has the N axes, then C."""
        return tuple(
            layer if isinstance(layer, Grid) else layer[index or (0,) * len(layer.planes)]
            for layer in self.layers
        )


def make_layering(
    shape: Sequence[int],
    layout: str,
    dtype: DType,
    settings: GridSettings,
    samples: Array | None = None,
) -> Layering:
    """`samples` has a `u` for each plane and axis, as `[N, C, axes]` whatever the layout.

    >>> settings = GridSettings((3,), kernel_size=(2,), like="torch", seed=0)
    >>> make_layering((1, 2, 9, 9), "NCHW", np.dtype("f4"), settings).layers[0].starts[0].tolist()
    [[[0, 4, 7], [0, 3, 7]]]
    """
    check_shape(shape, layout)
    size, dtype = pooled_size(shape, layout), native(dtype)
    if settings.like is None and samples is None:
        return Layering(make_layers(size, settings, letters=layout, double=dtype == np.float64))
    from fracpool_cli.engine.grids.families import arithmetic
    from fracpool_cli.engine.grids.imitation import Imitation

    real = arithmetic(settings.scheme, settings.like, dtype)
    maker = Imitation(shape, layout, real, settings.seeded() if samples is None else settings)
    layers = maker.layers(samples)
    return Layering(layers, settings.like, tuple(dict.fromkeys(maker.departures)))


def plane_layering(size: Sequence[int], settings: GridSettings) -> Layering:
    """The layers for one plane of float32."""
    return make_layering(size, plane_layout(len(size)), np.dtype(np.float32), settings)


def given_layering(
    layers: Sequence[Layer], shape: Sequence[int], layout: str, like: str | None = None
) -> Layering:
    """Layers that were made earlier, for an input that has as many planes as they."""
    check_shape(shape, layout)
    planes = kept_shape(shape, layout)
    for layer in layers:
        if not isinstance(layer, Grid) and layer.planes != planes:
            raise FracpoolError(
                f"the grids are for {size_text(layer.planes)} planes, but the input (layout "
                f"{layout}) has {size_text(planes) or 1}; make grids for this input"
            )
    return Layering(tuple(layers), like)
