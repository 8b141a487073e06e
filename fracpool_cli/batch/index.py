"""A folder's `index.html`, which leads to each input's page."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fracpool_cli.batch.history import History
from fracpool_cli.disk.protection import Readers
from fracpool_cli.disk.staging import staged
from fracpool_cli.operations.operation import display_name
from fracpool_cli.operations.record import Record, bag_messages
from fracpool_cli.render.html.index import Entry, index_page, read_card
from fracpool_cli.settings.outputs import INDEX, PAGE

_NOT_FOR_SCORES = {
    *("formats", "stretch", "mask", "table", "name", "max_pixels", "coords"),
    *("overlay", "view", "zoom", "picture_formats", "value_range", "bare", "show_channel"),
    *("top", "names", "on", "on_scale", "on_box"),
    *("nan_policy", "pad_short"),
}
"""A record's settings that leave scores comparable: those of files and pictures, and two that
only give a score to a bag that would have none."""


class _Listed(NamedTuple):
    """An input or one of its named bags, with its page or else why it failed."""

    record: Record
    bag: str | None = None
    page: str | None = None
    error: str | None = None


def write_index(folder: str, failures: Sequence[Record], readers: Readers) -> str:
    """List every page that the folder has now, and this run's failures. Returns the path."""
    history, failed = History(folder, ""), {record.input for record in failures}
    listed = [each for each in _without_repeats(history) if each.record.input not in failed]
    listed += [_Listed(record, error=record.error) for record in failures]
    title, names = _title_and_names([display_name(each.record.input) for each in listed])
    entries = (_entry(name, each, history) for name, each in zip(names, listed, strict=True))
    page, path = index_page(title, entries, len(listed)), os.path.join(folder, INDEX)
    with staged(
        readers.intersection(Readers.of(each.page for each in listed if each.page))
    ) as staging:
        staging.open(path).write(page)
    return path


def _without_repeats(history: History) -> list[_Listed]:
    """Keep the newest of the pages that show one result, as after a rerun under another name."""
    newest: dict[object, _Listed] = {}
    for each in _pages_newest_first(history):
        record, settings = each.record, str(sorted(_score_settings(each.record).items()))
        job = record.state and record.state.name
        newest.setdefault((record.command, job, each.bag, settings), each)
    return list(newest.values())


def _pages_newest_first(history: History) -> Iterator[_Listed]:
    """Yield the folder's pages, and with a file's first page those of its bags that failed."""
    paths = [p for p in history.written() if p.endswith(PAGE.ending) and os.path.isfile(p)]
    seen = set[str]()
    for path in sorted(paths, key=os.path.getmtime, reverse=True):
        record = history.author(path)
        if record is None or record.state is None or record.command == "check":
            continue
        bags = record.details.get("bags")
        if not isinstance(bags, list):
            yield _Listed(record, page=path)
            continue
        pages = [below for below in record.state.outputs if below.endswith(PAGE.ending)]
        bag = dict(zip(pages, map(str, bags), strict=False)).get(history.below(path))
        yield _Listed(record, bag, path)
        if record.input not in seen:
            yield from (_Listed(record, name, None, why) for name, why in bag_messages(record)[1])
        seen.add(record.input)


def _title_and_names(typed: list[str]) -> tuple[str, list[str]]:
    """Split paths into their shared folder and the rest. Neither tells more than was typed."""
    paths = list(map(os.path.normpath, typed))
    try:
        shared = os.path.commonpath([os.path.dirname(path) for path in paths])
    except ValueError:  # Only some are absolute, or they are on several drives.
        return "Inputs", [os.path.basename(p) if os.path.isabs(p) else p for p in paths]
    title = "Inputs" if os.path.isabs(shared) or not shared.strip(f".{os.sep}") else shared
    return title, [path[len(shared) :].lstrip(os.sep) for path in paths]


def _entry(name: str, listed: _Listed, history: History) -> Entry:
    record, bag, path, error = listed
    name = name if bag is None else f"{name}[{bag}]"
    warnings = record.warnings + [text for owner, text in bag_messages(record)[0] if owner == bag]
    if path is None:
        return Entry(name, None, {}, warnings, error)
    with open(path, "rb") as page:
        card = read_card(page)
    address = os.fsencode(history.below(path).replace(os.sep, "/"))
    return Entry(name, address, card, warnings, None, _score_settings(record))


def _score_settings(record: Record) -> dict[str, object]:
    """The settings that decide a score. Unset ones are left out, as versions differ in those."""
    return {
        option: value
        for option, value in record.settings.items()
        if option not in _NOT_FOR_SCORES and value is not None and value is not False
    }
