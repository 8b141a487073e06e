"""Find the input files for the paths on a command line, and each one's labels or photo."""

from __future__ import annotations

import errno
import glob
import os
import stat
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache

from fracpool_cli.batch.history import MANIFEST, all_records
from fracpool_cli.disk.protection import Identity, identity
from fracpool_cli.errors import FracpoolError, UsageError, describe
from fracpool_cli.files.formats import READ_SUFFIXES, TABLE_SUFFIXES, folder_problem, format_of
from fracpool_cli.files.names import read_paths
from fracpool_cli.files.table import is_table
from fracpool_cli.operations.operation import InputFile
from fracpool_cli.operations.pairs import PartnerSearch, files_by_stem
from fracpool_cli.settings.files import STDIO, BatchSettings, split_suffix, suffix_of


def with_listed(inputs: Sequence[str], list_file: str | None) -> list[str]:
    """Expand the wildcards that a shell left alone, and add the inputs of `--files-from`."""
    found = []
    for path in inputs:
        is_pattern = ("*" in path or "?" in path) and not os.path.lexists(path)
        matches = sorted(glob.glob(path.replace("[", "[[]"))) if is_pattern else []
        found += matches or [path]
    if list_file is not None:
        found += read_paths(list_file)
    if not found:
        raise UsageError("give an INPUT: a file, a folder or -; or a list with --files-from")
    return found


class Search:
    """A search. `files` has the inputs in order of path, and `passed_over` counts the rest."""

    def __init__(
        self, inputs: Sequence[str], settings: BatchSettings, output: str | None, table: str | None
    ) -> None:
        self._output = identity(output) if output else None
        self._include, self._exclude = (
            [os.path.normpath(pattern) for pattern in given]
            for given in (settings.include, settings.exclude)
        )
        self._found: dict[str, InputFile] = {}
        self._named: set[str] = set()
        self._results: set[Identity | None] = set()
        self._searched: set[Identity | None] = set()
        self._exhausted: set[Identity | None] = set()
        self._links: deque[tuple[str, str]] = deque()
        self.passed_over: Counter[str] = Counter()
        self.identities: dict[str, Identity | None] = {}
        """Each input's, by its path."""
        if STDIO in inputs:
            self._add_stdin(inputs)
        else:
            self._add_paths(inputs, settings.root)
        self.files = self._without_results(table)
        if not self.files:
            counts = f" ({passed_over_text(self.passed_over)})" if self.passed_over else ""
            advice = "give images or arrays, or a folder of them"
            if self.passed_over["table"]:
                advice = "a search takes CSV and TSV files only when asked, as by --include '*.csv'"
            raise FracpoolError(f"{', '.join(inputs)}: no usable file found{counts}; {advice}")

    def _add_stdin(self, inputs: Sequence[str]) -> None:
        if len(inputs) > 1:
            raise UsageError("standard input (-) must be the only input")
        status = os.fstat(0)
        if stat.S_ISREG(status.st_mode):
            self.identities[STDIO] = status.st_dev, status.st_ino
        self._found[STDIO] = InputFile(STDIO, "stdin")

    def _add_paths(self, inputs: Sequence[str], root: str | None) -> None:
        places = [(path, os.path.abspath(path), os.path.isdir(path)) for path in inputs]
        parent = _common_parent([full if d else os.path.dirname(full) for _, full, d in places])
        for path, full, is_dir in sorted(places, key=lambda p: p[2] and os.path.islink(p[1])):
            relative = _mirrored(full, parent) if root is None else _below_root(path, root)
            if is_dir:
                self._include += _below(self._include, path, relative)
                self._exclude += _below(self._exclude, path, relative)
                self._walk(path, relative, named=True)
            elif self._is_wanted(relative):
                self._named.add(path)
                self._add(path, relative, may_have_sidecars=True)
        # Links come last, so that a folder goes by its own name if the search reaches that.
        while self._links:
            self._walk(*self._links.popleft(), named=False)

    def _walk(self, folder: str, below: str, named: bool) -> None:
        """Search a folder, unless it was searched already or holds this run's results."""
        place, count = identity(folder), len(self._found)
        # A pattern may ask for a folder by the name of a link to it, if it gave nothing so far.
        asked_for = any(
            set(each.split(os.sep)) & set(below.split(os.sep)) for each in self._include
        )
        if place in self._exhausted or (place in self._searched and not asked_for):
            self.passed_over["folder reached twice"] += 1
        elif place == self._output and not named:
            self.passed_over["output folder"] += 1
            self._note_results(folder, named)
        elif (problem := folder_problem(folder)) and not named:
            self.passed_over["other type"] += 1
        else:
            self._searched.add(place)
            if problem := problem or self._list(folder, below, named):
                self._found[below] = InputFile(folder, below, problem=problem)
            if asked_for or len(self._found) > count:
                self._exhausted.add(place)

    def _list(self, folder: str, below: str, named: bool) -> str | None:
        """Take in a folder's entries. Returns why that is not possible, if it is not."""
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            return f"cannot list it: {describe(error)}"
        if any(entry.name == MANIFEST for entry in entries):
            self._note_results(folder, named)
        suffixes = [suffix_of(entry.name) for entry in entries]
        # A sidecar is no picture, and its name begins as its picture's does.
        others = (
            e.name for e, end in zip(entries, suffixes, strict=True) if end not in READ_SUFFIXES
        )
        with_sidecars, start = set(map(_first_word, others)), os.path.join(below, "")
        for entry, suffix in zip(entries, suffixes, strict=True):
            relative = start + entry.name
            if entry.name.startswith("."):
                if not entry.name.startswith(".fracpool-"):
                    self.passed_over["hidden"] += 1
            elif _is_folder(entry):
                self._enter(entry, relative)
            elif reason := self._reason_to_pass(entry, relative, suffix):
                self.passed_over[reason] += 1
            elif self._is_wanted(relative) and relative not in self._found:
                may_have_sidecars = bool(with_sidecars) and _first_word(entry.name) in with_sidecars
                self._add(entry.path, relative, may_have_sidecars)
        return None

    def _enter(self, entry: os.DirEntry[str], relative: str) -> None:
        if entry.is_symlink() and _links_to_ancestor(entry.path, os.path.dirname(entry.path)):
            self.passed_over["link loop"] += 1
        elif _matches(relative, self._exclude):
            self.passed_over["excluded"] += 1
        elif entry.is_symlink():
            self._links.append((entry.path, relative))
        else:
            self._walk(entry.path, relative, named=False)

    def _note_results(self, folder: str, named: bool) -> None:
        """Note the results that a folder's manifest lists, so as to leave them out.

        In a folder that was named, only those that lie among their inputs count.
        """
        everything = not named or identity(folder) == self._output
        for _, record in all_records(folder):
            if record.state and (everything or record.state.input_in_folder):
                self._results.update(
                    identity(os.path.join(folder, p)) for p in record.state.outputs
                )

    def _without_results(self, table: str | None) -> list[InputFile]:
        """The files found, less earlier results. Named ones stay, but for this run's own table."""
        own_table, files = identity(table) if table else None, []
        for file in sorted(self._found.values()):
            place, named = self.identities.get(file.path), file.path in self._named
            is_listed = not named and place in self._results
            if place and (is_listed or ((place == own_table or not named) and _is_table(file))):
                self.passed_over["earlier result"] += 1
                del self.identities[file.path]
            else:
                files.append(file)
        self._found.clear()
        return files

    def _reason_to_pass(self, entry: os.DirEntry[str], relative: str, suffix: str) -> str | None:
        """Why a file in a folder is no input, in the summary's words. None if it is one."""
        known = suffix in READ_SUFFIXES
        if suffix in TABLE_SUFFIXES and not (known := _is_asked_for(relative, self._include)):
            return "table"
        try:
            if not (entry.is_file() or stat.S_ISREG(entry.stat().st_mode)):
                return "other type"
        except OSError as error:
            if error.errno == errno.ELOOP:
                return "link loop"
            return None if known else "other type"
        if known:
            return None
        with suppress(OSError, FracpoolError):
            # Office documents and much else are ZIP archives, so only its name makes one an .npz.
            if format_of(entry.path).name not in ("npz", "csv"):
                return None
        return "other type"

    def _is_wanted(self, relative: str) -> bool:
        include, exclude = self._include, self._exclude
        if (include and not _matches(relative, include)) or (
            exclude and _matches(relative, exclude)
        ):
            self.passed_over["excluded"] += 1
            return False
        return True

    def _add(self, path: str, relative: str, may_have_sidecars: bool) -> None:
        try:
            status = os.stat(path)
            size, self.identities[path] = status.st_size, (status.st_dev, status.st_ino)
        except OSError:
            size = 0  # Its job will say what is wrong.
        self._found[relative] = InputFile(
            path, relative, size=size, may_have_sidecars=may_have_sidecars
        )


def paired(
    files: Sequence[InputFile], search: PartnerSearch, inputs: Sequence[str]
) -> list[InputFile]:
    """Give each input its partner, or a problem. Partners among `files` are left out."""
    if not os.path.isdir(search.folder) or STDIO in inputs:
        raise UsageError(f"{search.flag} {search.folder} must be a folder, and the inputs files")
    listing, found = cache(files_by_stem), []
    for file in files:
        try:
            found.append(file._replace(partner=search.find(file.path, file.relative, listing)))
        except FracpoolError as error:
            found.append(file._replace(problem=file.problem or str(error)))
    return _without_partners(found, search, inputs)


def _without_partners(
    files: Sequence[InputFile], search: PartnerSearch, inputs: Sequence[str]
) -> list[InputFile]:
    """Leave out the partners that the search met, beside the inputs or in a folder below."""
    partner_of = {identity(file.path): identity(file.partner) for file in files if file.partner}
    partners, inside = set(partner_of.values()), os.path.join(os.path.abspath(search.folder), "")
    is_apart = not any(os.path.join(os.path.abspath(p), "").startswith(inside) for p in inputs)
    kept = []
    for file in files:
        own = identity(file.path)
        is_in_their_folder = is_apart and os.path.abspath(file.path).startswith(inside)
        if file.partner and partner_of.get(partner_of[own]) == own:
            problem = (
                f"it and {file.partner} could each be the {search.noun}; choose with --include"
            )
            kept.append(file._replace(problem=problem))
        elif own not in partners and not is_in_their_folder:
            kept.append(file)
    return kept


def _common_parent(folders: Sequence[str]) -> str | None:
    """The deepest folder that holds all of these. None where they lie on several drives."""
    try:
        return os.path.commonpath(folders)
    except ValueError:
        return None


def _mirrored(full: str, parent: str | None) -> str:
    """An absolute path from `parent`. Without one, the drive's letter is the first folder."""
    if parent is None:
        drive, rest = os.path.splitdrive(full)
        return os.path.join(drive.strip("\\/:"), rest.lstrip("\\/"))
    return full[len(parent) :].lstrip(os.sep)


def _below_root(path: str, root: str) -> str:
    for resolve in (os.path.abspath, os.path.realpath):
        full, parent = resolve(path), resolve(root)
        if os.path.join(full, "").startswith(os.path.join(parent, "")):
            relative = _mirrored(full, parent)
            return os.path.basename(full) if os.path.isfile(full) and not relative else relative
    raise UsageError(f"{path} is not below --root {root}; give a root that holds all inputs")


def passed_over_text(counts: Counter[str]) -> str:
    reasons = ", ".join(f"{count} {reason}" for reason, count in sorted(counts.items()))
    return f"passed over {counts.total()}: {reasons}"


def _is_table(file: InputFile) -> bool:
    return file.path.lower().endswith((".csv", ".npz")) and is_table(file.path)


def _is_asked_for(relative: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern takes this file for its extension, and would not with another."""
    as_picture = split_suffix(relative)[0] + ".png"
    return any(_matches(relative, [each]) and not _matches(as_picture, [each]) for each in patterns)


def _first_word(name: str) -> str:
    return name.replace("_", ".").partition(".")[0].casefold()


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _links_to_ancestor(link: str, folder: str) -> bool:
    """Whether a link leads above `folder`, from where a search would come back to it."""
    here, target = (os.path.join(os.path.realpath(path), "") for path in (folder, link))
    return here.startswith(target)


def _matches(relative: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches any run of the path's parts, such as a folder's name."""
    path = f"/{relative.replace(os.sep, '/')}/"
    return any(fnmatchcase(path, f"*/{pattern.strip('/')}/*") for pattern in patterns)


def _below(patterns: Sequence[str], folder: str, relative: str) -> list[str]:
    """Restate from the common parent the patterns that start with an input folder as typed."""
    typed = os.path.join(os.path.normpath(folder), "")
    own = (path for path in patterns if path.startswith(typed))
    return [os.path.join(relative, path.removeprefix(typed)) for path in own]
