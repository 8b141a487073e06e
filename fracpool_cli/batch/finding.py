"""From the paths on a command line to input files."""

from __future__ import annotations

import errno
import os
import stat
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from fracpool_cli.errors import FracpoolError, UsageError, describe
from fracpool_cli.files.sniff import format_of
from fracpool_cli.settings.runs import READ_SUFFIXES, STDIO, BatchSettings, suffix_of

Identity = tuple[int, int]


class Found(NamedTuple):
    path: str
    relative: str
    """Below the common parent of all inputs."""
    size: int = 0
    problem: str | None = None


def identity(path: str) -> Identity | None:
    """The same for every name of one file, links included."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Search:
    """The inputs in order of path, and a count of what was passed over.

    `results` are the files, below `output_folder`, that earlier runs wrote.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        settings: BatchSettings,
        output_folder: str | None = None,
        results: Collection[str] = (),
    ) -> None:
        self._output = output_folder and identity(output_folder)
        self._include, self._exclude = (
            [os.path.normpath(pattern) for pattern in given]
            for given in (settings.include, settings.exclude)
        )
        self._results = {identity(os.path.join(output_folder or "", path)) for path in results}
        self._found: dict[str, Found] = {}
        self.passed_over: Counter[str] = Counter()
        self.identities: set[Identity] = set()
        if STDIO in inputs:
            self._add_stdin(inputs)
        else:
            self._add_paths(inputs)
        self.files = sorted(self._found.values())
        self._found.clear()
        if not self.files:
            raise FracpoolError(
                f"{', '.join(inputs)}: no usable file found"
                + (f" ({passed_over_text(self.passed_over)})" if self.passed_over else "")
                + "; give images or arrays, or a folder of them"
            )

    def _add_stdin(self, inputs: Sequence[str]) -> None:
        if len(inputs) > 1:
            raise UsageError("standard input (-) must be the only input")
        status = os.fstat(0)
        if stat.S_ISREG(status.st_mode):
            self.identities.add((status.st_dev, status.st_ino))
        self._found[STDIO] = Found(STDIO, "stdin")

    def _add_paths(self, inputs: Sequence[str]) -> None:
        places = [(path, os.path.abspath(path), os.path.isdir(path)) for path in inputs]
        parent = os.path.commonpath(
            [full if is_dir else os.path.dirname(full) for _, full, is_dir in places]
        )
        for path, full, is_dir in places:
            relative = full[len(parent) :].lstrip(os.sep)
            if is_dir:
                self._include += _below(self._include, path, relative)
                self._exclude += _below(self._exclude, path, relative)
                self._walk(path, relative, [identity(path)])
            elif self._is_wanted(relative):
                self._add(path, relative)

    def _walk(self, folder: str, below: str, ancestors: list[Identity | None]) -> None:
        try:
            entries = os.scandir(folder)
        except OSError as error:
            self._found[below] = Found(folder, below, problem=f"cannot list it: {describe(error)}")
            return
        folders = []
        with entries:
            for entry in entries:
                relative = os.path.join(below, entry.name)
                if entry.name.startswith("."):
                    self.passed_over["hidden"] += 1
                elif _is_folder(entry):
                    folders.append((entry.path, relative))
                elif reason := self._reason_to_pass(entry):
                    self.passed_over[reason] += 1
                elif self._is_wanted(relative):
                    self._add(entry.path, relative)
        for path, relative in folders:
            if (place := identity(path)) in ancestors or _holds(path, folder):
                self.passed_over["link loop"] += 1
            elif place == self._output:
                self.passed_over["output folder"] += 1
            elif _matches(relative, self._exclude):
                self.passed_over["excluded"] += 1
            else:
                self._walk(path, relative, [*ancestors, place])

    def _reason_to_pass(self, entry: os.DirEntry[str]) -> str | None:
        if self._results and identity(entry.path) in self._results:
            return "earlier result"
        known = suffix_of(entry.name) in READ_SUFFIXES
        try:
            mode = entry.stat().st_mode
        except OSError as error:
            return "link loop" if error.errno == errno.ELOOP else None if known else "other type"
        if not stat.S_ISREG(mode):
            return "other type"
        with suppress(OSError, FracpoolError):
            # Office documents and much else are ZIP archives, so only its name makes one an .npz.
            if known or format_of(entry.path) != "npz":
                return None
        return "other type"

    def _is_wanted(self, relative: str) -> bool:
        include, exclude = self._include, self._exclude
        if (include and not _matches(relative, include)) or _matches(relative, exclude):
            self.passed_over["excluded"] += 1
            return False
        return True

    def _add(self, path: str, relative: str) -> None:
        size = 0
        with suppress(OSError):
            status = os.stat(path)
            self.identities.add((status.st_dev, status.st_ino))
            size = status.st_size
        self._found.setdefault(relative, Found(path, relative, size))


def passed_over_text(counts: Counter[str]) -> str:
    reasons = ", ".join(f"{count} {reason}" for reason, count in sorted(counts.items()))
    return f"passed over {counts.total()}: {reasons}"


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _holds(link: str, folder: str) -> bool:
    """True for a link to somewhere above `folder`, from where a search would come back to it."""
    return os.path.islink(link) and os.path.realpath(folder).startswith(
        os.path.join(os.path.realpath(link), "")
    )


def _matches(relative: str, patterns: Sequence[str]) -> bool:
    """A pattern may match any run of a path's parts, so a folder's name takes all that is in it."""
    path = f"/{relative.replace(os.sep, '/')}/"
    return any(fnmatchcase(path, f"*/{pattern.strip('/')}/*") for pattern in patterns)


def _below(patterns: Sequence[str], folder: str, relative: str) -> list[str]:
    """Patterns that start with an input folder as it was typed, from the common parent instead."""
    typed = os.path.join(os.path.normpath(folder), "")
    own = (path for path in patterns if path.startswith(typed))
    return [os.path.join(relative, path.removeprefix(typed)) for path in own]
