"""Files of earlier runs that would mislead beside a new result.

A stale companion, such as a mask, is removed if we wrote it. A result is never removed.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from fracpool_cli.batch.history import History
from fracpool_cli.batch.record import Record
from fracpool_cli.batch.state import Stamp
from fracpool_cli.files.formats import EXTENSIONS
from fracpool_cli.operations.report import Report
from fracpool_cli.settings import outputs as kinds
from fracpool_cli.settings.building import field_names
from fracpool_cli.settings.files import WriteSettings, split_suffix
from fracpool_cli.settings.operators import PoolSettings, WeldonSettings
from fracpool_cli.settings.pairs import PairSettings
from fracpool_cli.settings.pictures import PICTURE_FORMATS, PictureSettings

_KINDS = (kinds.POOLED, kinds.LABELS, kinds.MASK, kinds.OVERLAY, kinds.VIEW, kinds.WELDON)
_KIND = re.compile(rf"\.(?:{'|'.join(_KINDS)}|{kinds.WELDON_MASK})$", re.IGNORECASE)
_VARIANT = re.compile(r"\.v\d+$", re.IGNORECASE)
_EXTENSIONS = {f".{name}" for name in (*EXTENSIONS, *PICTURE_FORMATS)}

_CHOICE_OF_FILES = field_names(WriteSettings) | field_names(PictureSettings) | {"variants"}
_OF_WELDON = field_names(WeldonSettings) - field_names(PoolSettings)
_OF_LABELS = field_names(PairSettings)


def remove_stale_outputs(
    record: Record, stem: str, inputs: list[Stamp], before: Sequence[str], history: History | None
) -> Report:
    """Deal with the files that were named after a job `before` it ran, or in a dry run would.

    `stem` is how its outputs' paths begin, and `inputs` are its inputs' stamps.
    """
    stale, doubtful, report = list[str](), list[str](), Report()
    replaced = [history.last_writer(path) for path in before if history and path in record.outputs]
    for path in sorted(set(before) - set(record.outputs)):
        author = history.author(path) if history else None
        if author is None or history is None:
            if _is_named_like_an_output(path, stem, record, has_folder=history is not None):
                doubtful.append(path)
        elif _still_holds(path, author, record, inputs, history.below(stem)):
            continue
        elif (
            (author in replaced or history.is_of_input(author, record.input))
            and _is_companion(path, author, record)
            and (record.dry_run or _remove(path))
        ):
            stale.append(path)
        else:
            doubtful.append(path)
    if doubtful:
        report.warnings.append(
            f"{', '.join(doubtful)}: not from this run, and may not match its result"
        )
    if stale:
        removed = "would remove" if record.dry_run else "removed"
        report.notes.append(f"{removed} the stale {', '.join(stale)} of an earlier run")
    return report


def _split_kind(path: str) -> tuple[str, str]:
    """What an output's path shares with its companions', and what it holds.

    >>> _split_kind("d/a.v1.mask.npy"), _split_kind("d/a.png")
    (('d/a.v1', 'mask'), ('d/a', ''))
    """
    stem = split_suffix(path)[0]
    shared = _KIND.sub("", stem)
    return shared, stem[len(shared) + 1 :].lower()


def _is_named_like_an_output(path: str, stem: str, record: Record, has_folder: bool) -> bool:
    shared, kind = _split_kind(path)
    if split_suffix(path)[1].lower() not in _EXTENSIONS or stem not in (
        shared,
        _VARIANT.sub("", shared),
    ):
        return False
    if kind == kinds.POOLED:
        return has_folder
    return bool(kind or record.settings.get("name"))


def _still_holds(path: str, author: Record, record: Record, inputs: list[Stamp], name: str) -> bool:
    """True for a file of the same pooling, or one that nobody would take for this run's."""
    kind = _split_kind(path)[1]
    if author.state is None or author.state.name != name:
        return True
    if _named_otherwise(author, record):
        return _is_result(kind, author) or not _lies_beside(path, record)
    if author.command != record.command:
        return path.replace(f".{kinds.WELDON_MASK}.", f".{kinds.WELDON}.") not in record.outputs
    old, new = author.settings, record.settings
    changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
    changed -= _CHOICE_OF_FILES
    if record.dry_run and new.get("nan_policy") is None:  # The input has yet to decide it.
        changed -= {"nan_policy"}
    if record.command == "pool" and not (kind.startswith(kinds.WELDON) and "k" in new):
        changed -= _OF_WELDON
    if not (kind == kinds.LABELS and "labels_from" in new):
        changed -= _OF_LABELS
    pairs = zip(author.state.inputs, inputs, strict=False)
    return not changed and all(earlier == now for earlier, now in pairs)


def _is_companion(path: str, author: Record, record: Record) -> bool:
    """True for a file of `author`'s that is named as if it went with `record`'s result."""
    is_result = _is_result(_split_kind(path)[1], author)
    return not (is_result or _named_otherwise(author, record)) and _lies_beside(path, record)


def _is_result(kind: str, author: Record) -> bool:
    return kind in ("", kinds.POOLED, author.command)


def _named_otherwise(author: Record, record: Record) -> bool:
    return author.settings.get("name") != record.settings.get("name")


def _lies_beside(path: str, record: Record) -> bool:
    """A named bag's pictures go with the one result of all bags."""
    shared, own = _split_kind(path)[0], {_split_kind(output)[0] for output in record.outputs}
    return shared in own or (record.command == "weldon" and shared.rpartition(".")[0] in own)


def _remove(path: str) -> bool:
    try:
        os.unlink(path)
    except OSError:
        return False
    return True
