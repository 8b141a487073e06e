"""A folder's `index.html`, which leads to each input's page."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fracpool_cli.batch.history import History
from fracpool_cli.batch.record import Record
from fracpool_cli.files.protection import Readers
from fracpool_cli.files.staging import staged
from fracpool_cli.operations.operation import display_name
from fracpool_cli.render.html.cards import read_card
from fracpool_cli.render.html.index import Entry, index_page
from fracpool_cli.settings.outputs import PAGE
from fracpool_cli.settings.pictures import INDEX


class _Row(NamedTuple):
    input: str
    """As it was typed."""
    page: str | None
    bag: str | None
    warnings: list[str]
    error: str | None


def write_index(folder: str, failures: Sequence[Record], readers: Readers) -> str:
    """List every page that the folder has now, and this run's failures. Returns the path."""
    history, failed = History(folder, ""), {record.input for record in failures}
    rows = [row for row in _rows_with_pages(history) if row.input not in failed]
    rows += [_Row(each.input, None, None, each.warnings, each.error) for each in failures]
    rows.sort(key=lambda row: row.input)
    title, names = _title_and_names([display_name(row.input) for row in rows])
    entries = (_entry(name, row, history) for name, row in zip(names, rows, strict=True))
    page, path = index_page(title, entries, len(rows)), os.path.join(folder, INDEX)
    with staged(readers.within(Readers.of(row.page for row in rows if row.page))) as staging:
        staging.open(path).write(page)
    return path


def _rows_with_pages(history: History) -> Iterator[_Row]:
    for path in history.written():
        record = history.author(path) if path.endswith(PAGE.ending) else None
        if record is None or record.state is None or record.command == "check":
            continue
        bags, bag = record.details.get("bags"), None
        if isinstance(bags, list):
            pages = [below for below in record.state.outputs if below.endswith(PAGE.ending)]
            bag = dict(zip(pages, map(str, bags), strict=False)).get(history.below(path))
        yield _Row(record.input, path, bag, record.warnings, None)


def _title_and_names(typed: list[str]) -> tuple[str, list[str]]:
    """The folder that all paths begin with, and the rest of each. No more than was typed."""
    paths = list(map(os.path.normpath, typed))
    try:
        shared = os.path.commonpath([os.path.dirname(path) for path in paths])
    except ValueError:  # Only some are absolute, or they are on several drives.
        return "Inputs", [os.path.basename(p) if os.path.isabs(p) else p for p in paths]
    title = "Inputs" if os.path.isabs(shared) or not shared.strip(f".{os.sep}") else shared
    return title, [path[len(shared) :].lstrip(os.sep) for path in paths]


def _entry(name: str, row: _Row, history: History) -> Entry:
    entry = Entry(
        name if row.bag is None else f"{name}[{row.bag}]", None, {}, row.warnings, row.error
    )
    if row.page is None:
        return entry
    with open(row.page, "rb") as page:
        address = os.fsencode(history.below(row.page).replace(os.sep, "/"))
        return entry._replace(page=address, card=read_card(page))
