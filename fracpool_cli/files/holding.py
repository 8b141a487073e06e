"""Which formats can hold a result, and what each of them loses."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.formats import NAMED, WRITTEN, Format
from fracpool_cli.image import PRINTED, Header
from fracpool_cli.settings.files import SAME

_UINT8 = np.dtype(np.uint8)
_SLIGHT = ("dpi", "timing", "credits", "colours")
"""No value is misread without these traits, so their loss is a note rather than a warning."""
_OF_PICTURES = ("alpha", "palette alpha", "credits", "colours")
"""Nobody looks for these traits in an array."""


def choose_formats(header: Header, asked: Sequence[str], stretch: bool) -> list[str]:
    """The extensions of a result's files: those asked for, checked, or else its default."""
    shown = header._replace(dtype=_UINT8) if stretch else header
    default = _first_to_hold(shown) if stretch and not header.colour else _default(shown)
    own = own_format(shown) if SAME in asked else None
    if own is None or (stretch and not WRITTEN[own].holds.channels):
        own = default
    names = list(dict.fromkeys(own if name == SAME else name for name in asked)) or [default]
    # Stretching asks for a picture, so say why there can be none.
    for name in ["png"] if stretch and names == ["npy"] else names:
        row = WRITTEN[name]
        if problem := obstacle(row, shown if row.holds.channels else header):
            raise FracpoolError(f"{name} cannot hold {problem}; {_advice(row, shown)}")
    return names


def own_format(header: Header) -> str | None:
    """The extension for the format that an image came in, if that can be written and holds it."""
    row = NAMED.get(header.origin.format)
    if header.metadata and not (row and _keeps_metadata(row, header)):
        row = NAMED[header.metadata.format]  # Only TIFF keeps what a picture's world file says.
    if row is None or not row.written_as or obstacle(row, header):
        return None
    return row.written_as.split()[0]


def obstacle(row: Format, header: Header) -> str | None:
    """What of an image a format cannot hold, as a noun. None if it holds all its values."""
    holds, dtype = row.holds, dtype_name(header.dtype)
    if header.origin.companions and not _keeps_metadata(row, header):
        return f"the variables {header.origin.key}, {', '.join(header.origin.companions)} together"
    if holds.dtypes is not None and dtype not in holds.dtypes:
        return f"{dtype} values"
    if holds.channels is not None:
        sides = [axis.size for axis in header.axes if axis.name in "XY"]
        frames, channels = frame_axes(header), _channels(header)
        can_name_frames = "axes" in holds.keeps and not frames.keys() & "NL"
        if len(sides) != 2 or (len(frames) > 1 and not can_name_frames):
            return f"layout {header.layout}"
        is_timed = header.colour is not None and bool(header.colour.durations)
        if frames and (holds.frames == "none" or (holds.frames == "timed" and not is_timed)):
            return f"{math.prod(frames.values())} frames"
        if header.colour and header.colour.palette is not None and dtype not in holds.palette:
            return "a palette"
        if channels not in holds.channels:
            return "grey pixels" if channels == 1 else f"{channels} channels"
        if max(sides) > holds.side:
            return f"a side of {max(sides)} pixels"
    own_check = row.own_default and getattr(row.codec(), "obstacle", None)
    return own_check(header) if own_check else None


def losses(header: Header, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Warnings and notes of what an input said that none of these formats keeps."""
    rows, metadata = [WRITTEN[name] for name in names], header.metadata
    warnings: list[str] = []
    if metadata and any(_keeps_metadata(row, header) for row in rows):
        warnings += metadata.caveats()
    if metadata and metadata.dropped:
        warnings.append(
            f"the result does not keep its {', '.join(metadata.dropped)}; take that from the input"
        )
    serious, slight = _lost(header, rows)
    if not (serious or slight):
        return warnings, []
    advice = "no format that is written keeps all of that"
    for name in (own_format(header), "tiff", "png"):
        if name and not obstacle(WRITTEN[name], header):
            still_lost = {each for kind in _lost(header, [WRITTEN[name]]) for each in kind}
            if still_lost.isdisjoint(serious + slight):
                advice = f"--format {name} keeps that"
                break
    subject = f"{' and '.join(names)} {'does' if len(names) == 1 else 'do'}"
    message = f"{subject} not keep its {', '.join(serious + slight)}; {advice}"
    return ([*warnings, message], []) if serious else (warnings, [message])


def keeps_palette(row: Format, header: Header) -> bool:
    """True if a format can store the palette whose colours an image's values are."""
    palette = header.colour.expanded_from if header.colour else None
    if palette is None or header.axes[-1].role != "channel":
        return False
    entries, channels = palette.shape
    if channels != header.axes[-1].size or (channels == 4 and row.name == "tiff"):
        return False
    return np.min_scalar_type(entries - 1).name in row.holds.palette


def frame_axes(header: Header) -> dict[str, int]:
    """The sizes of the axes that a picture's frames would run through, by name."""
    samples = header.samples_axis
    return {
        axis.name: axis.size
        for at, axis in enumerate(header.axes)
        if axis.name not in "XY" and at != samples and axis.size > 1
    }


def _default(header: Header) -> str:
    """The extension of the format that loses nothing, or the least."""
    if header.colour is not None:
        return _best_picture_format(header)
    row = NAMED.get(header.origin.format)
    if header.metadata or (row and row.own_default):
        return own_format(header) or "npy"
    return "npy"


def _best_picture_format(header: Header) -> str:
    """PNG, unless TIFF keeps more of a picture."""
    is_animation = bool(frame_axes(header) and header.colour and header.colour.durations)
    picture = "apng" if is_animation else "png"
    if obstacle(WRITTEN[picture], header):
        return "npy" if obstacle(WRITTEN["tiff"], header) else "tiff"
    serious, _ = _lost(header, [WRITTEN[picture]])
    loses_palette = keeps_palette(WRITTEN["tiff"], header) and not keeps_palette(
        WRITTEN[picture], header
    )
    if serious or (loses_palette and not is_animation):
        return picture if obstacle(WRITTEN["tiff"], header) else "tiff"
    return picture


def _first_to_hold(header: Header) -> str:
    """The first of PNG, TIFF and `.npy` that holds an image's values."""
    is_plain = not (frame_axes(header) or _has_other_band(header))
    for name in ("png", "tiff") if is_plain else ("tiff",):
        if not obstacle(WRITTEN[name], header):
            return name
    return "npy"


def _advice(row: Format, header: Header) -> str:
    """What to do where `row` cannot hold an image."""
    if header.origin.companions:
        return "choose one with --key"
    advice = f"{_first_to_hold(header)} can"
    is_indexed = header.colour is not None and header.colour.palette is not None
    if row.holds.channels and not is_indexed and not obstacle(row, header._replace(dtype=_UINT8)):
        advice += ", or --stretch rescales it to 8 bits"
    return advice


def _lost(header: Header, rows: Sequence[Format]) -> tuple[list[str], list[str]]:
    """What none of these formats keeps, as nouns: the serious losses, and the slight ones."""
    serious: list[str] = []
    slight: list[str] = []
    own = next((row for row in rows if _keeps_metadata(row, header)), None)
    if header.metadata and own is None:
        serious += header.metadata.contents
    pictures = [row for row in rows if row.holds.channels]
    for trait, noun in _traits(header).items():
        if trait in _OF_PICTURES and not pictures:
            continue
        if trait == "alpha":  # Every picture format but TIFF calls the last of two or four alpha.
            is_kept = all(row.name == "tiff" for row in pictures)
        elif own and trait in ("spacing", "axes"):
            is_kept = True  # They came from its metadata.
        else:
            is_kept = any(trait in row.holds.keeps for row in rows)
        if not is_kept:
            (slight if trait in _SLIGHT else serious).append(noun)
    return serious, slight


def _traits(header: Header) -> dict[str, str]:
    """What a header says beyond its values, by the names that `Holds.keeps` uses."""
    axes, nodata, colour = header.own_axes, header.nodata, header.colour
    names = "".join(axis.name for axis in axes)
    traits = {}
    if nodata is not None and not math.isnan(nodata) and not header.origin.nodata_given:
        traits["nodata"] = f"nodata value {nodata}"
    if header.masked:
        traits["validity"] = "validity mask"
    if any(axis.spacing and axis.unit != PRINTED for axis in axes):
        traits["spacing"] = "scale"
    if header.dpi:
        traits["dpi"] = "DPI"
    if header.axes[0].parts or (header.origin.asked_axes and set(names) - set("NYXC")):
        traits["axes"] = f"axes {names}"
    if any(axis.labels for axis in axes):
        traits["labels"] = "channel names"
    if colour and colour.durations:
        traits["timing"] = "timing"
    if colour and colour.description:
        traits["colours"] = "gamma or primaries"
    if colour and colour.palette is not None and colour.palette.shape[1] == 4:
        see_through = np.flatnonzero(colour.palette[:, 3] < 255)
        if (see_through != nodata).any():
            traits["palette alpha"] = "palette's transparency"
    if any(header.credits):
        traits["credits"] = "author or copyright"
    if _has_other_band(header):
        traits["alpha"] = "last band apart from alpha"
    return traits


def _keeps_metadata(row: Format, header: Header) -> bool:
    """True if an image's metadata is in this format's own terms."""
    return header.metadata is not None and row.module == NAMED[header.metadata.format].module


def _has_other_band(header: Header) -> bool:
    """True if PNG would take a picture's last channel for alpha, though it is not."""
    channels = _channels(header)
    return header.colour is not None and channels in (2, 4) and header.alpha != channels - 1


def _channels(header: Header) -> int:
    at = header.samples_axis
    return 1 if at is None else header.axes[at].size
