"""The stack of grids that one input is pooled on, and where its outputs reach in that input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.engine.arrays.layouts import (
    axis_names,
    check_shape,
    plane_layout,
    pooled_size,
    size_text,
)
from fracpool_cli.engine.grid import (
    Grid,
    Layer,
    PlaneGrids,
    axes_of,
    grid_file_content,
    has_weights,
    load_grids,
)
from fracpool_cli.engine.grids.planes import enclosing_grid, kept_shape
from fracpool_cli.engine.grids.sizes import make_grids
from fracpool_cli.engine.grids.windows import Windows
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
    """A message for each way in which the grids depart from the framework's."""
    _spans: list[Grid] = field(default_factory=list, init=False, repr=False, compare=False)

    @property
    def by_plane(self) -> bool:
        """True if in some layer each plane has its own grid."""
        return PlaneGrids in map(type, self.grids)

    @property
    def has_weights(self) -> bool:
        """True if some layer is an area grid."""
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
        """For each layer, a grid whose windows hold those of all planes, to plan strips by."""
        if not self._spans:
            self._spans[:] = [g if isinstance(g, Grid) else enclosing_grid(g) for g in self.grids]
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
        ours = make_grids(size, plain, axis_names(layout), dtype == np.float64)
        return Layers(ours, settings.like, settings)
    from fracpool_cli.engine.grids.imitation import Imitation

    imitation = Imitation(shape, layout, dtype, settings)
    grids = imitation.layers()
    return Layers(grids, settings.like, settings, tuple(dict.fromkeys(imitation.departures)))


def plane_layers(size: Sequence[int], settings: GridSettings) -> Layers:
    """The layers for one plane of float32."""
    return make_layers(size, plane_layout(len(size)), np.dtype(np.float32), settings)


def _settings_phrases(settings: GridSettings) -> list[str]:
    """The scheme and the other settings that shape the windows, in words."""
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


def load_layers(path: str) -> Layers:
    """The layers in a grid file, with the framework that it names."""
    return given_layers(load_grids(path), None)


def grid_fields(layers: Layers) -> dict[str, object]:
    """How the grids were made, for records and grid files. `random_u` may have a list a layer."""
    us = [list(grid.random_u) for grid in layers.grids if isinstance(grid, Grid) and grid.random_u]
    return {
        "scheme": layers.settings and layers.settings.rule.name,
        "seed": layers.grids[0].seed,
        "random_u": (us[0] if len(us) == 1 else us) or None,
        "coverage": total_coverage(layers.of_plane()),
    }


def grid_json(layers: Layers) -> bytes:
    """The content of a grid file."""
    facts = grid_fields(layers)
    if settings := layers.settings:
        facts |= {"kernel_size": settings.kernel_size, "overlap": settings.overlap}
    return grid_file_content(layers.grids, facts, layers.like)


def receptive_fields(layers: Sequence[Grid]) -> Grid:
    """For each final output, the span of original elements that can reach it."""
    if len(layers) == 1:
        return layers[0]
    axes = []
    for axis, size in enumerate(layers[0].input_size):
        starts, ends = layers[-1].starts[axis], layers[-1].ends[axis]
        for grid in reversed(layers[:-1]):
            starts, ends = grid.starts[axis][starts], grid.ends[axis][ends - 1]
        axes.append(Windows.listed(size, starts, ends))
    return Grid(axes)


def covered_elements(layers: Sequence[Grid], axis: int) -> Array:
    """A bool for each original element of one axis: can it reach the final output?"""
    used: Array = np.ones(layers[-1].output_size[axis], bool)
    for grid in reversed(layers):
        size = grid.input_size[axis]
        opened = np.bincount(grid.starts[axis][used], minlength=size + 1)
        closed = np.bincount(grid.ends[axis][used], minlength=size + 1)
        used = np.cumsum(opened - closed)[:size] > 0
    return used


def total_coverage(layers: Sequence[Grid]) -> float:
    """The share of original elements that can reach the final output."""
    first, *later = layers
    if all(grid.coverage == 1 for grid in later):
        return first.coverage
    counts = []
    for axis, windows in enumerate(axes_of(first)):
        (starts, ends), used = windows.whole, covered_elements(later, axis)
        counts.append(Windows.listed(windows.size, starts[used], ends[used]).covered)
    return math.prod(counts) / math.prod(first.input_size)


def percent(share: float) -> str:
    """A share as a percentage, which never reads as all or nothing unless it is.

    >>> percent(0.6), percent(0.99999), percent(0.00001234)
    ('60%', '99.9%', '0.00123%')
    """
    return "100%" if share == 1 else f"{min(100 * share, 99.9):.3g}%"
