"""Show a run's records, as JSON lines or as messages and a closing summary."""

from __future__ import annotations

import re
import sys
import time
from collections import Counter
from collections.abc import Sequence

from fracpool_cli.batch.history import MANIFEST
from fracpool_cli.batch.inputs import passed_over_text
from fracpool_cli.batch.record_json import record_line
from fracpool_cli.cli.terminal import console, say, show, table
from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.files.table import MOST_SHOWN, Rows
from fracpool_cli.operations.operation import display_name
from fracpool_cli.operations.record import Record, bag_messages
from fracpool_cli.settings.files import STDIO

_MOST_LISTED = 20
_WORDS = {
    "ok": "done",
    "planned": "to do (dry run)",
    "skipped": "skipped as unchanged",
    "failed": "failed",
}


class Summary:
    """Prints what is due as each record comes, and counts the rest for the end."""

    def __init__(self, total: int, folder: str | None, as_json: bool, quiet: bool) -> None:
        self._total, self._folder, self._as_json, self._quiet = total, folder, as_json, quiet
        self._started = time.monotonic()
        self._counts: Counter[str] = Counter()
        self._layouts: Counter[str] = Counter()
        self._conversions: Counter[str] = Counter()
        self.differing = self._failed_bags = 0
        self._failures: list[str] = []
        self._messages: dict[tuple[str, str], tuple[str, str, int]] = {}

    @property
    def seen(self) -> int:
        return self._counts.total()

    @property
    def failed(self) -> int:
        return self._counts["failed"] + self._failed_bags

    def add(self, record: Record) -> None:
        status, name = "planned" if record.dry_run else record.status, display_name(record.input)
        self._counts[status] += 1
        if record.layout:
            self._layouts[record.layout] += 1
        for conversion in record.conversions:
            self._conversions[re.sub(r"^\d+ ", "", conversion)] += 1
        self.differing += record.details.get("agree") is False
        if self._as_json:
            sys.stdout.write(record_line(record))
            sys.stdout.flush()
        elif status == "planned":
            show(f"{name} -> {', '.join(record.outputs)}")
        if status == "ok":
            self._tell(name, record)
        elif status == "failed" and self.failed <= _MOST_LISTED:
            self._failures.append(f"{name}: {record.error}")
        bag_warnings, bag_failures = bag_messages(record)
        for bag, message in bag_warnings:
            self._count_message("warning", f"{name}[{bag}]", message)
        self._failures += [f"{name}[{bag}]: {cause}" for bag, cause in bag_failures]
        self._failed_bags += len(bag_failures)
        for message in record.warnings:
            self._count_message("warning", name, message)
        for message in [] if self._quiet else record.notes:
            self._count_message("note", name, message)

    def _tell(self, name: str, record: Record) -> None:
        """Say what a job found or wrote. Findings that are the command's result go to stdout."""
        if "agree" in record.details:
            if not (self._as_json or self._quiet):
                for line in record.lines:
                    show(line)
                _list_conversions(record.conversions)
                _list_outputs(record.outputs)
        elif not record.outputs:
            for line in () if self._as_json else (name, *(f"  {line}" for line in record.lines)):
                show(line)
        elif self._total == 1 and not self._quiet:
            _describe(record)
        elif "top" in record.details and not self._quiet:
            for line in record.lines:
                say(f"{name}: {line}")

    def _count_message(self, kind: str, name: str, message: str) -> None:
        """Count a warning or note. Those that differ only in numbers and paths count as one."""
        key = kind, re.sub(r"(?<!\S)\S*[./]\S+ ?|[\d.]+", "", message)
        first, text, count = self._messages.get(key, (name, message, 0))
        self._messages[key] = first, text, count + 1

    def close(self, phrases: Sequence[str], passed_over: Counter[str]) -> None:
        """Print the summary, unless one input has said it all, and then the problems."""
        plain = self._total == 1 and not passed_over and self._counts.keys() <= {"ok", "failed"}
        if not (self._quiet or plain):
            self._summarize(phrases, passed_over)
        self.list_problems()

    def has_shown(self, error: str) -> bool:
        return any(line.endswith(error) for line in self._failures)

    def list_problems(self) -> None:
        """Print each warning, note and failure once."""
        for (kind, _), (name, message, count) in self._messages.items():
            who = name if count == 1 else f"{count} inputs, such as {name}"
            say(f"{kind}: {who}: {message}", "yellow" if kind == "warning" else "dim")
        for line in self._failures:
            say(f"error: {line}", "red")
        if unlisted := self.failed - len(self._failures):
            where = f"{self._folder}/{MANIFEST}" if self._folder else "--json"
            say(f"error: {unlisted} more failed; {where} lists them all", "red")

    def _summarize(self, phrases: Sequence[str], passed_over: Counter[str]) -> None:
        counts = ", ".join(
            f"{n} {word}" for key, word in _WORDS.items() if (n := self._counts[key])
        )
        files = f"{self._total} files" if self._total > 1 else "1 file"
        say(f"{files}: {counts}, in {time.monotonic() - self._started:.1f} s", "bold")
        layouts = [f"layout {layout} ({count})" for layout, count in self._layouts.most_common()]
        for line in (
            ", ".join([*phrases, *layouts]),
            passed_over and passed_over_text(passed_over),
        ):
            if line:
                say(f"  {line}")
        counted = self._conversions.most_common(_MOST_LISTED)
        _list_conversions([f"{conversion} ({count})" for conversion, count in counted])
        if self._folder and self._counts["ok"]:
            say(f"  results in {self._folder}")


def _describe(record: Record) -> None:
    """Tell in full what became of a run's only input."""
    assert record.input_shape and record.output_shape
    name, bags = display_name(record.input), record.details.get("bags")
    if isinstance(bags, list):
        name += f", the first of {len(bags)} bags"
    elif record.key:
        name += f", array {record.key}"
    shapes = f"{size_text(record.input_shape)} -> {size_text(record.output_shape)}"
    say(f"{name}: {shapes}  {record.dtype}, layout {record.layout}", "bold")
    _list_conversions(record.conversions)
    for line in record.lines:
        say(f"  {line}")
    if record.rows is not None and record.rows.values.size <= MOST_SHOWN:
        _show_ranks(record.rows)
    _list_outputs(record.outputs)


def _list_conversions(conversions: Sequence[str]) -> None:
    if conversions:
        say(f"  on reading: {'; '.join(conversions)}")


def _list_outputs(paths: Sequence[str]) -> None:
    for path in paths:
        say(f"  wrote {'standard output' if path == STDIO else path}", "green")


def _show_ranks(rows: Rows) -> None:
    """Print a Weldon result as a table, without columns that are empty or all the same."""
    headings, names, lines = rows.headings, rows.name_of, []
    for sample, channel, side, rank, value, index, place in rows.entries():
        number = f"{value:.7g}" if isinstance(value, float) else value
        cells = dict(
            zip(headings, (sample, channel, side, rank, number, index, *place), strict=False)
        )
        lines.append(cells | {"name": names.get(channel)})
    shown = ["sample", "channel", "side", "value"] if rows.scored else headings
    if names:
        shown.insert(2, "name")
    if len(rows.values) == 1 and not rows.bags:
        shown.remove("sample")
    cells_shown = ([line.get(heading, "") for heading in shown] for line in lines)
    console(stderr=True).print(table(shown, cells_shown))
