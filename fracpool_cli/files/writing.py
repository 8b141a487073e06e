"""Choose a format that can hold a result, say what it loses, and write the result in it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, dtype_name, is_float
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.arrays.scanning import numeric_blocks, summarize
from fracpool_cli.engine.fractional.alpha import straightened
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.formats import NAMED, WRITTEN, Format
from fracpool_cli.image import PRINTED, Header, Image
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings.files import SAME

_UINT8 = np.dtype(np.uint8)
_SLIGHT = ("dpi", "timing", "credits", "colours")
"""No value is misread without these traits, so their loss is a note rather than a warning."""
_OF_PICTURES = ("alpha", "palette alpha", "credits", "colours")
"""Nobody looks for these traits in an array."""


def choose_formats(header: Header, asked: Sequence[str], stretch: bool) -> list[str]:
    """The extensions of a result's files: those asked for, checked, or else its default."""
    shown = header._replace(dtype=_UINT8) if stretch else header
    names = list(asked) or [SAME]
    if SAME in names:
        own = _own_format(shown) if asked else None
        if own is None or (stretch and not WRITTEN[own].holds.channels):
            own = _first_to_hold(shown) if stretch and not header.colour else _default(shown)
        names = list(dict.fromkeys(own if name == SAME else name for name in names))
    # Stretching asks for a picture, so say why there can be none.
    for name in ["png"] if stretch and names == ["npy"] else names:
        row = WRITTEN[name]
        if problem := _obstacle(row, shown if row.holds.channels else header):
            raise FracpoolError(f"{name} cannot hold {problem}; {_advice(row, shown)}")
    return names


def _own_format(header: Header) -> str | None:
    """The extension for the format that an image came in, if that can be written and holds it."""
    row = NAMED.get(header.origin.format)
    if header.metadata and not (row and _keeps_metadata(row, header)):
        row = NAMED[header.metadata.format]  # Only TIFF keeps what a picture's world file says.
    if row is None or not row.written_as or _obstacle(row, header):
        return None
    return row.written_as.split()[0]


def _obstacle(row: Format, header: Header) -> str | None:
    """What of an image a format cannot hold, as a noun. None if it holds all its values."""
    holds, dtype = row.holds, dtype_name(header.dtype)
    if header.origin.companions and not _keeps_metadata(row, header):
        return f"the variables {header.origin.key}, {', '.join(header.origin.companions)} together"
    if holds.dtypes is not None and dtype not in holds.dtypes:
        return f"{dtype} values"
    if holds.channels is not None:
        sides = [axis.size for axis in header.axes if axis.name in "XY"]
        frames, channels = _frame_axes(header), _channels(header)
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


def describe_losses(header: Header, names: Sequence[str]) -> tuple[list[str], list[str]]:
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
    for name in (_own_format(header), "tiff", "png"):
        if name and not _obstacle(WRITTEN[name], header):
            still_lost = {each for kind in _lost(header, [WRITTEN[name]]) for each in kind}
            if still_lost.isdisjoint(serious + slight):
                advice = f"--format {name} keeps that"
                break
    subject = f"{' and '.join(names)} {'does' if len(names) == 1 else 'do'}"
    message = f"{subject} not keep its {', '.join(serious + slight)}; {advice}"
    return ([*warnings, message], []) if serious else (warnings, [message])


def _keeps_palette(row: Format, header: Header) -> bool:
    """True if a format can store the palette whose colours an image's values are."""
    palette = header.colour.expanded_from if header.colour else None
    if palette is None or header.axes[-1].role != "channel":
        return False
    entries, channels = palette.shape
    if channels != header.axes[-1].size or (channels == 4 and row.name == "tiff"):
        return False
    return np.min_scalar_type(entries - 1).name in row.holds.palette


def _frame_axes(header: Header) -> dict[str, int]:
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
        return _own_format(header) or "npy"
    return "npy"


def _best_picture_format(header: Header) -> str:
    """PNG, unless TIFF keeps more of a picture."""
    is_animation = bool(_frame_axes(header) and header.colour and header.colour.durations)
    picture = "apng" if is_animation else "png"
    if _obstacle(WRITTEN[picture], header):
        return "npy" if _obstacle(WRITTEN["tiff"], header) else "tiff"
    serious, _ = _lost(header, [WRITTEN[picture]])
    loses_palette = _keeps_palette(WRITTEN["tiff"], header) and not _keeps_palette(
        WRITTEN[picture], header
    )
    if serious or (loses_palette and not is_animation):
        return picture if _obstacle(WRITTEN["tiff"], header) else "tiff"
    return picture


def _first_to_hold(header: Header) -> str:
    """The first of PNG, TIFF and `.npy` that holds an image's values."""
    is_plain = not (_frame_axes(header) or _has_other_band(header))
    for name in ("png", "tiff") if is_plain else ("tiff",):
        if not _obstacle(WRITTEN[name], header):
            return name
    return "npy"


def _advice(row: Format, header: Header) -> str:
    """What to do where `row` cannot hold an image."""
    if header.origin.companions:
        return "choose one with --key"
    advice = f"{_first_to_hold(header)} can"
    is_indexed = header.colour is not None and header.colour.palette is not None
    if row.holds.channels and not is_indexed and not _obstacle(row, header._replace(dtype=_UINT8)):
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
        elif trait == "palette alpha" and own and needs_palette_file(header, own.name):
            is_kept = True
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
    if _has_palette_alpha(header):
        traits["palette alpha"] = "palette's transparency"
    if any(header.credits):
        traits["credits"] = "author or copyright"
    if _has_other_band(header):
        traits["alpha"] = "last band apart from alpha"
    return traits


def _has_palette_alpha(header: Header) -> bool:
    """True if a palette's entry is transparent, other than that of the missing value."""
    palette = header.colour.palette if header.colour else None
    if palette is None or palette.shape[1] < 4:
        return False
    return bool((np.flatnonzero(palette[:, 3] < 255) != header.nodata).any())


def needs_palette_file(header: Header, extension: str) -> bool:
    """True for a GeoTIFF whose palette has alpha, which GDAL reads only from an `.aux.xml`."""
    is_geotiff = extension == "tiff" and header.metadata and header.metadata.needs_gdal
    return bool(is_geotiff) and _has_palette_alpha(header)


def write_palette_file(file: BinaryIO, header: Header) -> None:
    """Write the `.aux.xml` that holds a GeoTIFF's palette with its alpha."""
    assert header.colour is not None and header.colour.palette is not None
    entry = '<Entry c1="{}" c2="{}" c3="{}" c4="{}"/>\n'
    table = "".join(entry.format(*colour) for colour in header.colour.palette.tolist())
    band = f'<PAMRasterBand band="1"><ColorTable>\n{table}</ColorTable></PAMRasterBand>'
    file.write(f"<PAMDataset>{band}</PAMDataset>\n".encode())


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


def write_image(file: BinaryIO, extension: str, image: Image, stretch: bool) -> None:
    """Write an image in the format of this extension. With `stretch`, a picture gets 8 bits."""
    row, colour = WRITTEN[extension], image.header.colour
    if row.holds.channels and colour and colour.premultiplied and colour.alpha is not None:
        image = image if "premultiplied" in row.holds.keeps else _straight(image, colour.alpha)
    if row.holds.channels and stretch:
        image = _stretched(image)
    elif _keeps_palette(row, image.header):
        image = _indexed(image) or image
    if row.name == "tiff" and image.header.metadata and image.header.metadata.needs_gdal:
        from fracpool_cli.files.codecs.geo.writing import write_raster

        write_raster(file, image)
    else:
        row.codec().write(file, row.name, image)


def _indexed(image: Image) -> Image | None:
    """The same picture as indices and a palette. None unless those give exactly its colours."""
    header, colour = image.header, image.header.colour
    if image.indices is None or colour is None or colour.expanded_from is None:
        return None
    palette = colour.expanded_from
    for box in image.strips():
        colours, entries = image.read(box), palette.take(image.indices(box)[..., 0], axis=0)
        differs: Array = (colours != entries).any(axis=-1)
        if palette.shape[1] == 4:
            differs &= (colours[..., 3] > 0) | (entries[..., 3] > 0)
        if differs.any():
            return None
    dtype = np.min_scalar_type(len(palette) - 1)

    def without_channels(read: Reader) -> Reader:
        return lambda box: read((*box, slice(None)))[..., 0]

    indices = without_channels(image.indices)
    colour = colour._replace(palette=palette, expanded_from=None, alpha=None)
    return Image(
        header._replace(axes=header.axes[:-1], dtype=dtype, colour=colour, nodata=None),
        lambda box: indices(box).astype(dtype, copy=False),
        invalid=image.invalid and without_channels(image.invalid),
    )


def _straight(image: Image, alpha: int) -> Image:
    """Undo the premultiplication by the channel `alpha`."""
    header = image.header
    values = straightened(image.whole(), len(header.axes) - 1, alpha)
    colour = header.colour and header.colour._replace(premultiplied=False)
    return replace(image, header=header._replace(colour=colour), read=values.__getitem__)


def _stretched(image: Image) -> Image:
    """Rescale the finite values to the range of uint8. NaN and what is missing become 0."""
    header, data, missing = image.header, image.whole(), image.missing()
    if header.nan_is_missing and is_float(header.dtype):
        missing = Missing(math.nan, is_missing(data, missing))
    summary = summarize(data, missing)
    low, high = float(summary.low or 0), float(summary.high or 0)
    result = np.empty(data.shape, np.uint8)
    for box, block in numeric_blocks(data):
        share = (block.astype(np.float64) / 2 - low / 2) / ((high / 2 - low / 2) or 1)
        result[box] = np.rint(np.nan_to_num(share).clip(0, 1) * 255)
    metadata = header.metadata and header.metadata.revalued()
    header = header._replace(
        dtype=result.dtype, nodata=None, masked=False, masked_by_channel=False, metadata=metadata
    )
    if not summary.missing:
        return Image(header, result.__getitem__)
    absent = is_missing(data, missing)
    result[absent] = 0
    return Image(header, result.__getitem__).with_validity_mask(absent)
