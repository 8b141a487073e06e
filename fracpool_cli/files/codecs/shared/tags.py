"""What EXIF and XMP say of a picture. A result gets these few tags alone, and so no GPS."""

from __future__ import annotations

import re
from numbers import Real
from typing import Any, NamedTuple

from fracpool_cli.files.codecs.shared.sampling_note import sampling_note
from fracpool_cli.image import Credits, Header

ARTIST, COPYRIGHT = 315, 33432
_ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION, _UNIT, _SOFTWARE = 274, 282, 283, 296, 305
_READ = (_ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION, _UNIT, _SOFTWARE, ARTIST, COPYRIGHT)
_UNITS_IN_AN_INCH = {2: 1, 3: 2.54}
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])\s*["'<]""")
_DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"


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
