"""A folder run's `index.html`, which leads to each input's page."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from fracpool_cli.files.staging import staged
from fracpool_cli.render.html.cards import read_card
from fracpool_cli.render.html.index import Entry, index_page
from fracpool_cli.settings.pictures import INDEX, VIEW
from fracpool_cli.tasks.record import Record
from fracpool_cli.tasks.task import display_name


def write_index(folder: str, records: Sequence[Record]) -> str:
    """For the records of all of a run's inputs, those done earlier too. Returns the path."""
    paths = [os.path.abspath(display_name(record.input)) for record in records]
    shared = ""
    with suppress(ValueError):  # Paths on two drives have nothing in common.
        shared = os.path.commonpath([os.path.dirname(path) for path in paths])
    entries = (
        _entry(path[len(shared) :].lstrip(os.sep), record, folder)
        for path, record in zip(paths, records, strict=True)
    )
    title = os.path.basename(shared) or "Inputs"
    page, path = index_page(title, entries, len(records)), os.path.join(folder, INDEX)
    with staged() as staging:
        staging.open(path).write(page)
    return path


def _entry(name: str, record: Record, folder: str) -> Entry:
    entry = Entry(name, None, {}, record.warnings, record.error)
    if record.error or record.state is None:
        return entry
    # A record from an earlier run lists its outputs as that run spelled the folder.
    below = f"{record.state.name}.{VIEW}"
    with suppress(OSError), open(os.path.join(folder, below), "rb") as page:
        return entry._replace(page=os.fsencode(below.replace(os.sep, "/")), card=read_card(page))
    return entry
