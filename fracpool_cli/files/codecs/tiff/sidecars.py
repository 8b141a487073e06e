"""Files beside a TIFF that say more of its pixels. A result holds what they say in itself."""

from __future__ import annotations

import os
from contextlib import ExitStack
from html import escape
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

import tifffile

from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.files.codecs.tiff import gdal
from fracpool_cli.files.codecs.tiff.pages import Directory, Page
from fracpool_cli.files.codecs.tiff.position import LARGEST

_WORLD_FILES = (".tfw", ".tifw", ".tiffw", ".wld")
_UNREAD = (".prj", ".tab", ".rpb", "_rpc.txt", ".aux")
_ROLES = ("Description", "Scale", "Offset", "UnitType")
_UNREAD_ELEMENTS = {
    "SRS": "CRS",
    "GCPList": "control points",
    "CategoryNames": "category names",
    "ColorTable": "colour table",
    "GDALRasterAttributeTable": "attribute table",
}
_ADVICE = "gdal_translate can move that into the TIFF first"


class Sidecars(NamedTuple):
    transform: tuple[float, ...] = ()
    nodata: str | None = None
    items: tuple[gdal.Item, ...] = ()
    warnings: tuple[str, ...] = ()


def beside(path: str | None, *endings: str) -> Path | None:
    """The first file with one of these endings, after the name or in place of its suffix."""
    for stem in (path, os.path.splitext(path)[0]) if path else ():
        for ending in (*endings, *map(str.upper, endings)):
            if os.path.isfile(stem + ending):
                return Path(stem + ending)
    return None


def companion_text(path: str | None, name: str) -> str | bytes | None:
    """The OME-XML in the file of this name. Only the TIFF's own folder is looked in."""
    try:
        if path is None or not (file := Path(path).parent / Path(name).name).is_file():
            return None
        if file.suffix.lower() in (".ome", ".xml"):
            return file.read_bytes()
        return str(tifffile.tiffcomment(file))
    except OSError:
        return None


def mask_beside(path: str | None, page: Page, stack: ExitStack) -> Page | None:
    if (file := beside(path, ".msk")) is None:
        return None
    advice = "move it away to pool without it"
    try:
        mask = Directory(stack.enter_context(file.open("rb"))).pages[0]
    except (OSError, ValueError, FracpoolError) as error:
        raise FracpoolError(
            f"its validity mask {file.name} cannot be read ({describe(error)}); {advice}"
        ) from error
    if mask.ifd.shaped != (1, *page.ifd.shaped[1:4], 1):
        raise FracpoolError(f"its validity mask {file.name} is not one band of its size; {advice}")
    return mask


def sidecars_of(path: str | None, has_position: bool, has_crs: bool) -> Sidecars:
    """As in GDAL, .aux.xml overrides the TIFF, which overrides a world file."""
    found = Sidecars()
    world = None if has_position else beside(path, *_WORLD_FILES)
    for file, parse in ((world, _world_file), (beside(path, ".aux.xml"), _aux_xml)):
        try:
            found = parse(file, found) if file else found
        except (OSError, ValueError, ParseError, LookupError):
            assert file is not None
            warning = f"{file.name} beside it cannot be read, so what it says is lost"
            found = found._replace(warnings=(*found.warnings, warning))
    unread = [ending for ending in _UNREAD if not has_crs or "rp" in ending]
    if file := beside(path, *unread):
        warning = f"{file.name} beside it is not read, so what it says is lost; {_ADVICE}"
        found = found._replace(warnings=(*found.warnings, warning))
    return found


def _finite(words: list[str]) -> list[float]:
    numbers = [float(word) for word in words]
    if not all(abs(number) < LARGEST for number in numbers):
        raise ValueError(words)
    return numbers


def _world_file(file: Path, found: Sidecars) -> Sidecars:
    a, d, b, e, x, y = _finite(file.read_text().replace(",", ".").split()[:6])
    transform = (a, b, x - (a + b) / 2, d, e, y - (d + e) / 2)  # It gives a pixel's centre.
    return found._replace(transform=transform)


def _aux_xml(file: Path, found: Sidecars) -> Sidecars:
    root = fromstring(file.read_bytes())
    if text := root.findtext("GeoTransform"):
        c, a, b, f, d, e = _finite(text.split(","))
        found = found._replace(transform=(a, b, c, d, e, f))
    items, bands = _items(root, None), root.findall("PAMRasterBand")
    for element in bands:
        band = int(element.attrib["band"]) - 1
        told = {role.lower(): element.findtext(role) for role in _ROLES}
        items += [gdal.Item.for_band(role, band, text) for role, text in told.items() if text]
        items += _items(element, band)
    values = {element.findtext("NoDataValue") for element in bands} - {None}
    lost = [what for tag, what in _UNREAD_ELEMENTS.items() if root.find(f".//{tag}") is not None]
    lost += ["nodata for each band"] * (len(values) > 1)
    lost += ["RPCs"] * (root.find("Metadata[@domain='RPC']") is not None)
    found = found._replace(nodata=values.pop() if len(values) == 1 else None, items=tuple(items))
    warning = f"the {', '.join(lost)} in {file.name} cannot be kept; {_ADVICE}"
    return found._replace(warnings=found.warnings + (warning,) * bool(lost))


def _items(parent: Element, band: int | None) -> list[gdal.Item]:
    found = (
        gdal.Item(each.attrib["key"], escape(each.text or "", quote=False), band)
        for group in parent.iterfind("Metadata")
        if not group.get("domain")
        for each in group.iterfind("MDI")
    )
    return [item for item in found if not item.is_stale]
