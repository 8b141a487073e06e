"""tifffile's own description: an array's shape and axes, as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fracpool_cli.files.codecs.tiff.metadata import (
    DESCRIPTION_TAG,
    Series,
    StackPlan,
    Tag,
    TiffMetadata,
    positive,
    text_tag,
)
from fracpool_cli.files.codecs.tiff.pages import Page
from fracpool_cli.image import PRINTED, Axis
from fracpool_cli.image.axes import Role

_SCALES = "axis_scales"
"""Our own entry, for spacings that neither ImageJ nor OME can hold."""
_UNDERSTOOD = {"shape", "axes", "name", "truncated", _SCALES}


@dataclass(frozen=True)
class Shaped(TiffMetadata):
    """The metadata of an image that tifffile described, and whose result is described so too."""

    name: str = ""

    def description_tags(self, plan: StackPlan) -> list[Tag]:
        names = [{"N": "Q", "L": "Q"}.get(axis.name, axis.name) for axis in plan.frames]
        scales = {a.name: [a.spacing, a.unit] for a in plan.axes if a.spacing and a.unit != PRINTED}
        said = {
            "shape": [axis.size for axis in plan.axes],
            "axes": "".join(names) + ("YXS" if plan.samples else "YX"),
            "name": self.name,
            _SCALES: scales,
        }
        return [text_tag(DESCRIPTION_TAG, json.dumps({k: v for k, v in said.items() if v}))]


def series_in(pages: Sequence[Page]) -> list[Series]:
    """The described images that follow each other from the first page on."""
    found, at = [], 0
    while at < len(pages) and (text := pages[at].ifd.shaped_description or "").startswith("{"):
        said, page = json.loads(text), pages[at]
        count, rest = divmod(math.prod(map(int, said["shape"])), page.ifd.size)
        if said.get("truncated") and page.ifd.is_final and count > 0 and not rest:
            own, at = page.repeated(count), at + 1
        else:
            own, at = list(pages[at : at + max(count, 0)]), at + count
        # Other programs copy the description into files of another shape.
        if rest or not own or len(own) < count or own[-1].meaning != page.meaning:
            return []
        found.append(_series(own, said))
    plain = not any(isinstance(each.metadata, Shaped) for each in found)
    return [] if plain and at < len(pages) and len(found) == 1 and not own[-1].shift else found


def _series(pages: Sequence[Page], said: dict[str, Any]) -> Series:
    name, names = str(said.get("name") or ""), str(said.get("axes") or "").upper()
    others = sorted(said.keys() - _UNDERSTOOD)
    dropped = (f"description's {', '.join(map(repr, others[:8]))}",) if others else ()
    plain, described = TiffMetadata(dropped=dropped), Shaped(name, dropped=dropped)
    series = Series(pages, name, metadata=plain, is_loose=len(pages) == 1 and not name)
    if not set(names) - set("QI"):
        return series._replace(metadata=described if name else plain)
    scales = {
        key: (positive(spacing), str(unit) if unit else None)
        for key, (spacing, unit) in dict(said.get(_SCALES, {})).items()
    }
    axes = [
        Axis(int(size), letter, "batch", *scales.get(letter, (None, None)))
        for size, letter in zip(said["shape"], names, strict=False)
        if size > 1 or letter in "YX"
    ]
    parts = _frame_axes(axes, pages[0].ifd)
    is_named = len(set(names)) == len(names) == len(said["shape"]) and names.isalpha()
    if parts is None and is_named and {"Y", "X"} <= set(names):
        return series._replace(array_axes=_with_roles(axes), metadata=described, is_loose=False)
    if parts is None or len(names) != len(said["shape"]):
        warning = f"it names its axes {names!r}, but its pages are not stored as Y by X planes"
        return series._replace(warnings=(f"{warning}, so the names are not used or kept",))
    if all(part.name in "QI" for part in parts):
        parts = ()
    metadata = described if parts or name or scales else plain
    return series._replace(parts=parts, scales=scales, metadata=metadata)


def _with_roles(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    samples = "S" if any(axis.name == "S" for axis in axes) else "C"
    roles: dict[str, Role] = {"Y": "pooled", "X": "pooled", samples: "channel"}
    return tuple(axis._replace(role=roles.get(axis.name, "batch")) for axis in axes)


def _frame_axes(axes: Sequence[Axis], ifd: Any) -> tuple[Axis, ...] | None:
    """The axes that are left beside a page's own. None if the pages do not hold the last ones."""
    names = "".join(axis.name for axis in axes).replace("C", "S")
    page = {"YXS": "YXS", "ZYXS": "YXS", "SYX": "SYX", "YX": "YX", "ZYX": "YX"}.get(ifd.axes)
    if page is None or not names.endswith(page):
        return None
    parts, own = tuple(axes[: -len(page)]), axes[-len(page) :]
    if tuple(axis.size for axis in own) != ifd.shape[-len(page) :]:
        return None
    return parts if all(part.name.isalpha() and part.name not in "XYS" for part in parts) else None
