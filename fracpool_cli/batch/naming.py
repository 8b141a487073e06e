"""Give each input a name for its outputs that clashes with no other, and with no input."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from fracpool_cli.batch.finding import Found, Identity, identity
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import STDIO, split_suffix
from fracpool_cli.tasks.task import Job


def name_jobs(files: Sequence[Found], partners: tuple[str, ...], must_differ: bool) -> list[Job]:
    stems = [split_suffix(file.relative)[0] for file in files]
    names = stems
    while True:
        uses = Counter(map(folded, names))
        longer = [
            f.relative if uses[folded(n)] > 1 else n for f, n in zip(files, names, strict=True)
        ]
        if longer == names:
            break
        names = longer
    clash = (
        "another input's name differs only by letter case, so their results would clash; rename one"
    )
    return [
        Job(
            file.path,
            name,
            stem,
            file.size,
            clash if must_differ and uses[folded(name)] > 1 else file.problem,
            partners,
            len(files) == 1,
        )
        for file, name, stem in zip(files, names, stems, strict=True)
    ]


def folded(name: str) -> str:
    """A name as file systems that ignore case and accent encoding compare it."""
    folded = unicodedata.normalize("NFC", name).casefold()
    return name if folded == name else folded


def replaced_input(outputs: Iterable[str], inputs: Collection[Identity | None]) -> str | None:
    """The reason to refuse, if one of `outputs` is an input under any name."""
    for path in outputs:
        if path != STDIO and (found := identity(path)) and found in inputs:
            return f"the output {path} is an input, and inputs are never replaced; write elsewhere"
    return None


def check_outputs(outputs: Sequence[str], inputs: Collection[Identity | None]) -> None:
    """For outputs that were named on the command line."""
    if reason := replaced_input(outputs, inputs):
        raise UsageError(reason)
    for path, uses in Counter(map(os.path.realpath, outputs)).items():
        if uses > 1:
            raise UsageError(f"two outputs are both {path}; give each its own name")
