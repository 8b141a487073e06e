"""Which formats can hold a result, and what each of them loses."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fracpool_cli.engine.arrays.dtypes import dtype_name
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.formats import FORMATS, WRITTEN, Format
from fracpool_cli.image import PRINTED, Header
from fracpool_cli.settings.files import SAME

_UINT8 = np.dtype(np.uint8)
_SLIGHT = ("dpi", "timing")
"""No value is misread without these, so their loss is a note rather than a warning."""
_OWN = {row.name: row.written_as.split()[0] for row in FORMATS if row.written_as}
_OWN_DEFAULTS = {row.name for row in FORMATS if row.own_default}


def choose_formats(header: Header, asked: Sequence[str], stretch: bool) -> list[str]:
    """The extensions of a result's files: those asked for, checked, or else its default."""
    shown = header._replace(dtype=_UINT8) if stretch else header
    wants_own = SAME in asked or header.origin.format in _OWN_DEFAULTS
    own = own_format(shown) if wants_own else None
    if stretch and not (own and WRITTEN[own].holds.channels):
        own = None
    usual = own if own and WRITTEN[own].own_default else None
    usual = usual or (_first_to_hold(shown) if header.colour is not None or stretch else "npy")
    names = list(dict.fromkeys((own or usual) if name == SAME else name for name in asked))
    for name in ["png"] if stretch and (names or [usual]) == ["npy"] else names:
        row = WRITTEN[name]
        if problem := obstacle(row, shown if row.holds.channels else header):
            advice = f"{_first_to_hold(shown)} can"
            indexed = header.colour is not None and header.colour.palette is not None
            if row.holds.channels and not (indexed or obstacle(row, header._replace(dtype=_UINT8))):
                advice += ", or --stretch rescales it to 8 bits"
            raise FracpoolError(f"{name} cannot hold {problem}; {advice}")
    return names or [usual]


def own_format(header: Header) -> str | None:
    """The extension for the format that an image came in, if that can be written and holds it."""
    own = _OWN.get(header.origin.format)
    return own if own and not obstacle(WRITTEN[own], header) else None


def obstacle(row: Format, header: Header) -> str | None:
    """What of an image a format cannot hold."""
    holds, dtype = row.holds, dtype_name(header.dtype)
    if holds.dtypes is not None and dtype not in holds.dtypes:
        return f"{dtype} values"
    if holds.channels is None:
        own_check = getattr(row.codec(), "obstacle", None)
        return own_check(header) if own_check else None
    sides = [axis.size for axis in header.axes if axis.name in "XY"]
    stacks, channels = _stacks(header), _channels(header)
    if len(sides) != 2 or (len(stacks) > 1 and (stacks.keys() & "NL" or "axes" not in holds.keeps)):
        return f"layout {header.layout}"
    if stacks and not holds.frames:
        return f"{math.prod(stacks.values())} frames"
    if header.colour and header.colour.palette is not None and dtype not in holds.palette:
        return "a palette"
    if channels not in holds.channels:
        return "grey pixels" if channels == 1 else f"{channels} channels"
    if max(sides) > holds.side:
        return f"a side of {max(sides)} pixels"
    own_check = getattr(row.codec(), "obstacle", None)
    return own_check(header) if own_check else None


def losses(
    header: Header, names: Sequence[str], nodata: object = None
) -> tuple[list[str], list[str]]:
    """Warnings and notes of what an input said that none of these formats keeps."""
    rows, metadata, traits = [WRITTEN[name] for name in names], header.metadata, _traits(header)
    if nodata is not None:  # The user gave it, and so knows.
        traits.pop("nodata", None)
    if "alpha" in traits and not any(row.holds.channels for row in rows):
        del traits["alpha"]
    lost = {key: what for key, what in traits.items() if not _kept(key, rows)}
    kept = metadata is not None and any(_same_codec(row, metadata.format) for row in rows)
    dropped = list(metadata.contents) if metadata and not kept else []
    warnings = list(metadata.caveats()) if metadata and kept else []
    if metadata and metadata.dropped:
        warnings.append(
            f"the result does not keep its {', '.join(metadata.dropped)}; take that from the input"
        )
    if not (lost or dropped):
        return warnings, []
    better = [own_format(header)] if dropped else [own_format(header), "tiff", "png"]
    fits = (n for n in better if n and not obstacle(WRITTEN[n], header))
    best = next((n for n in fits if all(_kept(key, [WRITTEN[n]]) for key in lost)), None)
    advice = "no format that is written keeps all of that"
    if best:
        advice = f"--format {SAME} ({best})" if best == better[0] else f"--format {best}"
        advice += " keeps that"
    subject = f"{' and '.join(names)} {'does' if len(names) == 1 else 'do'}"
    message = f"{subject} not keep its {', '.join([*dropped, *lost.values()])}; {advice}"
    slight = not dropped and all(key in _SLIGHT for key in lost)
    return (warnings, [message]) if slight else ([*warnings, message], [])


def _traits(header: Header) -> dict[str, str]:
    """What a header says beyond its values, by the names that `Holds.keeps` uses."""
    axes, nodata = header.own_axes, header.nodata
    named = "".join(axis.name for axis in axes)
    has_planes = header.axes[0].parts or (header.origin.asked_axes and set(named) - set("NYXC"))
    found = {
        "nodata": nodata is not None and nodata == nodata and f"nodata value {nodata}",
        "validity": header.masked and "validity mask",
        "spacing": any(axis.spacing and axis.unit != PRINTED for axis in axes) and "scale",
        "dpi": header.dpi is not None and "DPI",
        "axes": bool(has_planes) and f"axes {named}",
        "labels": any(axis.labels for axis in axes) and "channel names",
        "timing": bool(header.colour and header.colour.durations) and "timing",
        "alpha": _has_other_band(header) and "last band apart from alpha",
    }
    return {key: what for key, what in found.items() if isinstance(what, str)}


def _kept(trait: str, rows: Sequence[Format]) -> bool:
    if trait == "alpha":  # Every picture format but TIFF calls the last of two or four alpha.
        return all(row.name == "tiff" or not row.holds.channels for row in rows)
    return any(trait in row.holds.keeps for row in rows)


def _same_codec(row: Format, name: str) -> bool:
    return any(other.module == row.module for other in FORMATS if other.name == name)


def _first_to_hold(header: Header) -> str:
    plain = not (_stacks(header) or _has_other_band(header))
    names = ("png", "tiff", "npy") if plain else ("tiff", "npy")
    return next(name for name in names if not obstacle(WRITTEN[name], header))


def _has_other_band(header: Header) -> bool:
    channels, colour = _channels(header), header.colour
    return colour is not None and channels in (2, 4) and colour.alpha != channels - 1


def _channels(header: Header) -> int:
    """The samples of a pixel. A file's own planes of channels are frames."""
    axes = header.axes[-1:] if header.origin.asked_axes else header.axes
    return next((axis.size for axis in axes if axis.role == "channel"), 1)


def _stacks(header: Header) -> dict[str, int]:
    samples = _channels(header) > 1
    others = (
        a for a in header.axes if a.name not in "XY" and not (samples and a.role == "channel")
    )
    return {axis.name: axis.size for axis in others if axis.size > 1}
