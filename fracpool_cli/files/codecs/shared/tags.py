"""The few tags that a result carries: its input's credits, and our note of how it was sampled.

Nothing else is copied from EXIF or XMP, so a result has no GPS position. The note is a line of text
from which `unpool` learns where a result's elements lay in its input.
"""

from __future__ import annotations

import json
import math
import re
from numbers import Real
from typing import Any, NamedTuple

from fracpool_cli.image import Axis, Credits, Header, Sampling

ARTIST, COPYRIGHT = 315, 33432
_ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION, _UNIT, _SOFTWARE = 274, 282, 283, 296, 305
_READ = (_ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION, _UNIT, _SOFTWARE, ARTIST, COPYRIGHT)
_UNITS_IN_AN_INCH = {2: 1, 3: 2.54}
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])\s*["'<]""")
_DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"
NOTE_PREFIX = "fracpool sampling "
NOTE_ATTRIBUTE = "fracpool_sampling"
"""The sampling note's name in HDF5 and netCDF."""


class PictureTags(NamedTuple):
    """The few tags that we read."""

    orientation: int = 1
    """As EXIF numbers it: 1 is as stored."""
    dpi: tuple[float, float] | None = None
    """Down and across."""
    credits: Credits = Credits()
    software: str = ""

    def credited(self, other: Credits) -> PictureTags:
        """Take the author and the copyright from `other`, where these tags have none."""
        author = self.credits.author or other.author
        return self._replace(credits=Credits(author, self.credits.copyright or other.copyright))


def picture_tags(exif: bytes | None, xmp: bytes | str | None = None) -> PictureTags:
    """Read the tags from EXIF, or else from XMP. Damage is passed over, as viewers do."""
    tags = _exif_tags(exif) if exif else {}
    xmp = xmp.encode() if isinstance(xmp, str) else xmp or b""
    orientation = tags.get(_ORIENTATION)
    if not isinstance(orientation, int):
        found = _XMP_ORIENTATION.search(xmp)
        orientation = int(found[1]) if found else 1
    credits = Credits(_exif_text(tags, ARTIST), _exif_text(tags, COPYRIGHT))
    own = PictureTags(orientation, _dpi(tags), credits, _exif_text(tags, _SOFTWARE))
    return own.credited(_xmp_credits(xmp))


def exif_for(header: Header) -> bytes:
    """A result's EXIF data. Empty if there is nothing to say."""
    texts = {
        ARTIST: header.credits.author,
        COPYRIGHT: header.credits.copyright,
        _SOFTWARE: sampling_note(header),
    }
    if not any(texts.values()):
        return b""
    from PIL.Image import Exif

    tags = Exif()
    tags.update({tag: text.encode() for tag, text in texts.items() if text})
    return tags.tobytes()


def _exif_tags(exif: bytes) -> dict[int, Any]:
    from PIL.Image import Exif

    tags = Exif()
    try:
        tags.load(exif)
        return {tag: tags[tag] for tag in _READ if tag in tags}
    except Exception:
        return {}


def _exif_text(tags: dict[int, Any], tag: int) -> str:
    """A tag's text, without padding. Pillow reads it as Latin-1, but programs write UTF-8."""
    text = tags.get(tag)
    if not isinstance(text, str):
        return ""
    return text.encode("latin-1").decode(errors="replace").replace("\0", " ").strip()


def _dpi(tags: dict[int, Any]) -> tuple[float, float] | None:
    across, units = tags.get(_X_RESOLUTION), _UNITS_IN_AN_INCH.get(tags.get(_UNIT, 2))
    down = tags.get(_Y_RESOLUTION, across)
    if units and isinstance(across, Real) and isinstance(down, Real):
        return float(down) * units, float(across) * units
    return None


def _xmp_credits(xmp: bytes) -> Credits:
    if b":creator" not in xmp and b":rights" not in xmp:
        return Credits()
    from xml.etree.ElementTree import ParseError, fromstring

    try:
        root = fromstring(xmp.strip(b"\0 \r\n"))
    except (ParseError, ValueError, LookupError):
        return Credits()
    authors = [each.text or "" for each in root.iterfind(f".//{_DUBLIN_CORE}creator/*/*")]
    return Credits("; ".join(authors), root.findtext(f".//{_DUBLIN_CORE}rights/*/*", ""))


def sampling_note(header: Header) -> str:
    """The note of a result: each axis's size, first and step. Empty if it spans its input."""
    axes = {axis.name: [axis.size, *axis.sampling] for axis in header.pooled_axes if axis.sampling}
    return NOTE_PREFIX + json.dumps(axes) if axes else ""


def with_samplings(header: Header, note: str) -> Header:
    """Give a header the samplings that a note records.

    Other programs carry the text into files that they crop or resize, so the sizes must still fit.
    """
    if not note.startswith(NOTE_PREFIX):
        return header
    try:
        recorded = {
            name: (size, Sampling(float(first), float(step)))
            for name, (size, first, step) in json.loads(note.removeprefix(NOTE_PREFIX)).items()
        }
    except (ValueError, TypeError, AttributeError):
        return header
    sizes = {axis.name: axis.size for axis in header.own_axes}
    for name, (size, (first, step)) in recorded.items():
        if sizes.get(name, 1) != size or not (math.isfinite(first) and 0 < step < math.inf):
            return header

    def noted(axis: Axis) -> Axis:
        sampling = recorded[axis.name][1] if axis.name in recorded else None
        return axis._replace(sampling=sampling, parts=tuple(map(noted, axis.parts)))

    return header._replace(axes=tuple(map(noted, header.axes)))
