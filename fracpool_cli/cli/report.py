"""Records as JSON lines, messages and a closing summary."""

from __future__ import annotations

import re
import sys
import time
from collections import Counter
from typing import TYPE_CHECKING

from fracpool_cli.batch.finding import passed_over_text
from fracpool_cli.batch.manifest import NAME, record_line
from fracpool_cli.cli.terminal import console, say, show, table
from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.engine.grids.trace import percent
from fracpool_cli.pipeline.jobs import MOST_SHOWN, Record, display_name
from fracpool_cli.settings.runs import STDIO

if TYPE_CHECKING:
    from fracpool_cli.files.rows import Rows

_MOST_LISTED = 20


class Report:
    def __init__(self, total: int, as_json: bool, quiet: bool) -> None:
        self._total, self._as_json, self._quiet = total, as_json, quiet
        self._started = time.monotonic()
        self._counts: Counter[str] = Counter()
        self._layouts: Counter[str] = Counter()
        self._failures: list[str] = []
        self._remarks: dict[tuple[str, str], tuple[str, str, int]] = {}
        self._settings: Record = {}

    @property
    def seen(self) -> int:
        return self._counts.total()

    @property
    def failed(self) -> int:
        return self._counts["failed"]

    def add(self, record: Record, rows: Rows | None = None) -> None:
        status = "planned" if record.get("dry_run") else record["status"]
        self._counts[status] += 1
        self._layouts.update(filter(None, [record["layout"]]))
        self._settings = record["settings"]
        if self._as_json:
            sys.stdout.write(record_line(record))
            sys.stdout.flush()
        elif status == "planned":
            show(f"{name_of(record)} -> {', '.join(record['outputs'])}")
        if status == "failed":
            if self.failed <= _MOST_LISTED:
                self._failures.append(f"{name_of(record)}: {record['error']}")
        elif status == "ok" and self._total == 1 and record["outputs"] and not self._quiet:
            _describe(record, rows)
        for kind in ("warning",) if self._quiet else ("warning", "note"):
            for message in record[f"{kind}s"]:
                self._remark(kind, name_of(record), message)

    def _remark(self, kind: str, name: str, message: str) -> None:
        """Messages that differ only in their numbers count as one."""
        key = kind, re.sub(r"[\d.]+", "", message)
        first, text, count = self._remarks.get(key, (name, message, 0))
        self._remarks[key] = first, text, count + 1

    def close(self, folder: str | None = None, passed_over: Counter[str] | None = None) -> None:
        plain = self._total == 1 and not passed_over and self._counts.keys() <= {"ok", "failed"}
        if not (self._quiet or plain):
            self._summarize(folder, passed_over)
        self.list_problems(folder)

    def has_shown(self, error: str) -> bool:
        return any(line.endswith(error) for line in self._failures)

    def list_problems(self, folder: str | None) -> None:
        for (kind, _), (name, message, count) in self._remarks.items():
            who = name if count == 1 else f"{count} files, such as {name}"
            say(f"{kind}: {who}: {message}", "yellow" if kind == "warning" else "dim")
        for line in self._failures:
            say(f"error: {line}", "red")
        if unlisted := self.failed - len(self._failures):
            where = f"{folder}/{NAME}" if folder else "--json"
            say(f"error: {unlisted} more failed; {where} lists them all", "red")

    def _summarize(self, folder: str | None, passed_over: Counter[str] | None) -> None:
        words = {
            "ok": "done",
            "planned": "to do (dry run)",
            "skipped": "skipped as unchanged",
            "failed": "failed",
        }
        counts = ", ".join(
            f"{self._counts[key]} {word}" for key, word in words.items() if self._counts[key]
        )
        files = f"{self._total} file{'s' * (self._total > 1)}"
        say(f"{files}: {counts}, in {time.monotonic() - self._started:.1f} s", "bold")
        facts = [
            f"{key} {self._settings[key]}"
            for key in ("scheme", "seed")
            if self._settings.get(key) is not None
        ]
        facts += ["a grid for each file"] * bool(self._settings.get("seed_per_file"))
        facts += [f"layout {layout} ({count})" for layout, count in self._layouts.most_common()]
        for line in (", ".join(facts), passed_over and passed_over_text(passed_over)):
            if line:
                say(f"  {line}")
        if folder and self._counts["ok"]:
            say(f"  results in {folder}")


def name_of(record: Record) -> str:
    return display_name(record["input"])


def _describe(record: Record, rows: Rows | None) -> None:
    shapes = " -> ".join(size_text(record[key]) for key in ("input_shape", "output_shape"))
    key = f", array {record['key']}" if record["key"] else ""
    say(f"{name_of(record)}{key}: {shapes}  {record['dtype']}, layout {record['layout']}", "bold")
    if "grid" in record:
        say(f"  {', '.join(record['grid'])}, coverage {percent(record['coverage'])}")
    if rows is not None and rows.values.size <= MOST_SHOWN:
        _show_ranks(rows)
    for path in record["outputs"]:
        say(f"  wrote {'standard output' if path == STDIO else path}", "green")


def _show_ranks(rows: Rows) -> None:
    headings = rows.headings
    cells = [
        [*where, f"{value:.7g}" if isinstance(value, float) else value, index, *place]
        for *where, value, index, place in rows.entries()
    ]
    shown = [0, 1, 2, 4] if rows.scored else list(range(len(headings)))
    shown = shown[len(rows.values) == 1 :]
    lines = ([row[at] for at in shown if at < len(row)] for row in cells)
    console(stderr=True).print(table([headings[at] for at in shown], lines))
