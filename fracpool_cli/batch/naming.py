"""Give each input a name for its outputs that clashes with no other, and with no input."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from fracpool_cli.batch.finding import Found
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import WriteSettings, split_suffix
from fracpool_cli.tasks.task import Job

_KIND = re.compile(r"\.(?:pooled|labels|mask|overlay|view|weldon|weldon-mask)$", re.IGNORECASE)
_VARIANT = re.compile(r"\.v\d+$", re.IGNORECASE)
_CLASH = (
    "another input's name differs only by letter case, so their results would clash; rename one"
)


def name_jobs(files: Sequence[Found], write: WriteSettings) -> list[Job]:
    stems = [split_suffix(file.relative)[0] for file in files]
    names = _from_pattern(files, stems, write.name) if write.name else _told_apart(files, stems)
    uses = Counter(map(folded, names) if write.folder else ())
    problems = (
        _CLASH if uses[folded(n)] > 1 else f.problem for f, n in zip(files, names, strict=True)
    )
    return [
        Job(file.path, name, stem, file.size, problem, file.partners, len(files) == 1)
        for file, name, stem, problem in zip(files, names, stems, problems, strict=True)
    ]


def _told_apart(files: Sequence[Found], names: list[str]) -> list[str]:
    """Inputs that would share a name keep their extension in it."""
    while True:
        uses = Counter(map(folded, names))
        longer = [
            f.relative if uses[folded(n)] > 1 else n for f, n in zip(files, names, strict=True)
        ]
        if longer == names:
            return names
        names = longer


def _from_pattern(files: Sequence[Found], stems: Sequence[str], pattern: str) -> list[str]:
    names = [
        os.path.join(below, pattern.replace("{stem}", s)) for below, s in map(os.path.split, stems)
    ]
    taken: dict[str, str] = {}
    for file, name in zip(files, names, strict=True):
        if (other := taken.setdefault(folded(name), file.path)) != file.path:
            raise UsageError(
                f"--name {pattern} gives both {other} and {file.path} the name {name}; "
                "rename one, or drop --name"
            )
    return names


def split_kind(path: str) -> tuple[str, str]:
    """What an output's path shares with its companions', and what it holds.

    >>> split_kind("d/a.v1.mask.npy"), split_kind("d/a.png")
    (('d/a.v1', 'mask'), ('d/a', ''))
    """
    stem = split_suffix(path)[0]
    shared = _KIND.sub("", stem)
    return shared, stem[len(shared) + 1 :].lower()


def owners_of(stem: str, bare: bool) -> Iterator[str]:
    """The names of the jobs that may write a file of this stem. `bare` results name no kind.

    >>> list(owners_of("a.v1.mask", False)), list(owners_of("a.v1", True))
    (['a.v1', 'a'], ['a.v1', 'a'])
    """
    names = [stem] if bare else []
    if (without_kind := _KIND.sub("", stem)) != stem:
        names.append(without_kind)
    for name in names:
        yield name
        if _VARIANT.search(name):
            yield _VARIANT.sub("", name)


def folded(name: str) -> str:
    """A name as file systems that ignore case and accent encoding compare it."""
    folded = unicodedata.normalize("NFC", name).casefold()
    return name if folded == name else folded
