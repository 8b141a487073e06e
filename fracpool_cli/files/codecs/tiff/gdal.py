"""GDAL's two tags: the nodata value, and items of metadata for the raster or for one band."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from html import escape, unescape
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from fracpool_cli.files.codecs.tiff.stacks import Tag, text_tag, xml_text

METADATA, NODATA = 42112, 42113
ROLES = {
    "description": "band names",
    "scale": "scales",
    "offset": "offsets",
    "unittype": "value units",
}
"""Each with its name for users."""
VALUE_ROLES = ("scale", "offset", "unittype")


class Item(NamedTuple):
    name: str
    text: str
    """GDAL escapes it once more than XML asks, and it stays so here."""
    band: int | None = None
    role: str = ""
    domain: str = ""

    @classmethod
    def for_band(cls, role: str, band: int, value: str) -> Item:
        return cls(role.upper(), escape(xml_text(value), quote=False), band, role)

    @property
    def value(self) -> str:
        return unescape(self.text)

    @property
    def is_stale(self) -> bool:
        """True if it describes the input's values or storage, and no result's."""
        storage = self.domain == "IMAGE_STRUCTURE" or self.name.startswith("INTERNAL_MASK_FLAGS")
        return storage or self.name.upper().startswith("STATISTICS_")


def items_in(text: str) -> list[Item]:
    found = (
        Item(
            each.get("name", ""),
            each.text or "",
            int(each.attrib["sample"]) if "sample" in each.attrib else None,
            each.get("role", "").lower(),
            each.get("domain", ""),
        )
        for each in fromstring(text).iterfind("Item")
    )
    return [item for item in found if not item.is_stale]


def by_band(items: Sequence[Item], role: str, bands: int) -> list[str]:
    """Each band's value in this role. Empty if none has one."""
    values = {item.band: item.value for item in items if item.role == role}
    return [values.get(band, "") for band in range(bands)] if values else []


def nodata_pixel(items: Sequence[Item], bands: int) -> tuple[float, ...]:
    """A value for each band, which mark a missing pixel only all together."""
    words = next((item.value.split() for item in items if item.name == "NODATA_VALUES"), [])
    values = tuple(value for word in words if (value := number(word)) is not None)
    return values if len(values) == bands else ()


def number(text: str) -> float | None:
    """Whole numbers stay exact, as those of 64 bits must."""
    text = text.strip().replace(",", ".")
    for kind in (int, float) if len(text) <= 20 else (float,):
        with suppress(ValueError):
            return kind(text)
    if "#" in text:  # As old Windows programs print them: -1.#INF and 1.#QNAN.
        return math.nan if "INF" not in text else -math.inf if text[0] == "-" else math.inf
    return None


def tags(items: Sequence[Item], nodata: float | None) -> list[Tag]:
    root = Element("GDALMetadata")
    for name, text, band, role, domain in items:
        said = {"sample": "" if band is None else str(band), "role": role, "domain": domain}
        SubElement(root, "Item", {"name": name} | {k: v for k, v in said.items() if v}).text = text
    found = [text_tag(METADATA, tostring(root, "unicode"))] * bool(items)
    return found + [text_tag(NODATA, str(nodata))] * (nodata is not None)
