"""OME-XML. A result gets its input's own document, cut down to the one image and resized."""

from __future__ import annotations

import copy
import itertools
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from fracpool_cli.files.codecs.tiff.pages import Page
from fracpool_cli.files.codecs.tiff.sidecars import companion_text
from fracpool_cli.files.codecs.tiff.stacks import (
    Scale,
    Series,
    StackPlan,
    Tag,
    positive,
    text_tag,
    xml_text,
)
from fracpool_cli.image import PRINTED, Axis, Sampling

_SCHEMA = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
_TYPES = {"float32": "float", "float64": "double"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32)
}
_SPACINGS = {name: f"PhysicalSize{name}" for name in "XYZ"} | {"T": "TimeIncrement"}
_SPELLINGS = {"um": "µm", "micron": "µm", "meter": "m", "sec": "s", "msec": "ms", "usec": "µs"}
_SPELLINGS |= {"us": "µs"}
_LENGTHS, _TIMES = ("nm", "µm", "mm", "cm", "m"), ("µs", "ms", "s", "min", "h")
# What refers to other images, or to places among the input's pixels.
_STALE = ("Image", "ROI", "Plate", "Screen", "Project", "Dataset", "Folder", "BinaryOnly")
Place = tuple[int, ...]
"""A plane's index along each of the axes Z, T and C, outermost first."""


@dataclass(frozen=True)
class Ome:
    root: Element | None = None
    image: Element | None = None
    """Both are shared, and never changed. A result from another format has neither."""
    channels: tuple[int, ...] = ()
    """Which of the image's channels the file holds."""
    same_planes: bool = False
    """True while what the document says of single planes still holds."""

    @property
    def contents(self) -> tuple[str, ...]:
        return ("OME metadata",) * (self.image is not None)

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        changed = {name for name, each in samplings.items() if each != Sampling()} - {"Y", "X"}
        channels = () if "C" in changed else self.channels
        return replace(self, channels=channels, same_planes=self.same_planes and not changed)

    def revalued(self) -> Self:
        return self

    def fits(self, plan: StackPlan) -> bool:
        names = [axis.name for axis in plan.frames]
        if self.image is not None:
            return set(names) <= set("ZTC")
        units = all(
            axis.name in _SPACINGS and _unit(axis) in (_TIMES if axis.name == "T" else _LENGTHS)
            for axis in plan.axes
            if axis.spacing and axis.unit != PRINTED
        )
        return set(names) <= set("ZTC") and plan.dtype.name in _TYPES and units

    def tags(self, plan: StackPlan) -> list[Tag]:
        root = Element("OME", xmlns=_SCHEMA)
        image = Element("Image", ID="Image:0") if self.image is None else copy.deepcopy(self.image)
        if self.root is not None:
            root.set("xmlns", self.root.get("xmlns", _SCHEMA))
            root.extend(copy.deepcopy(e) for e in self.root if _name(e) not in _STALE)
        after = [_name(each) in ("StructuredAnnotations", "Rights") for each in root]
        root.insert([*after, True].index(True), image)
        _remove(image, lambda each: _name(each) == "ROIRef")
        self._remove_stale_annotations(root)
        pixels = image.find("Pixels")
        self._describe(
            SubElement(image, "Pixels", ID="Pixels:0") if pixels is None else pixels, plan
        )
        text = tostring(root, "us-ascii").decode()
        return [text_tag(270, f'<?xml version="1.0" encoding="UTF-8"?>{text}')]

    def _remove_stale_annotations(self, root: Element) -> None:
        kinds = ("PyramidResolution", *["dimension/modulo"] * (not self.same_planes))
        stale = {e.get("ID") for e in root.iter() if e.get("Namespace", "").endswith(kinds)}
        for parent in list(root.iter()) if stale - {None} else ():
            _remove(parent, lambda each: each.get("ID", "") in stale)

    def _describe(self, pixels: Element, plan: StackPlan) -> None:
        names = "".join(axis.name for axis in reversed(plan.frames))
        order = pixels.get("DimensionOrder", "XYCZT")[2:]
        if "".join(name for name in order if name in names) != names:
            order = names + "".join(name for name in "CZT" if name not in names)
        if pixels.get("Type") != (kind := _TYPES.get(plan.dtype.name, pixels.get("Type", ""))):
            pixels.attrib.pop("SignificantBits", None)
        pixels.attrib |= {"DimensionOrder": f"XY{order}", "Type": kind, "BigEndian": "false"}
        pixels.set("Interleaved", str(plan.channels > 1).lower())
        for axis in (plan.x, plan.y, *map(plan.frame_axis, "ZCT")):
            pixels.set(f"Size{axis.name}", str(axis.size * plan.channels ** (axis.name == "C")))
            if axis.spacing and axis.unit != PRINTED and axis.name in _SPACINGS:
                pixels.set(_SPACINGS[axis.name], repr(axis.spacing))
                pixels.set(f"{_SPACINGS[axis.name]}Unit", _unit(axis))
        planes = pixels.findall("Plane") if self.same_planes else []
        data = Element("TiffData", IFD="0", PlaneCount=str(plan.pages))
        pixels[:] = [*self._channels(pixels.findall("Channel"), plan), data, *planes]

    def _channels(self, old: Sequence[Element], plan: StackPlan) -> Iterator[Element]:
        axis = plan.frame_axis("C")
        kept = [old[at] for at in self.channels if at < len(old)]
        for at in range(axis.size):
            fresh = Element("Channel", ID=f"Channel:0:{at}")
            channel = kept[at] if len(kept) == axis.size else fresh
            channel.set("SamplesPerPixel", str(plan.channels))
            if axis.labels and axis.labels[at]:
                channel.set("Name", xml_text(axis.labels[at]))
            yield channel


def _unit(axis: Axis) -> str:
    return _SPELLINGS.get(axis.unit or "", axis.unit or "")


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _remove(parent: Element, is_stale: Callable[[Element], bool]) -> None:
    parent[:] = [each for each in parent if not is_stale(each)]


def describes(ifd: Any) -> bool:
    return re.search(r"<(\w+:)?OME[\s>]", ifd.description[:4096]) is not None and not ifd.is_imagej


def _parsed(text: str | bytes) -> Element:
    """With the schema's namespace as the default one."""
    root = fromstring(text)
    prefix = root.tag.removesuffix("OME")
    for each in root.iter():
        each.tag = each.tag.removeprefix(prefix)
    root.set("xmlns", prefix.strip("{}") or _SCHEMA)
    return root


def series_in(pages: Sequence[Page], path: str | None) -> list[Series]:
    root = _parsed(pages[0].ifd.description)
    own = {root.get("UUID"), path and os.path.basename(path)} - {None}
    if (pointer := root.find("BinaryOnly")) is not None:
        name = pointer.get("MetadataFile", "")
        if (text := companion_text(path, name)) is None:
            warning = (
                f"its axes, scale and channel names are in {name!r}, which is not beside it; "
                "put it there to keep them"
            )
            alike = [page for page in pages if page.meaning == pages[0].meaning]
            return [Series(alike, description=Ome(), is_display=True, warnings=(warning,))]
        root = _parsed(text)
    files = list(root.iter("UUID"))
    if len({each.text for each in files}) == 1 and pointer is None:
        own.add(files[0].text)  # It was renamed, and names no other file.
    if any(each.text in own for each in files):
        own -= {each.get("FileName") for each in files}
    found, taken = [], 0
    for image in root.iterfind("Image"):
        if series := _series(root, image, pages, own, taken):
            found.append(series)
            if (taken := taken + len(series.pages)) > 16 * len(pages):
                raise ValueError("its images share their pages")
    if not found:
        raise ValueError("no image is in this file")
    return found


def _series(
    root: Element, image: Element, pages: Sequence[Page], own: set[str | None], taken: int
) -> Series | None:
    pixels = image.findall("Pixels")[0]
    names = pixels.attrib["DimensionOrder"][:1:-1]
    sizes = {name: int(pixels.attrib[f"Size{name}"]) for name in "ZTC"}
    runs = [each for each in pixels.iterfind("TiffData") if _is_here(each, own)]
    if pixels.find("TiffData") is None and pixels.find("MetadataOnly") is None:
        runs = [Element("TiffData", IFD=str(taken), PlaneCount=str(len(pages)))]
    if not runs:
        return None
    first = pages[int(runs[0].get("IFD", 0))]
    if sizes["C"] % first.ifd.samplesperpixel == 0:
        sizes["C"] //= first.ifd.samplesperpixel
    size = int(pixels.attrib["SizeY"]), int(pixels.attrib["SizeX"])
    if sorted(names) != sorted(sizes) or min(sizes.values()) < 1 or size != first.size:
        raise ValueError("the sizes do not fit")
    numbers = _page_numbers(runs, {name: sizes[name] for name in names}, len(pages))
    present = {n: sorted({place[at] for place in numbers}) for at, n in enumerate(names)}
    total, warnings = math.prod(sizes.values()), []
    if len(numbers) < total:
        warnings.append(
            f"only {len(numbers)} of its image's {total} planes are in this file, and only those "
            "are pooled; to pool across files, first join them, as bfconvert does"
        )
    scales = _scales(pixels)
    if math.prod(map(len, present.values())) == len(numbers):
        order, stored = _stored_order(names, present, numbers)
        parts = [_axis(n, present[n], scales, pixels) for n in order if len(present[n]) > 1]
    else:
        parts, stored = [], sorted(numbers.values())
        warnings.append("its planes do not fill its axes, so they are read as plain frames")
    drawn = any(_name(each) == "ROIRef" for each in image) or root.find("{*}ROI") is not None
    return Series(
        [pages[number] for number in stored],
        image.get("Name", ""),
        tuple(parts),
        scales,
        Ome(root, image, tuple(present["C"]), len(numbers) == total),
        is_display=True,
        dropped=("regions of interest",) * drawn + ("plate",) * (root.find("{*}Plate") is not None),
        warnings=tuple(warnings),
    )


def _is_here(run: Element, own: set[str | None]) -> bool:
    file = run.find("UUID")
    return file is None or file.text in own or file.get("FileName") in own


def _page_numbers(
    runs: Sequence[Element], sizes: Mapping[str, int], pages: int
) -> dict[Place, int]:
    total, found, steps = math.prod(sizes.values()), {}, 0
    strides = [math.prod(list(sizes.values())[at + 1 :]) for at in range(3)]
    for run in runs:
        number = int(run.get("IFD", 0))
        count = int(run.get("PlaneCount", run.get("NumPlanes", 1 if "IFD" in run.attrib else 0)))
        start = sum(int(run.get(f"First{n}", 0)) * s for n, s in zip(sizes, strides, strict=True))
        count = min(count or pages, pages - number, total - start)
        if min(number, start) < 0 or (steps := steps + max(count, 0)) > 16 * pages:
            raise ValueError("the planes do not fit")
        for at in range(count):
            place = ((start + at) // s % n for s, n in zip(strides, sizes.values(), strict=True))
            found[tuple(place)] = number + at
    if not found:
        raise ValueError("it has no planes")
    return found


def _stored_order(
    names: str, present: Mapping[str, list[int]], numbers: Mapping[Place, int]
) -> tuple[Sequence[str], list[int]]:
    """The order of axes in which the pages follow each other, or else the stated one."""

    def pages_in(order: Sequence[str]) -> list[int]:
        back = [order.index(name) for name in names]
        places = itertools.product(*(present[name] for name in order))
        return [numbers[tuple(place[at] for at in back)] for place in places]

    for order in itertools.permutations(names):
        if (stored := pages_in(order)) == sorted(stored):
            return order, stored
    return names, pages_in(names)


def _scales(pixels: Element) -> dict[str, Scale]:
    return {
        name: (spacing, pixels.get(f"{key}Unit", "s" if name == "T" else "µm"))
        for name, key in _SPACINGS.items()
        if (spacing := positive(pixels.get(key)))
    }


def _axis(name: str, present: list[int], scales: Mapping[str, Scale], pixels: Element) -> Axis:
    spacing, unit = scales.get(name, (None, None))
    steps = {after - before for before, after in itertools.pairwise(present)}
    spacing = spacing * steps.pop() if spacing and len(steps) == 1 else None
    told = [each.get("Name", "") for each in pixels.iterfind("Channel")] if name == "C" else []
    labels = tuple(told[at] for at in present) if any(told) and present[-1] < len(told) else ()
    return Axis(len(present), name, "batch", spacing, unit, labels)
