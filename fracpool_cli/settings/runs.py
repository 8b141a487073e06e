"""What a command reads and writes, and how it goes through many files."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.checks import check_choice, check_layout
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import PoolSettings, WeldonSettings

STDIO = "-"
FORMATS = ("npy", "png", "tiff", "jpg", "webp")
FORMAT_ALIASES = {"tif": "tiff", "jpeg": "jpg"}
DEFAULT_FOLDER = "fracpool-out"
READ_SUFFIXES = frozenset(
    {".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".tif", ".tiff", ".btf", ".webp"}
    | {".gif", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".pam", ".pfm", ".jp2", ".j2k", ".j2c"}
    | {".jpx", ".avif", ".heic", ".heif", ".hif", ".npy", ".npz", ".h5", ".hdf5"}
)
_NO_FOLDER = (
    READ_SUFFIXES
    | {".svg", ".pdf", ".eps", ".jxl", ".exr", ".hdr", ".ico", ".tga", ".psd", ".dng", ".svs"}
    | {".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".parquet", ".zip", ".gz", ".tar"}
    | {".mat", ".pt", ".pth", ".pkl", ".pickle", ".safetensors", ".nii", ".dcm", ".fits", ".mp4"}
)


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def check_grid_name(path: str | None) -> None:
    if path is not None and (path in ("", STDIO) or suffix_of(path) in READ_SUFFIXES | {".svg"}):
        raise UsageError(f"--save-grid {path} must name a file for JSON, such as grid.json")


@dataclass(frozen=True)
class ReadSettings:
    """How to turn a file into an array."""

    layout: str | None = None
    key: str | None = None
    labels: bool = False
    bfloat16: bool = False
    max_pixels: int = 10**9
    coords: str | slice | None = None
    """Tile coordinates: a container's key, or two columns. None takes a key `coords` if it fits."""

    def __post_init__(self) -> None:
        if self.layout is not None:
            check_layout(self.layout)
        if self.max_pixels < 1:
            raise UsageError(f"--max-pixels {self.max_pixels} allows nothing; give at least 1")
        if self.labels and self.bfloat16:
            raise UsageError("--labels reads class numbers and --bfloat16 floats; give only one")


@dataclass(frozen=True)
class WriteSettings:
    """Which files to write, and where."""

    output: str = DEFAULT_FOLDER
    formats: tuple[str, ...] = ()
    stretch: bool = False
    mask: bool = False
    overlay: bool = False
    zoom: tuple[int, int, int, int] | None = None
    save_grid: str | None = None
    table: str | None = None

    def __post_init__(self) -> None:
        for name in self.formats:
            check_choice("format", name, FORMATS)
        self._check_output()
        check_grid_name(self.save_grid)
        if self.stretch and self.chosen_formats == ("npy",):
            raise UsageError("--stretch is for image formats, and npy keeps the values; drop it")
        if self.zoom and not (self.overlay or self.mask):
            raise UsageError("--zoom chooses a picture's region; add --overlay or --mask")
        if self.table is not None and suffix_of(self.table) not in (".csv", ".npz"):
            raise UsageError(f"--table {self.table} must end in .csv or .npz")

    def _check_output(self) -> None:
        if not self.output:
            raise UsageError("-o is empty; give a file, a folder or -")
        if self.output == STDIO and (self.mask or self.overlay or len(self.formats) > 1):
            raise UsageError(
                "-o - carries one file; use a folder for a mask, overlay or more formats"
            )
        if self.folder is None and self.output != STDIO and self.file_format not in FORMATS:
            raise UsageError(
                f"-o {self.output}: {suffix_of(self.output)} cannot be written; "
                f"use one of .{', .'.join(FORMATS)}, or a folder"
            )
        if self.file_format and self.formats not in ((), (self.file_format,)):
            raise UsageError(
                f"-o {self.output} is one {self.file_format} file, but --format asks for "
                f"{','.join(self.formats)}; drop --format, or give -o a folder"
            )

    @property
    def file_format(self) -> str | None:
        """What the extension of `output` names, unless that is a folder."""
        name = suffix_of(self.output)[1:]
        if f".{name}" not in _NO_FOLDER or os.path.isdir(self.output):
            return None
        return FORMAT_ALIASES.get(name, name)

    @property
    def folder(self) -> str | None:
        return None if self.output == STDIO or self.file_format else self.output

    @property
    def chosen_formats(self) -> tuple[str, ...]:
        """Empty where each input's own default applies."""
        return (self.file_format,) if self.file_format else self.formats


@dataclass(frozen=True)
class Recipe:
    """Everything that decides one input's results. Without `grid`, it is Weldon pooling alone."""

    read: ReadSettings
    write: WriteSettings
    grid: GridSettings | None = None
    load_grid: str | None = None
    seed_per_file: bool = False
    pool: PoolSettings = field(default_factory=PoolSettings)
    weldon: WeldonSettings | None = None
    channels: slice | None = None

    def __post_init__(self) -> None:
        self._check_labels()
        scored = self.weldon is not None and self.weldon.alpha is not None
        if self.grid is None:
            if self.write.chosen_formats not in ((), ("npy",)):
                raise UsageError("a Weldon result is no image, so its only format is npy")
            if scored and self.write.mask:
                raise UsageError("a score is a mean, so it has no mask; drop --score or --mask")
            if self.write.zoom and not self.write.overlay:
                raise UsageError("--zoom chooses a picture's region; add --overlay")
            return
        if self.write.mask and self.pool.reduce == "mean" and (self.weldon is None or scored):
            raise UsageError("a mean has no winner, so it has no mask; drop --mask or use max")
        if self.weldon and self.write.output == STDIO:
            raise UsageError("-o - carries one file; use a folder for --weldon-k")
        if self.seed_per_file and self.grid.random_u is not None:
            raise UsageError("-u fixes the grid, so --seed-per-file would have no effect")

    def _check_labels(self) -> None:
        if not self.read.labels:
            return
        for refused, what in (
            (self.pool.reduce == "mean", "--reduce mean"),
            ("jpg" in self.write.chosen_formats, "lossy jpg"),
            (self.write.stretch, "--stretch"),
        ):
            if refused:
                raise UsageError(f"{what} would invent classes, so --labels refuses it")

    @property
    def command(self) -> str:
        return "weldon" if self.grid is None else "pool"


@dataclass(frozen=True)
class BatchSettings:
    """How to go through the inputs. None of it changes a result."""

    jobs: int | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    resume: bool = False
    dry_run: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise UsageError(f"--jobs {self.jobs} would do nothing; give at least 1")
        if self.jobs is not None and self.scheduler is not None:
            raise UsageError("with --scheduler the cluster's size decides; drop --jobs")
