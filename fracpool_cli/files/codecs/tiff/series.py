"""The images in a file, and which of them is read."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.shared.containers import listed, several_images
from fracpool_cli.files.codecs.tiff import imagej, ome, shaped
from fracpool_cli.files.codecs.tiff.metadata import Series
from fracpool_cli.files.codecs.tiff.pages import Directory, Page

_UNDESCRIBED = (
    "its description is broken or does not fit its pages, so they are read as plain frames, "
    "without axes or scale"
)
_PREVIEW = re.compile(r"\b(?:label|macro|thumbnail|overview|preview)\b", re.IGNORECASE)
_SLIDES = ("svs", "ndpi", "scn", "qpi", "bif", "philips")


def all_series(directory: Directory, path: str | None) -> list[Series]:
    """A file's images: those that it describes, then its other pages by kind, less thumbnails."""
    pages = directory.pages
    pictures = [page for page in pages if not page.ifd.is_mask] or pages
    first = pages[0].ifd
    warnings: tuple[str, ...] = ()
    found: list[Series] = []
    try:
        if ome.describes(first):
            found = ome.series_in(pages, path)
        elif first.is_imagej:
            found = [imagej.series_in([p for p in pictures if p.size == pictures[0].size])]
        elif first.is_stk and len(pages) == 1 and first.is_final and "UIC2tag" in first.tags:
            found = [Series(pages[0].repeated(first.tags["UIC2tag"].count))]
        else:
            found = shaped.series_in(pictures)
    except FracpoolError:
        raise
    except (ValueError, LookupError, TypeError, SyntaxError, OverflowError, RecursionError):
        warnings = (_UNDESCRIBED,)
    if not all(_is_uniform(series) for series in found):
        found, warnings = [], (_UNDESCRIBED,)
    taken = {id(page.offsets) for series in found for page in series.pages}
    kinds: dict[object, list[Page]] = {}
    for page in (*pictures, *(child for child in directory.children if not child.ifd.is_mask)):
        if id(page.offsets) not in taken:
            kinds.setdefault(page.meaning, []).append(page)
    found += [Series(group, warnings=warnings) for group in kinds.values()]
    largest = max(found, key=_rank)
    return [each for each in found if _rank(each) == _rank(largest) or _rank(each)[1]]


def _is_uniform(series: Series) -> bool:
    """True if all pages are of one kind, but for colour maps that are only for display."""
    kinds = {id(page.ifd): page for page in series.pages}.values()
    return len({page.meaning[: -1 if series.is_display else None] for page in kinds}) == 1


def _rank(series: Series) -> tuple[int, bool]:
    return series.pages[0].area, not series.pages[0].ifd.is_reduced


def keys_of(found: Sequence[Series]) -> list[str]:
    """Each image's `--key`: its name if no other has that, and else its number."""
    names = [series.name for series in found]
    return [
        name if name and not name.isdecimal() and names.count(name) == 1 else str(number)
        for number, name in enumerate(names)
    ]


def choose(found: Sequence[Series], key: str | None) -> tuple[Series, list[int]]:
    """The series that `key` picks, or else the file's one main image; and the numbers it covers."""
    if key is not None:
        names = [series.name for series in found]
        if key.isdecimal() and int(key) < len(found):
            return found[int(key)], [int(key)]
        if key and key in names:
            return found[names.index(key)], [names.index(key)]
        raise FracpoolError(
            f"--key {key} is no image in it; its images are {listed(keys_of(found))}"
        )
    best = max(range(len(found)), key=lambda number: _rank(found[number]))
    kind = found[best].pages[0].meaning
    alike = [number for number, each in enumerate(found) if each.pages[0].meaning == kind]
    # Frames that were saved one at a time each have a description of their own.
    if len(alike) > 1 and all(found[number].is_loose for number in alike):
        series, numbers = Series([page for number in alike for page in found[number].pages]), alike
    else:
        series, numbers = found[best], [best]
    is_slide = any(getattr(found[0].pages[0].ifd, f"is_{kind}") for kind in _SLIDES)
    rivals = [
        number
        for number, each in enumerate(found)
        if number not in numbers and not _is_preview(each, series, is_slide)
    ]
    if rivals:
        keys = keys_of(found)
        raise several_images([keys[number] for number in sorted(numbers + rivals)])
    return series, numbers


def _is_preview(series: Series, main: Series, is_slide: bool) -> bool:
    """True for a thumbnail, a pyramid level, or a slide's label or macro image."""
    page, largest = series.pages[0], main.pages[0]
    if page.area >= largest.area:
        return False
    if is_slide or _PREVIEW.search(series.name or page.ifd.description[:200]):
        return True
    if series.name or len(series.pages) not in (1, len(main.pages)):
        return False
    # Many programs do not flag their levels, which have the main image's proportions.
    (height, width), (full_height, full_width) = page.size, largest.size
    return abs(height * full_width - width * full_height) < full_height + full_width
