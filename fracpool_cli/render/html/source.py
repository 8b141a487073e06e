"""What every page knows of its input: axes, values, colours and place in the world."""

from __future__ import annotations

import os
from collections.abc import Callable
from urllib.parse import quote

import numpy as np

from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.render.colours import RAMPS, SPECIAL, ColourScale
from fracpool_cli.render.figures.lattice import span_text
from fracpool_cli.render.html.document import Data
from fracpool_cli.render.html.excerpts import Excerpt, whole_excerpt
from fracpool_cli.render.html.packing import packed
from fracpool_cli.render.html.world import world_data
from fracpool_cli.render.planes import Choice, Patch, Planes, slices, zoomed
from fracpool_cli.render.previews import preview
from fracpool_cli.render.raster import data_uri
from fracpool_cli.render.style import printable
from fracpool_cli.render.views import Source
from fracpool_cli.settings.pictures import PictureSettings

Fit = Callable[[Patch, bool], ColourScale]
"""The colour scale for `[H, W, C]`, given whether it is a picture."""

_OVERVIEW = 480


def usual_scale(planes: Planes, look: PictureSettings) -> Fit:
    return lambda plane, picture: ColourScale.fitted(
        plane, picture, planes.source.palette, look.value_range
    )


def heading_data(source: Source) -> Data:
    index = source.index_page and f"./{quote(os.fsencode(source.index_page))}"
    return {"title": printable(source.name), "index": index}


def axes_data(choice: Choice, excerpt: Excerpt, look: PictureSettings) -> Data:
    planes = choice.planes
    region = zoomed(look.zoom, planes.size[-2:]) if look.zoom else None
    return {
        "flat": planes.flat,
        "size": planes.size,
        "storedSize": planes.stored_size,
        "strides": planes.strides(planes.stored_size),
        "box": spans(excerpt.box),
        "sampleNouns": planes.sample_nouns,
        "sampleLabels": [[*map(printable, axis.labels)] for axis in planes.frames],
        "placeNouns": planes.place_nouns,
        "opensOn": [*choice.sample_index, choice.channel],
        "zoom": region and spans(region),
    }


def source_data(
    choice: Choice, excerpt: Excerpt, look: PictureSettings, fit: Fit, in_colour: bool = True
) -> Data:
    planes, source = choice.planes, choice.planes.source
    held = planes.input[slices(excerpt.box)]
    by_channel = held.apply(lambda array: np.moveaxis(array, len(excerpt.samples), -1))
    tall = _tall(by_channel)
    colours = planes.colours if in_colour and _holds_colours(planes, excerpt) else 1
    channels = [
        {
            "number": planes.channel_number(number),
            "label": printable(planes.channel_label(number)),
            "scale": scale_data(fit(tall[..., at : at + 1], planes.is_picture(number))),
        }
        for at, number in enumerate(excerpt.channels)
    ]
    return axes_data(choice, excerpt, look) | {
        "dtype": dtype_name(source.data.dtype),
        "raster": raster_data(held, planes, excerpt),
        "channels": channels,
        "colours": colours,
        "opensInColour": not choice.alone,
        "channelCount": planes.channel_count,
        "ramps": {name: packed(colours) for name, colours in RAMPS.items()},
        "palette": None if source.palette is None else packed(source.palette),
        "pictureScale": scale_data(fit(tall[..., :colours], True)) if colours > 1 else None,
        "frameScales": _frame_scales(by_channel, planes, fit),
        "classes": source.classes,
        "special": SPECIAL,
        "world": source.world and world_data(source.world, planes, excerpt.places),
        "overview": _overview(choice, excerpt, fit),
    }


def _frame_scales(by_channel: Patch, planes: Planes, fit: Fit) -> Data | None:
    """A scale for each of a stack's channels, where those are frames: one may be far dimmer."""
    names = [axis.name for axis in planes.frames]
    if "C" not in names or planes.channel_count > 1:
        return None
    axis = names.index("C")
    parts = (by_channel[*[slice(None)] * axis, at] for at in range(by_channel.shape[axis]))
    scales = [scale_data(fit(_tall(part), planes.is_picture(0))) for part in parts]
    return {"axis": axis, "scales": scales}


def _tall(by_channel: Patch) -> Patch:
    """All planes as one, `[H, W, C]`."""
    return by_channel.apply(lambda array: array.reshape(-1, *array.shape[-2:]))


def raster_data(patch: Patch, planes: Planes, excerpt: Excerpt) -> Data:
    missing = patch.is_missing()
    return {
        "values": packed(patch.values, excerpt.origin, True, colour_axis(planes, excerpt)),
        "missing": packed(missing, excerpt.origin) if patch.missing and missing.any() else None,
    }


def colour_axis(planes: Planes, excerpt: Excerpt) -> int | None:
    return len(excerpt.samples) if planes.colours > 2 and _holds_colours(planes, excerpt) else None


def _holds_colours(planes: Planes, excerpt: Excerpt) -> bool:
    return excerpt.channels.start == 0 and len(excerpt.channels) >= planes.colours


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
    return [(span.start, span.stop) for span in box]


def excerpt_notes(choice: Choice, excerpt: Excerpt, advise: bool = True) -> list[str]:
    """What the page leaves out, if anything."""
    planes, whole = choice.planes, whole_excerpt(choice)
    nouns = [*planes.sample_nouns, "channel", *planes.place_nouns]
    parts = [
        f"{span_text(noun, held)} of {len(span)}"
        for noun, held, span in zip(nouns, excerpt.box, whole.box, strict=True)
        if held != span
    ]
    if not parts:
        return []
    is_region = excerpt.places[-2:] != whole.places[-2:]
    advice = " Choose another region with --zoom Y,X,H,W." if advise and is_region else ""
    return [f"The input is too large for one page. This one holds {', '.join(parts)}.{advice}"]


def _overview(choice: Choice, excerpt: Excerpt, fit: Fit) -> str | None:
    if tuple(map(len, excerpt.places[-2:])) == choice.planes.size[-2:]:
        return None
    depth = [span[len(span) // 2] for span in excerpt.places[:-2]]
    plane = choice.volume(choice.planes.input)[*depth, ...]
    return data_uri(preview(plane, _OVERVIEW, fit(plane, choice.is_picture)), "jpeg")
