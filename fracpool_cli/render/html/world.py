"""Give a page world coordinates, as a lattice of samples between which it interpolates."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.image import PRINTED, Header, World
from fracpool_cli.render.html.document import Data
from fracpool_cli.render.html.packing import packed
from fracpool_cli.render.planes import Planes

_MOST_NODES = 10_000
_EXACT = 1e-6
"""An error below this share of an element is rounding."""


def world_data(planes: Planes, places: Sequence[range]) -> Data | None:
    """Sample the coordinates of a box: its corners if they are affine, and else a finer lattice."""
    if (world := _world_of(planes.header)) is None:
        return None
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
        "wraps": [
            unit == "deg" and bool((values >= 360).any())
            for values, unit in zip(fine, world.units, strict=True)
        ],
    }


def _world_of(header: Header) -> World | None:
    """The file's own coordinates, or else distances from the first element, if it has either."""
    own = header.metadata.world() if header.metadata else None
    if own is not None and set(own.axes) <= {axis.name for axis in header.pooled_axes}:
        return own
    spaced = [axis for axis in header.pooled_axes if axis.spacing and axis.unit != PRINTED]
    if all(axis.spacing == 1 and not axis.unit for axis in spaced):
        return None
    return World(
        "".join(axis.name for axis in spaced),
        tuple(axis.name.lower() for axis in spaced),
        tuple(axis.unit or "" for axis in spaced),
        lambda *indices: [at * axis.spacing for at, axis in zip(indices, spaced, strict=True)],
    )


def _sampled(world: World, planes: Planes, axes: list[Array]) -> Array:
    """The coordinates at a lattice's nodes, `[coordinate, *nodes]`. Angles run on past 360."""
    indices = np.meshgrid(*axes, indexing="ij")
    names = [axis.name for axis in planes.header.pooled_axes]
    by_name = dict(zip(names, planes.as_stored(indices), strict=True))
    found = world.locate(*(by_name[name].reshape(-1) for name in world.axes))
    samples = np.array(found, np.float64).reshape(-1, *indices[0].shape)
    for values, unit in zip(samples, world.units, strict=True):
        known = values[np.isfinite(values)]
        if unit == "deg" and known.size and known.min() >= 0 and np.ptp(known) > 180:
            turned = np.where(values > 180, values - 360, values)
            if np.ptp(turned[np.isfinite(turned)]) < np.ptp(known) - 90:
                values[...] = turned + 360
    return samples


def _refined(nodes: Array) -> Array:
    """Put the mean of each two neighbouring nodes between them."""
    for axis in range(1, nodes.ndim):
        twice = np.arange(2 * nodes.shape[axis] - 1)
        nodes = (nodes.take(twice // 2, axis) + nodes.take((twice + 1) // 2, axis)) / 2
    return nodes


def _steps(nodes: Array, spacings: list[float]) -> Array:
    """How much each coordinate changes from one element to the next, at most."""
    changes = [np.diff(nodes, axis=axis) / apart for axis, apart in enumerate(spacings, 1)]
    return np.asarray(np.max([_largest(change) for change in changes], axis=0))


def _largest(values: Array) -> Array:
    """The largest magnitude of each coordinate."""
    return np.asarray(np.nan_to_num(np.abs(values)).reshape(len(values), -1).max(1))
