"""The files beside a picture that GDAL takes as part of it: world files, masks, RPCs and more."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

_TIFF_SUFFIXES = (".tif", ".tiff")
_OTHER_PICTURES = (".png", ".jpg", ".jpeg", ".jp2", ".gif", ".bmp", ".webp")
_OTHER_RASTERS = (".ntf", ".img", ".ecw", ".sid", ".bil", ".pgm", ".ppm")
_RPCS = (".rpb", ".rpc", "_RPC.txt")
_SIGNATURES = {".aux": rb"EHFA_HEADER_TAG", ".tab": rb'!table.*\stype\s+"?raster'}
"""How Erdas's and MapInfo's sidecars start. LaTeX and vector layers use those endings too."""


def sidecars(path: str) -> list[str]:
    """The files beside a picture that tell its place, its missing values or its bands."""
    stem, suffix = os.path.splitext(path)
    suffix = suffix.lower()
    after_name, after_stem = [".aux.xml", ".msk"], [".wld"]
    if suffix:
        after_stem += [f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w"]
    if suffix not in _OTHER_PICTURES:  # A TIFF may have any name.
        after_name.append(".aux")
        after_stem += [".aux", ".tfw", ".tab", *_RPCS]
    return _existing(path, after_name) + _existing(stem, after_stem)


def projection_file(path: str) -> str | None:
    """The `.prj` beside a picture, which often comes with a world file. GDAL passes it over."""
    return next(iter(_existing(os.path.splitext(path)[0], [".prj"])), None)


def stale_sidecars(path: str) -> list[str]:
    """The files that describe the TIFF at `path`, and must go when it is replaced.

    Those named after its stem alone stay if another picture has that stem, as they may be its own.
    """
    if not (path.lower().endswith(_TIFF_SUFFIXES) and os.path.lexists(path)):
        return []
    stem, suffix = os.path.splitext(path)
    by_name = _existing(path, [".aux.xml", ".aux", ".msk", ".ovr", ".msk.ovr", ".ovr.aux.xml"])
    by_stem = _existing(stem, [".tfw", f"{suffix}w", ".wld", ".tab", ".aux", ".imd", *_RPCS])
    others = {*_TIFF_SUFFIXES, *_OTHER_PICTURES, *_OTHER_RASTERS} - {suffix.lower()}
    return by_name if by_stem and _existing(stem, others) else by_name + by_stem


def overriding_rpcs(path: str) -> str | None:
    """A file that would stay beside a new TIFF at `path`, and whose RPCs GDAL would give to it."""
    stem, suffix = os.path.splitext(path)
    found = _existing(stem, _RPCS) if suffix.lower() in _TIFF_SUFFIXES else []
    return next((each for each in found if each not in stale_sidecars(path)), None)


def _existing(start: str, endings: Iterable[str]) -> list[str]:
    """The sidecars whose names are `start` and one of `endings`, in lower or upper case."""
    found = []
    for ending in dict.fromkeys(endings):
        for spelling in dict.fromkeys((ending, ending.lower(), ending.upper())):
            if os.access(start + spelling, os.F_OK) and _is_sidecar(start + spelling, ending):
                found.append(start + spelling)
                break
    return found


def _is_sidecar(path: str, ending: str) -> bool:
    if ending not in _SIGNATURES or not os.path.isfile(path):
        return os.path.isfile(path)
    with open(path, "rb") as file:
        return bool(re.match(_SIGNATURES[ending], file.read(4096), re.IGNORECASE | re.DOTALL))
