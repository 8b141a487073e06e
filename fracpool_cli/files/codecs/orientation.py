"""Which way up a picture is meant to be."""

_ORIENTATION_TAG = 274


def exif_orientation(exif: bytes | None) -> int:
    """1 if there is none. Viewers pass over damaged EXIF data too, so that is no error."""
    if not exif:
        return 1
    from PIL.Image import Exif

    tags = Exif()
    try:
        tags.load(exif)
        return int(tags.get(_ORIENTATION_TAG, 1))
    except Exception:
        return 1
