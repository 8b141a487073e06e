"""Find an input's labels, or its photo, at the same mirrored path in another folder."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.formats import READ_SUFFIXES
from fracpool_cli.files.protection import identity
from fracpool_cli.settings.files import split_suffix, suffix_of

Listing = Callable[[str], dict[str, list[str]]]


def files_by_stem(folder: str) -> dict[str, list[str]]:
    names = defaultdict(list)
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            stem, suffix = split_suffix(name)
            if suffix.lower() in READ_SUFFIXES and os.path.isfile(os.path.join(folder, name)):
                names[stem].append(name)
    return names


class PartnerSearch(NamedTuple):
    flag: str
    folder: str
    noun: str
    """What messages call a partner."""
    advice: str
    """Which options "change that path"."""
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
            raise FracpoolError(
                f"it has no {self.noun} {os.path.join(place, stem)}.*; {self.advice} that path"
            )
        if len(paths) > 1:
            raise FracpoolError(f"its {self.noun} could be {' or '.join(paths)}; keep only one")
        return paths[0]

    def stem_for(self, stem: str) -> str:
        """The last OLD becomes NEW, and without an OLD it is appended.

        >>> search = PartnerSearch("--labels-from", "masks", "labels", "", "img=gt")
        >>> search.stem_for("img_img"), search._replace(rename="=_m").stem_for("a")
        ('img_gt', 'a_m')
        """
        old, _, new = (self.rename or "=").partition("=")
        return new.join(stem.rsplit(old, 1)) if old else stem + new
