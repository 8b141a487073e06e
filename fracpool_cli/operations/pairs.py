"""An input's partner: find its labels or photo by name, and see that labels lie on the image."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from fracpool_cli.disk.protection import identity
from fracpool_cli.engine.arrays.layouts import pooled_size, size_text
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.formats import READ_SUFFIXES
from fracpool_cli.image import Header, same_place
from fracpool_cli.operations.layouts import for_pooling
from fracpool_cli.settings.files import split_suffix, suffix_of

Listing = Callable[[str], dict[str, list[str]]]
_FIRST_TRANSPOSED = 5
"""From this EXIF orientation on, height and width change places."""


def files_by_stem(folder: str) -> dict[str, list[str]]:
    """The names of a folder's readable files, by their stems."""
    names = defaultdict(list)
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            stem, suffix = split_suffix(name)
            if suffix.lower() in READ_SUFFIXES and os.path.isfile(os.path.join(folder, name)):
                names[stem].append(name)
    return names


class PartnerSearch(NamedTuple):
    """How to find an input's labels or photo, at the same mirrored path in another folder."""

    flag: str
    folder: str
    noun: str
    """What messages call a partner."""
    rename: str | None = None
    """OLD=NEW, from an input's stem to its partner's."""
    unsuitable: tuple[str, ...] = ()
    """The extensions that no partner has."""

    def find(self, path: str, relative: str, listing: Listing = files_by_stem) -> str:
        """The one file that is the partner of the input at `path`, whatever its extension."""
        below, name = os.path.split(relative)
        place, stem = os.path.join(self.folder, below), self.stem_for(split_suffix(name)[0])
        paths = [os.path.join(place, each) for each in listing(place).get(stem, [])]
        paths = [each for each in paths if suffix_of(each) not in self.unsuitable]
        paths = [each for each in paths if identity(each) != identity(path)]
        if not paths:
            advice = self._advice(split_suffix(name)[0], listing(place))
            raise FracpoolError(f"it has no {self.noun} {os.path.join(place, stem)}.*; {advice}")
        if len(paths) > 1:
            raise FracpoolError(f"its {self.noun} could be {' or '.join(paths)}; keep only one")
        return paths[0]

    def stem_for(self, stem: str) -> str:
        """The partner's stem: the last OLD becomes NEW, and without an OLD it is appended.

        >>> search = PartnerSearch("--labels-from", "masks", "labels", "img=gt")
        >>> search.stem_for("img_img"), search._replace(rename="=_m").stem_for("a")
        ('img_gt', 'a_m')
        """
        old, _, new = (self.rename or "=").partition("=")
        return new.join(stem.rsplit(old, 1)) if old else stem + new

    def _advice(self, stem: str, others: Iterable[str]) -> str:
        """What to give where an input with this stem has no partner among the `others`."""
        if self.flag != "--labels-from":
            return "--root changes that path"
        renames = {_rename_between(stem, other) for other in others} - {None}
        if len(renames) == 1:
            return f"for the mask that is there, give --label-name {renames.pop()}"
        return "--label-name and --root change that path"


def _rename_between(stem: str, other: str) -> str | None:
    """The `--label-name` that leads to `other`, if that has a further or another last word.

    >>> [_rename_between("a1_img", s) for s in ("a1_img_mask", "a1_gt", "a12_img", "a2_gt")]
    ['=_mask', '_img=_gt', None, None]
    """
    if re.fullmatch(rf"{re.escape(stem)}[-_. ][^\W\d][\w-]*", other):
        return f"={other.removeprefix(stem)}"
    if split := re.fullmatch(r"(.+)([-_. ][^\W\d_][^\W_]*)", stem):
        start, word = split.groups()
        if other != stem and re.fullmatch(rf"{re.escape(start)}[-_. ][^\W\d][\w-]*", other):
            return f"{word}={other.removeprefix(start)}"
    return None


def aligned_labels(labels: Header, image: Header, path: str, trusts_orientation: bool) -> Header:
    """The labels' header with the image's pooled axes. Raises unless the two lie on each other."""
    header = _with_size_of(labels, image, path)
    if not same_place(header, image):
        raise FracpoolError(
            f"its labels {path} lie elsewhere in the world, or are turned against it; "
            "resample them onto the image's own grid first"
        )
    turn, own_turn = image.origin.orientation, header.origin.orientation
    is_square = len(set(pooled_size(image.shape, image.layout))) == 1
    sizes_tell = not is_square and (turn >= _FIRST_TRANSPOSED) != (own_turn >= _FIRST_TRANSPOSED)
    if turn != own_turn and not (sizes_tell or trusts_orientation):
        raise FracpoolError(
            f"it has EXIF orientation {turn} and its labels {path} have {own_turn}; give --orient "
            "if they were drawn on the turned photo, or give --no-orient if on the stored pixels"
        )
    return header


def _with_size_of(labels: Header, image: Header, path: str) -> Header:
    """The labels' header in the first layout that gives them the image's size."""
    size = pooled_size(image.shape, image.layout)
    layouts = (image.layout, image.layout.replace("C", ""))
    fitting = [layout for layout in layouts if len(layout) == len(labels.axes)]
    if len(labels.axes) == len(size) + 1:  # One-hot classes, at either end.
        plane = layouts[1].replace("N", "")
        fitting += [f"{plane}C", f"C{plane}"]
    for layout in [None, *fitting] if labels.is_named else [*fitting, None]:
        with suppress(FracpoolError):
            header = for_pooling(labels, layout)
            if pooled_size(header.shape, header.layout) == size:
                return header
    own = pooled_size(labels.shape, labels.layout) or labels.shape
    advice = "they must be of one size"
    if own == size[::-1]:
        advice += "; if they were drawn before the EXIF rotation, give --no-orient"
    raise FracpoolError(
        f"it is {size_text(size)}, but its labels {path} are {size_text(own)}; {advice}"
    )
