"""World coordinates as a lattice of samples, between which a page interpolates."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.render.html.document import Data
from fracpool_cli.render.html.packing import packed
from fracpool_cli.render.planes import Planes
from fracpool_cli.render.views import World

_MOST_NODES = 10_000
_EXACT = 1e-6
"""An error below this share of an element is rounding."""


def world_data(world: World, planes: Planes, places: Sequence[range]) -> Data:
    """The corners alone are exact for an affine map. Any other gets a finer lattice."""
    ends = [(span.start, max(span.stop - 1, span.start + 1)) for span in places]
    for count in (2, int(_MOST_NODES ** (1 / len(ends)))):
        fine = _sampled(world, planes, [np.linspace(*pair, 2 * count - 1) for pair in ends])
        nodes = fine[:, *[np.s_[::2]] * len(ends)]
        errors = _largest(fine - _refined(nodes))
        steps = _steps(nodes, [(last - first) / (count - 1) for first, last in ends])
        exact = bool((errors <= _EXACT * steps).all() and np.isfinite(fine).all())
        if exact:
            break
    finest = np.maximum(errors, steps / 1000)
    return {
        "names": world.names,
        "units": world.units,
        "ends": ends,
        "nodes": packed(nodes),
        "exact": exact,
        "decimals": [min(12, max(0, -math.floor(math.log10(n or 1e-6)))) for n in finest.tolist()],
        "wraps": [bool(wraps) for wraps in _wrapped(world, fine)],
    }


def _sampled(world: World, planes: Planes, axes: list[Array]) -> Array:
    """`[coordinate, *nodes]`. Angles run on past a full turn, so that they interpolate."""
    indices = np.meshgrid(*axes, indexing="ij")
    found = world.at([index.reshape(-1) for index in planes.as_stored(indices)])
    samples = np.array(found, np.float64).reshape(-1, *indices[0].shape)
    for values, unit in zip(samples, world.units, strict=True):
        known = values[np.isfinite(values)]
        if unit == "deg" and known.size and known.min() >= 0 and np.ptp(known) > 180:
            turned = np.where(values > 180, values - 360, values)
            if np.ptp(turned[np.isfinite(turned)]) < np.ptp(known) - 90:
                values[...] = turned + 360
    return samples


def _wrapped(world: World, samples: Array) -> list[bool]:
    pairs = zip(samples, world.units, strict=True)
    return [unit == "deg" and bool((values >= 360).any()) for values, unit in pairs]


def _refined(nodes: Array) -> Array:
    """With the mean of each two neighbours between them."""
    for axis in range(1, nodes.ndim):
        twice = np.arange(2 * nodes.shape[axis] - 1)
        nodes = (nodes.take(twice // 2, axis) + nodes.take((twice + 1) // 2, axis)) / 2
    return nodes


def _steps(nodes: Array, spacings: list[float]) -> Array:
    """How much each coordinate changes from one element to the next, at most."""
    changes = [np.diff(nodes, axis=axis) / apart for axis, apart in enumerate(spacings, 1)]
    return np.asarray(np.max([_largest(change) for change in changes], axis=0))


def _largest(values: Array) -> Array:
    return np.asarray(np.nan_to_num(np.abs(values)).reshape(len(values), -1).max(1))
