"""Which way up a picture is meant to be, as EXIF numbers it: 1 is as stored."""

import re

_ORIENTATION_TAG = 274
_IN_XMP = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])\s*["'<]""")


def exif_orientation(exif: bytes | None, xmp: bytes | str | None = None) -> int:
    """XMP counts where EXIF is silent. Viewers pass over damaged EXIF data, so that is no error."""
    found = exif_tags(exif).get(_ORIENTATION_TAG)
    return found if isinstance(found, int) else xmp_orientation(xmp)


def xmp_orientation(xmp: bytes | str | None) -> int:
    found = _IN_XMP.search(xmp.encode() if isinstance(xmp, str) else xmp or b"")
    return int(found[1]) if found else 1


def exif_tags(exif: bytes | None) -> dict[int, object]:
    """The numbers that say how to show the picture: its orientation and resolution."""
    if not exif:
        return {}
    from PIL.Image import Exif

    tags = Exif()
    try:
        tags.load(exif)
        return {tag: tags[tag] for tag in (_ORIENTATION_TAG, 282, 283, 296) if tag in tags}
    except Exception:
        return {}
