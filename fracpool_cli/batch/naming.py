"""Give each input a name for its outputs that clashes with no other, and each output its path."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from fracpool_cli.errors import UsageError
from fracpool_cli.operations.operation import InputFile
from fracpool_cli.operations.outputs import path_beside
from fracpool_cli.settings.files import STDIO, WriteSettings, split_suffix
from fracpool_cli.settings.outputs import GRID, INDEX, Output

_TABLE_ROWS = ".table-rows"
_CLASH = (
    "another input's name differs only by letter case, so their results would clash; rename one"
)


def with_names(
    files: Sequence[InputFile], write: WriteSettings, has_index: bool
) -> list[InputFile]:
    """Give each input the name of its outputs, or a problem if it must share that."""
    stems = [file.relative_stem for file in files]
    names = _from_pattern(files, stems, write.name) if write.name else _told_apart(files, stems)
    clashing = _clashing(names) if write.folder else set()
    return [
        file._replace(
            name=name,
            index_page="../" * name.count(os.sep) + INDEX if has_index else None,
            problem=_CLASH if name in clashing else file.problem,
        )
        for file, name in zip(files, names, strict=True)
    ]


def output_path(write: WriteSettings, name: str, output: Output) -> str:
    """Where one output of the input with this name goes."""
    if output.kind == GRID and write.save_grid:
        return write.save_grid
    if write.folder is None:
        return path_beside(write.file or "", output)
    if write.name and output.is_result:
        output = output._replace(kind="")
    ending = output.ending
    if output.extension.startswith("tiff") and name.lower().endswith(".ome"):
        # Bio-Formats and others know an OME-TIFF by how its name ends.
        extension = f".{output.extension}"
        name, ending = name[:-4], ending.removesuffix(extension) + name[-4:] + extension
    return os.path.join(write.folder, name) + ending


def output_stem(write: WriteSettings, name: str) -> str:
    """How the paths of a job's outputs begin."""
    if write.folder is None:
        return split_suffix(write.file or "")[0]
    return os.path.join(write.folder, name)


def rows_path(write: WriteSettings, name: str) -> str | None:
    """Where a job's part of the table waits for a resumed run."""
    if write.folder is None or write.table is None:
        return None
    return os.path.join(write.folder, _TABLE_ROWS, f"{name}.npz")


def output_folders(write: WriteSettings, jobs: Iterable[InputFile]) -> set[str]:
    """The folders that these inputs' jobs write in."""
    found = {os.path.dirname(path) or "." for path in write.named if path != STDIO}
    if write.folder is not None:
        for below in {"", *(os.path.dirname(job.name) for job in jobs)}:
            found.add(os.path.join(write.folder, below))
            found.add(os.path.join(write.folder, _TABLE_ROWS, below))
    return found


def files_named_after(write: WriteSettings, jobs: Sequence[InputFile]) -> dict[str, list[str]]:
    """For each input's name, the files that exist and begin like its outputs."""
    found: dict[str, list[str]] = {}
    if not (os.path.isdir(write.folder) if write.folder else write.file not in (None, STDIO)):
        return found
    stems = {job.name: os.path.split(output_stem(write, job.name)) for job in jobs}
    names = {(folder, _folded(stem)): name for name, (folder, stem) in stems.items()}
    for folder in {folder for folder, _ in names}:
        with suppress(OSError):
            for entry in os.listdir(folder or "."):
                for start in starts_of(_folded(entry)):
                    if (name := names.get((folder, start))) is not None:
                        found.setdefault(name, []).append(os.path.join(folder, entry))
    return found


def starts_of(name: str) -> set[str]:
    """Each stem that a file of this name could be an output of.

    >>> sorted(starts_of("a.v1.mask.npy")), "c.ome" in starts_of("c.pooled.ome.tiff")
    (['a', 'a.v1', 'a.v1.mask'], True)
    """
    starts, is_ome = set(), name.endswith((".ome", ".ome.tiff"))
    while "." in name:
        name = name.rpartition(".")[0]
        starts |= {name, f"{name}.ome"} if is_ome else {name}
    return starts


def _told_apart(files: Sequence[InputFile], names: list[str]) -> list[str]:
    """Make the names differ, by keeping the extension of inputs that would share one."""
    while clashing := _clashing(names):
        longer = [f.relative if n in clashing else n for f, n in zip(files, names, strict=True)]
        if longer == names:
            break
        names = longer
    return names


def _clashing(names: Sequence[str]) -> set[str]:
    """The names that some file system would not tell from another."""
    folded = list(map(_folded, names))
    uses = Counter(folded)
    return {name for name, key in zip(names, folded, strict=True) if uses[key] > 1}


def _from_pattern(files: Sequence[InputFile], stems: Sequence[str], pattern: str) -> list[str]:
    """The names under `--name`. Two that are the same are refused."""
    names = [
        os.path.join(below, pattern.replace("{stem}", s)) for below, s in map(os.path.split, stems)
    ]
    owners: dict[str, str] = {}
    for file, name in zip(files, names, strict=True):
        if (other := owners.setdefault(_folded(name), file.path)) != file.path:
            raise UsageError(
                f"--name {pattern} gives both {other} and {file.path} the name {name}; "
                "rename one, or drop --name"
            )
    return names


def _folded(name: str) -> str:
    """A name as file systems that ignore case and accent encoding compare it."""
    folded = unicodedata.normalize("NFC", name).casefold()
    return name if folded == name else folded
