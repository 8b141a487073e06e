"""Give a page its input as data: axes, values, colours and place in the world."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from urllib.parse import quote

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, dtype_name
from fracpool_cli.image import PRINTED, Header, World
from fracpool_cli.render.colours import RAMPS, SPECIAL, ColourScale, preview
from fracpool_cli.render.html.document import Data, packed
from fracpool_cli.render.html.excerpts import Excerpt
from fracpool_cli.render.planes import Choice, Patch, Planes, slices, zoomed
from fracpool_cli.render.raster import data_uri
from fracpool_cli.render.style import printable
from fracpool_cli.render.views import InputView
from fracpool_cli.settings.outputs import PictureSettings

Fit = Callable[[Patch, bool], ColourScale]
"""Makes the colour scale for `[H, W, C]`, given whether that is a picture."""

_OVERVIEW = 480
_MOST_NODES = 10_000
_EXACT = 1e-6
"""An error below this share of an element is rounding."""


def usual_scale(view: InputView) -> Fit:
    """Return the function that fits colour scales as the still pictures do."""
    palette, ends = view.planes.palette, view.look.value_range
    return lambda plane, is_picture: ColourScale.fitted(plane, is_picture, palette, ends)


def heading_data(view: InputView) -> Data:
    """A page's title, its link to the index, and any verdict."""
    index = view.index_page and f"./{quote(os.fsencode(view.index_page))}"
    return {"title": printable(view.title), "index": index, "verdict": view.verdict}


def size_data(planes: Planes, stored: Sequence[int]) -> Data:
    """The size of an input's or a result's planes, and what a step adds to a flat index."""
    strides = [math.prod(stored[at + 1 :]) for at in range(len(stored))]
    return {
        "size": planes.displayed(stored, 1),
        "storedSize": stored,
        "strides": planes.displayed(strides, math.prod(stored)),
    }


def axes_data(choice: Choice, excerpt: Excerpt, look: PictureSettings) -> Data:
    """The input's axes and their words, the part that the page holds, and where it opens."""
    planes = choice.planes
    return size_data(planes, planes.stored_size) | {
        "flat": planes.flat,
        "box": spans(excerpt.box),
        "sampleNouns": planes.sample_nouns,
        "sampleLabels": [[*map(printable, axis.labels)] for axis in planes.frames],
        "placeNouns": planes.place_nouns,
        "opensOn": [*choice.sample_index, choice.channel],
        "zoom": look.zoom and spans(zoomed(look.zoom, planes.size[-2:])),
    }


def source_data(
    choice: Choice, excerpt: Excerpt, look: PictureSettings, fit: Fit, in_colour: bool = True
) -> Data:
    """All that a page knows of its input. Without `in_colour`, channels are shown one by one."""
    planes = choice.planes
    held = planes.input[slices(excerpt.box)]
    by_channel = held.apply(lambda array: np.moveaxis(array, len(excerpt.samples), -1))
    tall = by_channel.stacked()
    colours = planes.colour_count if in_colour and _holds_colours(planes, excerpt) else 1
    channels = [
        {
            "number": planes.channel_numbers[number],
            "label": printable(planes.channel_label(number)),
            "scale": scale_data(fit(tall[..., at : at + 1], planes.is_picture(number))),
        }
        for at, number in enumerate(excerpt.channels)
    ]
    return axes_data(choice, excerpt, look) | {
        "dtype": dtype_name(planes.header.dtype),
        "raster": raster_data(held, planes, excerpt),
        "channels": channels,
        "colours": colours,
        "opensInColour": not choice.alone,
        "channelCount": planes.channel_count,
        "ramps": {name: packed(colours) for name, colours in RAMPS.items()},
        "palette": None if planes.palette is None else packed(planes.palette),
        "pictureScale": scale_data(fit(tall[..., :colours], True)) if colours > 1 else None,
        "frameScales": _frame_scales(by_channel, planes, fit),
        "classes": planes.classes,
        "special": SPECIAL,
        "world": _world_data(planes, excerpt.places),
        "overview": _overview(choice, excerpt, fit),
    }


def _frame_scales(by_channel: Patch, planes: Planes, fit: Fit) -> Data | None:
    """A scale for each of a stack's channels, where those are frames: one may be far dimmer."""
    names = [axis.name for axis in planes.frames]
    if "C" not in names or planes.channel_count > 1:
        return None
    axis = names.index("C")
    parts = (by_channel[*[slice(None)] * axis, at] for at in range(by_channel.shape[axis]))
    scales = [scale_data(fit(part.stacked(), planes.is_picture(0))) for part in parts]
    return {"axis": axis, "scales": scales}


def raster_data(patch: Patch, planes: Planes, excerpt: Excerpt) -> Data:
    """Pack an excerpt's values, and which of them are missing."""
    missing = patch.is_missing()
    return {
        "values": packed(patch.values, excerpt.origin, True, colour_axis(planes, excerpt)),
        "missing": packed(missing, excerpt.origin) if patch.missing and missing.any() else None,
    }


def colour_axis(planes: Planes, excerpt: Excerpt) -> int | None:
    """The axis of red, green and blue, which pack better together, if the excerpt has them."""
    return (
        len(excerpt.samples)
        if planes.colour_count > 2 and _holds_colours(planes, excerpt)
        else None
    )


def _holds_colours(planes: Planes, excerpt: Excerpt) -> bool:
    """Whether an excerpt has all the channels that make the picture."""
    return excerpt.channels.start == 0 and len(excerpt.channels) >= planes.colour_count


def scale_data(scale: ColourScale) -> Data:
    return {
        "low": scale.low,
        "high": scale.high,
        "stretched": scale.stretched,
        "squareRoot": scale.square_root,
        "opaque": scale.opaque,
        "indexed": scale.palette is not None,
        "ramp": scale.ramp,
    }


def spans(box: tuple[range, ...]) -> list[tuple[int, int]]:
    """Turn ranges into pairs of start and stop, for JSON."""
    return [(span.start, span.stop) for span in box]


def _overview(choice: Choice, excerpt: Excerpt, fit: Fit) -> str | None:
    """A small picture of the whole plane, if the page holds only a region of it."""
    if tuple(map(len, excerpt.places[-2:])) == choice.planes.size[-2:]:
        return None
    depth = [span[len(span) // 2] for span in excerpt.places[:-2]]
    plane = choice.volume(choice.planes.input)[*depth, ...]
    return data_uri(preview(plane, _OVERVIEW, fit(plane, choice.is_picture)), "jpeg")


def _world_data(planes: Planes, places: Sequence[range]) -> Data | None:
    """Sample a box's world coordinates, between which the page interpolates.

    Its corners are enough if they are affine. Any others get a finer lattice.
    """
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
