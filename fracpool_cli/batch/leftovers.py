"""Files of earlier runs that would mislead beside a new result.

A stale companion, such as a mask, is removed if we wrote it. A result is never removed.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple

from fracpool_cli.batch.manifest import History
from fracpool_cli.batch.naming import split_kind
from fracpool_cli.files.identities import identity
from fracpool_cli.settings.files import STDIO, WriteSettings
from fracpool_cli.settings.operators import PoolSettings, WeldonSettings
from fracpool_cli.settings.pairs import PairSettings
from fracpool_cli.settings.pictures import PictureSettings
from fracpool_cli.settings.recorded import Recorded
from fracpool_cli.tasks.record import Record, Remarks
from fracpool_cli.tasks.stamps import Stamp
from fracpool_cli.tasks.task import display_name


def _names(*kinds: type) -> set[str]:
    return {field.name for kind in kinds for field in fields(kind)}


_CHOICE_OF_FILES = _names(WriteSettings, PictureSettings) | {"variants"}
_OF_HEAD, _OF_LABELS = _names(WeldonSettings) - _names(PoolSettings), _names(PairSettings)


class Newcomer(NamedTuple):
    """A job that has run, or in a dry run would."""

    name: str
    record: Record
    settings: Recorded
    inputs: list[Stamp]


def settle(new: Newcomer, before: Sequence[str], history: History | None) -> Remarks:
    """Deal with the files that lay under a job's name `before` it, and say what was found."""
    record, remarks = new.record, Remarks()
    authors = {path: history and history.author(path) for path in sorted(before)}
    replaced = {path: by for path, by in authors.items() if by and path in record.outputs}
    remarks.warnings += [
        f"{path} was the result of {_source(author, record)}, and "
        f"{'would be' if record.dry_run else 'is now'} that of {display_name(record.input)}; "
        "give them to one run, or to folders of their own"
        for path, author in replaced.items()
        if not _same_input(author, record)
    ][:1]
    stale, doubtful = list[str](), list[str]()
    for path, author in authors.items():
        ours = author if history and history.is_intact(path) else None
        if path in record.outputs or (ours and _still_holds(path, ours, new)):
            continue
        superseded = ours and (_same_input(ours, record) or ours in replaced.values())
        is_stale = ours and superseded and _is_companion_of(path, ours, record)
        (stale if is_stale and (record.dry_run or _remove(path)) else doubtful).append(path)
    if doubtful:
        remarks.warnings.append(
            f"{', '.join(doubtful)}: not from this run, and may not match its result"
        )
    if stale:
        removed = "would remove" if record.dry_run else "removed"
        remarks.notes.append(f"{removed} the stale {', '.join(stale)} of an earlier run")
    return remarks


def _still_holds(path: str, author: Record, new: Newcomer) -> bool:
    """True for a file of the same pooling, or one that nobody would take for this run's."""
    record, kind = new.record, split_kind(path)[1]
    if author.state is None or author.state.name != new.name:
        return True
    if _named_otherwise(author, record):
        return _is_result(kind, author) or not _lies_beside(path, record)
    if author.command != record.command:
        return path.replace(".weldon-mask.", ".weldon.") not in record.outputs
    changed = new.settings.differences(author.settings) - _CHOICE_OF_FILES
    if record.command == "pool" and not (kind.startswith("weldon") and "k" in new.settings.values):
        changed -= _OF_HEAD
    if not (kind == "labels" and "labels_from" in new.settings.values):
        changed -= _OF_LABELS
    pairs = zip(author.state.inputs, new.inputs, strict=False)
    return not changed and all(earlier == now for earlier, now in pairs)


def _is_companion_of(path: str, author: Record, record: Record) -> bool:
    """True for a file of `author`'s that is named as if it went with `record`'s result."""
    is_result = _is_result(split_kind(path)[1], author)
    return not (is_result or _named_otherwise(author, record)) and _lies_beside(path, record)


def _is_result(kind: str, author: Record) -> bool:
    return kind in ("", "pooled", author.command)


def _named_otherwise(author: Record, record: Record) -> bool:
    return author.settings.get("name") != record.settings.get("name")


def _lies_beside(path: str, record: Record) -> bool:
    return split_kind(path)[0] in {split_kind(output)[0] for output in record.outputs}


def _same_input(author: Record, record: Record) -> bool:
    earlier = (author.state and author.state.source) or author.input
    if STDIO in (author.input, record.input):
        return author.input == record.input
    if found := identity(earlier):
        return found == identity(record.input)
    return os.path.normpath(author.input) == os.path.normpath(record.input)  # All was moved.


def _source(author: Record, record: Record) -> str:
    """As it was typed, unless that does not tell the two inputs apart."""
    ambiguous = author.input == record.input and author.state and author.state.source
    return ambiguous or display_name(author.input)


def _remove(path: str) -> bool:
    try:
        os.unlink(path)
    except OSError:
        return False
    return True
