"""Choose a text's font: Pillow's own for ASCII, and one of the system's for the rest."""

from __future__ import annotations

import unicodedata
from functools import cache, lru_cache

from PIL import ImageFont

from fracpool_cli.render.style import printable

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Fonts with many scripts that Linux, macOS and Windows come with. Pillow finds them by name.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSans-Regular.ttf",
    "LiberationSans-Regular.ttf",
    "Arial Unicode.ttf",
    "segoeui.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc",
    "Hiragino Sans GB.ttc",
    "AppleSDGothicNeo.ttc",
    "msyh.ttc",
    "YuGothR.ttc",
    "malgun.ttf",
    "Nirmala.ttf",
)
_NO_LETTER = "\U0010ffff"


@lru_cache(maxsize=4096)
def typeset(text: str, size: int) -> tuple[str, Font]:
    """Find the font that has most of a text's letters, and escape those that it lacks."""
    text = unicodedata.normalize("NFC", printable(text))
    best: Font = _built_in(size)
    lacking = {letter for letter in text if not letter.isascii()}
    for name in _SYSTEM_FONTS:
        if lacking and (font := _installed(name, size)):
            absent = {letter for letter in set(text) if not _has_letter(font, letter)}
            if len(absent) < len(lacking):
                best, lacking = font, absent
    return "".join(ascii(letter)[1:-1] if letter in lacking else letter for letter in text), best


def text_width(text: str, size: int) -> int:
    shown, font = typeset(text, size)
    return round(font.getlength(shown))


@cache
def _built_in(size: int) -> Font:
    return ImageFont.load_default(size)


@cache
def _installed(name: str, size: int) -> Font | None:
    try:
        return ImageFont.truetype(name, size)
    except OSError:
        return None


def _has_letter(font: Font, letter: str) -> bool:
    """Whether a font draws a letter as anything but its placeholder for those that it lacks."""
    return letter.isspace() or bytes(font.getmask(letter)) != bytes(font.getmask(_NO_LETTER))
