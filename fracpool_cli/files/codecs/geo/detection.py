"""Which files GDAL must read, and which files beside them it may see."""

from __future__ import annotations

import io
import os
from typing import BinaryIO

GDAL_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 50844)
"""The TIFF tags of a position, a CRS, GDAL's own metadata, and RPCs."""
_PICTURES = ("tiff", "png", "jpeg", "jpeg2000", "gif", "bmp", "webp", "pnm", "avif", "heic")
_GEO_BOXES = tuple(
    map(bytes.fromhex, ("b14bf8bd083d4b43a5ae8cd7d5a6ce03", "96a9f1f1dc98402da7aed68e34451809"))
)
"""The UUIDs of GeoJP2's box and of a world file's."""
_SIGNATURES = {".aux": b"ehfa_header_tag", ".tab": b"!table"}
"""Of Erdas's and MapInfo's sidecars, whose endings other programs use too."""


def is_for_gdal(file: BinaryIO, kind: str) -> bool:
    """True if the file says where it lies, or has a file beside it that may."""
    if kind not in _PICTURES:
        return False
    if sidecars(file.name, kind):
        return True
    file.seek(0)
    if kind == "tiff":
        import tifffile

        import fracpool_cli.files.codecs.tiff  # noqa: F401 (it silences tifffile's remarks)

        pages = tifffile.TiffFile(file, name="input.tif", is_scanimage=False, is_ndpi=False).pages
        return bool(pages) and any(code in pages.first.tags for code in GDAL_TAGS)
    return kind == "jpeg2000" and _has_geo_box(file)


def sidecars(path: str, kind: str) -> list[str]:
    """The paths of the files beside a picture that tell its place, its missing values or bands."""
    return list(filter(_is_for_a_raster, named_like_sidecars(path, kind)))


def named_like_sidecars(path: str, kind: str | None = None) -> list[str]:
    """The files beside `path` with such names, for a picture of this kind or else of any."""
    stem, suffix = os.path.splitext(path)
    suffix = suffix.lower()
    world_files = [f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld"] if suffix else [".wld"]
    names = [(path, ".aux.xml"), (path, ".msk"), *((stem, ending) for ending in world_files)]
    if kind in ("tiff", None):
        names += [(path, ".aux"), (stem, ".aux"), (stem, ".tfw"), (stem, ".tab")]
        names += [(stem, ".rpb"), (stem, "_rpc.txt")]
    if kind in ("jpeg", None):
        names.append((stem, ".jgw"))
    found = []
    for start, ending in dict.fromkeys(names):
        for candidate in (start + ending, start + ending.upper()):
            if os.path.isfile(candidate):
                found.append(candidate)
                break
    return found


def _is_for_a_raster(path: str) -> bool:
    if (signature := _SIGNATURES.get(os.path.splitext(path)[1].lower())) is None:
        return True
    with open(path, "rb") as file:
        return file.read(16).lower().startswith(signature)


def _has_geo_box(file: BinaryIO) -> bool:
    """Walk a JP2's boxes, each of which starts with its length and its type."""
    size, at = file.seek(0, io.SEEK_END), 0
    while at < size:
        file.seek(at)
        head = file.read(32)
        length, kind = int.from_bytes(head[:4]), head[4:8]
        if (kind == b"uuid" and head[8:24] in _GEO_BOXES) or b"lbl gml.data" in head:
            return True
        if length == 1:
            length = int.from_bytes(head[8:16])
        if length < 8:
            return False
        at += length
    return False
