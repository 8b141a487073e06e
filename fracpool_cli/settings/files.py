"""What a command reads and writes, and how it goes through many inputs."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.recorded import AS_BOOL, UNRECORDED
from fracpool_cli.settings.validation import check_layout

STDIO = "-"
DEFAULT_FOLDER = "fracpool-out"
NO_NODATA = "none"
SAME = "same"
"""As a format: each input's own."""


def split_suffix(path: str) -> tuple[str, str]:
    """Split a path into its stem and its extension, which may be a double one.

    >>> split_suffix("a.b.png"), split_suffix("a.NII.gz")
    (('a.b', '.png'), ('a', '.NII.gz'))
    """
    stem, suffix = os.path.splitext(path)
    if suffix.lower() in (".gz", ".fz"):
        inner_stem, inner = os.path.splitext(stem)
        if inner.lower() in (".nii", ".fits", ".fit", ".fts"):
            return inner_stem, inner + suffix
    return stem, suffix


def suffix_of(path: str) -> str:
    """A path's extension in lower case, with its dot."""
    return split_suffix(path)[1].lower()


@dataclass(frozen=True)
class ReadSettings:
    """How to turn a file into an image."""

    layout: str | None = None
    key: str | None = None
    labels: bool = False
    bfloat16: bool = False
    max_pixels: int = 10**9
    coords: str | slice | None = None
    """Tile coordinates: a container's key, or two columns. None takes a key `coords` if it fits."""
    axes: str | None = None
    nodata: float | str | None = None
    """A finite number, or as text "nan", "inf", "-inf" or "none". None takes the file's own."""
    no_orient: bool = False
    shape: tuple[int, ...] | None = None
    """With `dtype`, that of a raw file."""
    dtype: str | None = None
    orient: bool = False
    """True if labels were drawn on their photos as the EXIF orientation turns them."""
    as_bags: bool = field(default=False, metadata=UNRECORDED)
    """True for Weldon pooling, to which a file may give several bags."""
    group_by: str | None = None
    """The column of a table that tells its bags apart."""
    valid: str | None = None
    """The key of the bool array that marks the real tiles of padded bags."""
    rank_key: str | None = field(default=None, metadata=UNRECORDED)
    """The column or array that `rank_by` may name."""

    def __post_init__(self) -> None:
        if self.layout is not None:
            check_layout(self.layout)
        if self.axes is not None:
            if self.layout is not None:
                raise UsageError("--axes and --layout both say what to pool; give only one")
            if not self.axes:
                raise UsageError("--axes is empty; name each axis to pool, as ZYX does")
        if self.orient and self.no_orient:
            raise UsageError("--orient and --no-orient contradict each other; give only one")
        if self.shape is not None and min(self.shape, default=0) < 1:
            raise UsageError(f"--shape {self.shape} must be positive lengths, like 2x3x32x32")
        if (self.shape is None) != (self.dtype is None):
            raise UsageError("a raw file needs both --shape and --dtype")
        if self.max_pixels < 1:
            raise UsageError(f"--max-pixels {self.max_pixels} allows nothing; give at least 1")
        if self.labels and self.bfloat16:
            raise UsageError("--labels reads class numbers and --bfloat16 floats; give only one")

    @property
    def has_key_pattern(self) -> bool:
        """True if `--key` is a pattern, each of whose matches is a bag."""
        return self.as_bags and self.key is not None and any(sign in self.key for sign in "*?")

    @property
    def names_bags(self) -> bool:
        """True if one file may give several bags, each with a name."""
        return self.group_by is not None or self.has_key_pattern


@dataclass(frozen=True)
class WriteSettings:
    """Which files to write: into a folder, or one result file with its companions beside it."""

    folder: str | None = field(default=None, metadata=UNRECORDED)
    file: str | None = field(default=None, metadata=UNRECORDED)
    formats: tuple[str, ...] = ()
    """Empty where each input's own default applies."""
    stretch: bool = False
    mask: bool = False
    save_grid: str | None = field(default=None, metadata=UNRECORDED)
    table: str | None = field(default=None, metadata=AS_BOOL)
    wide: bool = field(default=False, metadata=UNRECORDED)
    name: str | None = None
    """What results are called, with `{stem}` for the input's, in place of `{stem}.pooled`."""
    overwrite: bool = field(default=False, metadata=UNRECORDED)
    """True if a name that we derive may replace a file that is not our result of the same input."""

    def __post_init__(self) -> None:
        if self.stretch and self.formats == ("npy",):
            raise UsageError("--stretch is for image formats, and npy keeps the values; drop it")
        if self.table is not None and suffix_of(self.table) not in (".csv", ".npz"):
            raise UsageError(f"--table {self.table} must end in .csv or .npz")
        if self.wide and self.table is None:
            raise UsageError("--wide shapes a table; add --table FILE.csv")
        if self.name is not None and self.file:
            raise UsageError("--name and -o FILE both name the result; give -o a folder")
        if self.name is not None and not re.fullmatch(r"(?:[^{}/\\\0]|\{stem\})+", self.name):
            raise UsageError(
                f"--name {self.name} must be a file's name in which {{stem}} stands for the input's"
            )

    def check_single_stream(self, has_companions: bool) -> None:
        """Refuse `-o -` where more than one file would be written."""
        if self.file == STDIO and (has_companions or len(self.formats) > 1):
            raise UsageError(
                "-o - carries one file; for a mask, a picture, --weldon-k or more formats, "
                "use a folder"
            )

    @property
    def named(self) -> list[str]:
        """The output paths that the user typed, unlike those that we derive."""
        return [path for path in (self.file, self.save_grid, self.table) if path]


@dataclass(frozen=True)
class BatchSettings:
    """How inputs are found and jobs are run. None of it is recorded."""

    jobs: int | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    resume: bool = False
    dry_run: bool = False
    scheduler: str | None = None
    files_from: str | None = None
    root: str | None = None
    """The folder from which paths are mirrored. None takes the inputs' common parent."""

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise UsageError(f"--jobs {self.jobs} would do nothing; give at least 1")
        if self.jobs is not None and self.scheduler is not None:
            raise UsageError("with --scheduler the cluster's size decides; drop --jobs")
