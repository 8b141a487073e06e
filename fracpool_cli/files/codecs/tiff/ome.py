"""OME-XML. A result gets its input's own document, cut down to the one image and resized.

tifffile's own series would fill the planes that a file lacks with zeros, and would open any other
file that the document names.
"""

from __future__ import annotations

import copy
import itertools
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import numpy as np
import tifffile

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.tiff.metadata import (
    DESCRIPTION_TAG,
    Scale,
    Series,
    StackPlan,
    Tag,
    TiffMetadata,
    positive,
    text_tag,
)
from fracpool_cli.files.codecs.tiff.pages import Page
from fracpool_cli.image import PRINTED, Axis, Sampling
from fracpool_cli.image.placement import chained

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
_PLANE_FACTS = ("PositionX", "PositionY", "PositionZ", "DeltaT", "ExposureTime")
Place = tuple[int, ...]
"""A plane's index along each of the axes Z, T and C, outermost first."""


@dataclass(frozen=True)
class Ome(TiffMetadata):
    """What an OME-XML document says of one image."""

    root: Element | None = None
    image: Element | None = None
    """The document and its image, which are never changed. Other formats' results have neither."""
    present: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Which of the image's indices along Z, T and C the file holds."""
    is_complete: bool = False
    """True if the file holds all of the image's planes."""
    samplings: Mapping[str, Sampling] = field(default_factory=dict)
    """Of those among Z, T and C that were pooled."""

    @property
    def contents(self) -> tuple[str, ...]:
        return ("OME metadata", *super().contents)

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        pooled = {n: each for n, each in samplings.items() if n in "ZTC" and each != Sampling()}
        for name in pooled:
            self._refuse_folded(name)
        return replace(super().sampled(samplings), samplings=chained(self.samplings, pooled))

    def _refuse_folded(self, name: str) -> None:
        """Refuse to pool an axis that holds another, as OME's "modulo" for a sixth axis does."""
        if self.root is None or self.image is None:
            return
        own = {each.get("ID") for each in self.image.iter("AnnotationRef")}
        for annotation in self.root.iter("XMLAnnotation"):
            along = annotation.find(f".//{{*}}ModuloAlong{name}")
            if along is not None and (annotation.get("ID") in own or not own):
                kind = along.get("Type", "other")
                raise FracpoolError(
                    f"its {kind} axis is folded into {name}, and pooling {name} would mix the "
                    f"two; leave {name} out of --axes, or save each {kind} by itself"
                )

    def sums_need_float64(self) -> bool:
        return True  # OME has no 64-bit integers.

    def _can_describe(self, plan: StackPlan) -> bool:
        has_known_units = self.image is not None or all(
            axis.name in _SPACINGS and _ome_unit(axis) in (_TIMES if axis.name == "T" else _LENGTHS)
            for axis in plan.axes
            if axis.spacing and axis.unit != PRINTED
        )
        names = {axis.name for axis in plan.frames}
        return names <= set("ZTC") and plan.dtype.name in _TYPES and has_known_units

    def description_tags(self, plan: StackPlan) -> list[Tag]:
        if not self._can_describe(plan):
            return []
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
        return [text_tag(DESCRIPTION_TAG, f'<?xml version="1.0" encoding="UTF-8"?>{text}')]

    def _remove_stale_annotations(self, root: Element) -> None:
        kinds: tuple[str, ...] = ("PyramidResolution",)
        if not self.is_complete:
            kinds += ("dimension/modulo",)
        stale = {e.get("ID") for e in root.iter() if e.get("Namespace", "").endswith(kinds)}
        for parent in list(root.iter()) if stale - {None} else ():
            _remove(parent, lambda each: each.get("ID", "") in stale)

    def _describe(self, pixels: Element, plan: StackPlan) -> None:
        """Give a Pixels element the result's sizes, type, spacings, channels and planes."""
        names = "".join(axis.name for axis in reversed(plan.frames))
        order = pixels.get("DimensionOrder", "XYCZT")[2:]
        if "".join(name for name in order if name in names) != names:
            order = names + "".join(name for name in "CZT" if name not in names)
        if pixels.get("Type") != (kind := _TYPES.get(plan.dtype.name, pixels.get("Type", ""))):
            pixels.attrib.pop("SignificantBits", None)
        pixels.attrib |= {"DimensionOrder": f"XY{order}", "Type": kind, "BigEndian": "false"}
        pixels.set("Interleaved", str(plan.channels > 1).lower())
        for axis in (plan.x, plan.y, *map(plan.frame_axis, "ZCT")):
            size = axis.size * plan.channels if axis.name == "C" else axis.size
            pixels.set(f"Size{axis.name}", str(size))
            if axis.spacing and axis.unit != PRINTED and axis.name in _SPACINGS:
                pixels.set(_SPACINGS[axis.name], repr(axis.spacing))
                pixels.set(f"{_SPACINGS[axis.name]}Unit", _ome_unit(axis))
        planes = pixels.findall("Plane")
        if self.samplings or not self.is_complete:
            planes = self._moved_planes(planes, plan)
        data = Element("TiffData", IFD="0", PlaneCount=str(plan.pages))
        pixels[:] = [*self._channels(pixels.findall("Channel"), plan), data, *planes]

    def _moved_planes(self, old: Sequence[Element], plan: StackPlan) -> list[Element]:
        """The stage position and the time of each new plane, where all the old ones have them."""
        by_place = {tuple(each.get(f"The{name}") for name in "ZTC"): each for each in old}
        indices = [self.present.get(name, ()) for name in "ZTC"]
        planes = [by_place.get(tuple(map(str, at))) for at in itertools.product(*indices)]
        known = [each for each in planes if each is not None]
        if not known or len(known) < len(planes):
            return []
        sizes = [plan.frame_axis(name).size for name in "ZTC"]
        new = [
            Element("Plane", TheZ=str(z), TheT=str(t), TheC=str(c))
            for z, t, c in np.ndindex(*sizes)
        ]
        for fact in _PLANE_FACTS:
            units = {each.get(f"{fact}Unit") for each in known}
            try:
                values = np.array([float(each.attrib[fact]) for each in known])
            except (KeyError, ValueError):
                continue
            if len(units) > 1:
                continue
            values = values.reshape([len(each) for each in indices])
            for axis, name in enumerate("ZTC"):
                values = self.samplings.get(name, Sampling()).interpolate(values, axis, sizes[axis])
            unit = units.pop()
            for plane, value in zip(new, values.ravel().tolist(), strict=True):
                plane.set(fact, repr(value))
                if unit:
                    plane.set(f"{fact}Unit", unit)
        return new

    def _channels(self, old: Sequence[Element], plan: StackPlan) -> Iterator[Element]:
        axis = plan.frame_axis("C")
        unpooled = () if "C" in self.samplings else self.present.get("C", ())
        kept = [old[at] for at in unpooled if at < len(old)]
        for at in range(axis.size):
            fresh = Element("Channel", ID=f"Channel:0:{at}")
            channel = kept[at] if len(kept) == axis.size else fresh
            channel.set("SamplesPerPixel", str(plan.channels))
            if axis.labels and axis.labels[at]:
                channel.set("Name", _xml_text(axis.labels[at]))
            yield channel


def _ome_unit(axis: Axis) -> str:
    return _SPELLINGS.get(axis.unit or "", axis.unit or "")


def _xml_text(text: str) -> str:
    """Replace the characters that XML cannot hold, even escaped."""
    return re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _remove(parent: Element, is_stale: Callable[[Element], bool]) -> None:
    parent[:] = [each for each in parent if not is_stale(each)]


def is_ome(ifd: Any) -> bool:
    """True if a page's description is OME-XML."""
    return re.search(r"<(\w+:)?OME[\s>]", ifd.description[:4096]) is not None and not ifd.is_imagej


def _parsed(text: str | bytes) -> Element:
    """Parse OME-XML, with the schema's namespace as the default one."""
    root = fromstring(text)
    prefix = root.tag.removesuffix("OME")
    for each in root.iter():
        each.tag = each.tag.removeprefix(prefix)
    root.set("xmlns", prefix.strip("{}") or _SCHEMA)
    return root


def _companion_text(path: str | None, name: str) -> str | bytes | None:
    """The OME-XML in the file of this name. Only the TIFF's own folder is looked in."""
    try:
        if path is None or not (file := Path(path).parent / Path(name).name).is_file():
            return None
        if file.suffix.lower() in (".ome", ".xml"):
            return file.read_bytes()
        return str(tifffile.tiffcomment(file))
    except OSError:
        return None


def series_in(pages: Sequence[Page], path: str | None) -> list[Series]:
    """The images of the document that have planes in this file."""
    root = _parsed(pages[0].ifd.description)
    own = {root.get("UUID"), path and os.path.basename(path)} - {None}
    if (pointer := root.find("BinaryOnly")) is not None:
        name = pointer.get("MetadataFile", "")
        if (text := _companion_text(path, name)) is None:
            warning = (
                f"its axes, scale and channel names are in {name!r}, which is not beside it; "
                "put it there to keep them"
            )
            alike = [page for page in pages if page.meaning == pages[0].meaning]
            return [Series(alike, metadata=Ome(), is_display=True, warnings=(warning,))]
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
    """One image, or None if it lies in other files. `own` has this file's UUID and name."""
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
    dropped = []
    if any(_name(each) == "ROIRef" for each in image) or root.find("{*}ROI") is not None:
        dropped.append("regions of interest")
    if root.find("{*}Plate") is not None:
        dropped.append("plate")
    return Series(
        [pages[number] for number in stored],
        image.get("Name", ""),
        tuple(parts),
        scales,
        Ome(root, image, present, len(numbers) == total, dropped=tuple(dropped)),
        is_display=True,
        warnings=tuple(warnings),
    )


def _is_here(run: Element, own: set[str | None]) -> bool:
    file = run.find("UUID")
    return file is None or file.text in own or file.get("FileName") in own


def _page_numbers(
    runs: Sequence[Element], sizes: Mapping[str, int], pages: int
) -> dict[Place, int]:
    """The number of the page that holds each plane, from TiffData elements."""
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
