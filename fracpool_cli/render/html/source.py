"""What every page knows of its input: axes, values, colours and place in the world."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.render.figures.lattice import span_text
from fracpool_cli.render.html.cuts import Excerpt, whole_cut
from fracpool_cli.render.html.document import Data
from fracpool_cli.render.html.packing import packed
from fracpool_cli.render.html.world import world_data
from fracpool_cli.render.planes import Choice, Patch, Planes, slices, zoomed
from fracpool_cli.render.previews import preview
from fracpool_cli.render.raster import data_uri
from fracpool_cli.render.style import printable
from fracpool_cli.render.tones import SPECIAL, Tones
from fracpool_cli.settings.pictures import PictureSettings

Fit = Callable[[Patch, bool], Tones]
"""Tones for `[H, W, C]`, given whether it is a picture."""

_OVERVIEW = 480


def usual_tones(planes: Planes, look: PictureSettings) -> Fit:
    return lambda plane, picture: Tones.fitted(
        plane, picture, planes.source.palette, look.value_range
    )


def axes_data(choice: Choice, cut: Excerpt, look: PictureSettings) -> Data:
    planes = choice.planes
    region = zoomed(look.zoom, planes.size[-2:]) if look.zoom else None
    return {
        "flat": planes.flat,
        "size": planes.size,
        "storedSize": planes.stored_size,
        "strides": planes.strides(planes.stored_size),
        "box": spans(cut.box),
        "sampleNouns": planes.sample_nouns,
        "sampleLabels": [[*map(printable, axis.labels)] for axis in planes.frames],
        "placeNouns": planes.place_nouns,
        "opensOn": [*choice.sample_index, choice.channel],
        "zoom": region and spans(region),
    }


def source_data(
    choice: Choice, cut: Excerpt, look: PictureSettings, fit: Fit, in_colour: bool = True
) -> Data:
    planes, source = choice.planes, choice.planes.source
    held = planes.input[slices(cut.box)]
    by_channel = held.cut(lambda array: np.moveaxis(array, len(cut.samples), -1))
    tall = _tall(by_channel)
    colours = planes.colours if in_colour and _holds_colours(planes, cut) else 1
    channels = [
        {
            "name": printable(planes.channel_name(number)),
            "tones": tones_data(fit(tall[..., at : at + 1], planes.is_picture(number))),
        }
        for at, number in enumerate(cut.channels)
    ]
    return axes_data(choice, cut, look) | {
        "dtype": dtype_name(source.data.dtype),
        "raster": raster_data(held, planes, cut),
        "channels": channels,
        "colours": colours,
        "colourTones": tones_data(fit(tall[..., :colours], True)) if colours > 1 else None,
        "stains": _stains(by_channel, planes, fit),
        "classes": source.classes,
        "special": SPECIAL,
        "world": source.world and world_data(source.world, planes, cut.places),
        "overview": _overview(choice, cut, fit),
    }


def _stains(by_channel: Patch, planes: Planes, fit: Fit) -> Data | None:
    """Tones for each of a stack's channels, where those are frames: one may be far dimmer."""
    names = [axis.name for axis in planes.frames]
    if "C" not in names or planes.channel_count > 1:
        return None
    axis = names.index("C")
    parts = (by_channel[*[np.s_[:]] * axis, at] for at in range(by_channel.shape[axis]))
    tones = [tones_data(fit(_tall(part), planes.is_picture(0))) for part in parts]
    return {"axis": axis, "tones": tones}


def _tall(by_channel: Patch) -> Patch:
    """All planes as one, `[H, W, C]`."""
    return by_channel.cut(lambda array: array.reshape(-1, *array.shape[-2:]))


def raster_data(patch: Patch, planes: Planes, cut: Excerpt) -> Data:
    absent = patch.absent()
    return {
        "values": packed(patch.values, cut.origin, True, colour_axis(planes, cut)),
        "absent": packed(absent, cut.origin) if patch.missing and absent.any() else None,
    }


def colour_axis(planes: Planes, cut: Excerpt) -> int | None:
    return len(cut.samples) if planes.colours > 2 and _holds_colours(planes, cut) else None


def _holds_colours(planes: Planes, cut: Excerpt) -> bool:
    return cut.channels.start == 0 and len(cut.channels) >= planes.colours


def tones_data(tones: Tones) -> Data:
    colours = tones.ramp if tones.palette is None else tones.palette
    return {
        "low": tones.low,
        "high": tones.high,
        "stretched": tones.stretched,
        "squareRoot": tones.square_root,
        "opaque": tones.opaque,
        "indexed": tones.palette is not None,
        "colours": None if colours is None else packed(colours),
    }


def spans(box: tuple[range, ...]) -> list[tuple[int, int]]:
    return [(span.start, span.stop) for span in box]


def cut_notes(
    choice: Choice, cut: Excerpt, whole: Excerpt | None = None, advise: bool = True
) -> list[str]:
    """What the page leaves out, if anything."""
    planes, whole = choice.planes, whole or whole_cut(choice)
    nouns = [*planes.sample_nouns, "channel", *planes.place_nouns]
    parts = [
        f"{span_text(noun, held)} of {len(span)}"
        for noun, held, span in zip(nouns, cut.box, whole.box, strict=True)
        if held != span
    ]
    if not parts:
        return []
    is_region = cut.places[-2:] != whole.places[-2:]
    advice = " Choose another region with --zoom Y,X,H,W." * (advise and is_region)
    return [f"The input is too large for one page. This one holds {', '.join(parts)}.{advice}"]


def _overview(choice: Choice, cut: Excerpt, fit: Fit) -> str | None:
    if tuple(map(len, cut.places[-2:])) == choice.planes.size[-2:]:
        return None
    depth = [span[len(span) // 2] for span in cut.places[:-2]]
    plane = choice.volume(choice.planes.input)[*depth, ...]
    return data_uri(preview(plane, _OVERVIEW, fit(plane, choice.is_picture)), "jpeg")
