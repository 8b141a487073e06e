"""`check` on an input, their result and perhaps their mask."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, BinaryIO, Self

import numpy as np

from fracpool_cli.checking.comparison import Comparison
from fracpool_cli.checking.differences import ValuesAndMask, their_result
from fracpool_cli.engine.arrays.dtypes import Array, DType, dtype_name
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.formats import format_of
from fracpool_cli.files.gridfile import grid_fields, grid_json
from fracpool_cli.files.names import read_channel_names
from fracpool_cli.files.staging import save_file
from fracpool_cli.image import Axis, Header, Image, Origin
from fracpool_cli.library import options
from fracpool_cli.library.grid_request import GridRequest
from fracpool_cli.library.options import Given, build
from fracpool_cli.library.requests import InputFile, Result, WorkFiles, for_ranking, single_array
from fracpool_cli.library.saving import write_picture
from fracpool_cli.library.tensors import plain_array, split_masked
from fracpool_cli.operations.channels import as_bag, select
from fracpool_cli.operations.check import check_pooling, check_ranking, their_values
from fracpool_cli.operations.pool import pool_image
from fracpool_cli.operations.report import Report
from fracpool_cli.operations.rules import alpha_channel, as_pool_input, rules_for
from fracpool_cli.operations.weldon import instances_of, rank_bags
from fracpool_cli.settings import outputs as kinds
from fracpool_cli.settings.bags import BagSettings
from fracpool_cli.settings.comparing import Tolerance
from fracpool_cli.settings.files import STDIO, ReadSettings, WriteSettings, suffix_of
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import PoolSettings, WeldonSettings
from fracpool_cli.settings.options import BAGS
from fracpool_cli.settings.outputs import Output
from fracpool_cli.settings.pictures import PictureSettings
from fracpool_cli.settings.recorded import recorded

if TYPE_CHECKING:
    from fracpool_cli.render.views import PoolView, WeldonView

_RAW_SUFFIXES = (".bin", ".raw", ".dat")
_PART = "check"


@dataclass(frozen=True, kw_only=True)
class CheckRequest(GridRequest):
    """With `weldon` it checks Weldon pooling, and the grid and `pool` are not used."""

    command = "check"
    theirs: Any
    """A path or an array, as is `their_mask` if there is one."""
    their_mask: Any
    their_reading: ReadSettings
    their_mask_key: str | None
    tolerance: Tolerance
    pool: PoolSettings
    weldon: WeldonSettings | None
    bags: BagSettings

    @classmethod
    def of(
        cls, given: Given, write: WriteSettings, x: Any, theirs: Any, mask: Any, grid: Any = None
    ) -> Self:
        x, theirs, mask = (
            os.fspath(p) if isinstance(p, os.PathLike) else p for p in (x, theirs, mask)
        )
        _check_options(given, [path for path in (x, theirs, mask) if isinstance(path, str)], grid)
        if mask is None:
            options.refuse(given, ["their_mask_key"], "picks an array in --their-mask; give that")
        weldon, layers = options.weldon_settings(given), options.grid_of(given, grid)
        read = options.bag_reading(given) if weldon else build(ReadSettings, given)
        their_reading = ReadSettings(key=given.get("their_key"), max_pixels=read.max_pixels)
        # A shape and a dtype describe the input, unless only their result needs them.
        if read.shape and _has_format(x) and isinstance(theirs, str) and not _has_format(theirs):
            their_reading = replace(their_reading, shape=read.shape, dtype=read.dtype)
            read = replace(read, shape=None, dtype=None)
        return cls(
            read=read,
            write=write,
            pictures=build(PictureSettings, given),
            grid=layers,
            load_grid=given.get("load_grid"),
            seed_per_file=bool(given.get("seed_per_file")),
            theirs=theirs,
            their_mask=mask,
            their_reading=their_reading,
            their_mask_key=given.get("their_mask_key"),
            tolerance=build(Tolerance, given),
            pool=PoolSettings() if weldon else options.pool_settings(given, layers.like),
            weldon=weldon,
            bags=build(BagSettings, given),
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seed_per_file and isinstance(self.grid, GridSettings) and self.grid.seed is None:
            raise UsageError("--seed-per-file derives a seed from the run's; give that with --seed")
        kinds.check_pictures(self.pictures, mask_map=False)
        file, endings = self.write.file, [output.ending for output in self._pictures()]
        if file and [suffix_of(file)] != [suffix_of(ending) for ending in endings]:
            names = " and ".join(ending.removeprefix(f".{_PART}.") for ending in endings)
            raise UsageError(f"-o {file} cannot hold {names}; give a folder")

    @property
    def settings(self) -> dict[str, object]:
        own = recorded(self.weldon, self.bags) if self.weldon else recorded(self.pool)
        return {
            **recorded(self.read, self.write, self.tolerance, self.pictures),
            **({} if self.weldon else self.grid_settings),
            **own,
            "theirs": self.theirs,
            "their_mask": self.their_mask,
            "their_key": self.their_reading.key,
            "their_mask_key": self.their_mask_key,
        }

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        others = (self.theirs, self.their_mask, self.bags.names)
        return (*super().shared_inputs, *(path for path in others if isinstance(path, str)))

    @property
    def details(self) -> dict[str, object]:
        return {"agree": None, "causes": []}

    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        image = single_array(source.open(self.read, stack))
        if image.companions:
            raise FracpoolError("it holds several bags, but a check is of one; choose with --key")
        if self.weldon:
            names = read_channel_names(self.bags.names) if self.bags.names else ()
            image = as_bag(for_ranking(image, stack), self.read, False, names)
        else:
            image = as_pool_input(image, self.pool, self.read.layout, self.grid.like)
        return [image, *self.open_theirs(source, image.header, stack)]

    def open_theirs(self, source: InputFile, ours: Header, stack: ExitStack) -> list[Image]:
        """Their result, and their mask if there is one."""
        reading = self.their_reading
        if self.weldon is None and reading.shape is None:
            key = reading.key or (ours.origin.key if _same_format(self.theirs, ours) else None)
            reading = replace(
                reading, labels=ours.is_labels, no_orient=self.read.no_orient, key=key
            )
        found = [_opened(source, "their result", self.theirs, reading, stack)]
        if self.their_mask is not None:
            reading = ReadSettings(key=self.their_mask_key, max_pixels=self.read.max_pixels)
            mask = self.their_mask
            if not isinstance(mask, str):
                mask = plain_array("their_mask", mask, masked_as=-1)
            found.append(_opened(source, "their mask", mask, reading, stack))
        return found

    def outputs(self, source: InputFile, images: Sequence[Image]) -> list[Output]:
        return [*self._pictures(), *([kinds.GRID_FILE] if self.write.save_grid else [])]

    def run(
        self, source: InputFile, images: Sequence[Image], work_files: WorkFiles | None
    ) -> CheckResult:
        image, theirs = images[0], self._their_result(images)
        if self.weldon is not None:
            return self._check_ranking(source, image, theirs, self.weldon)
        grid = self.grid_for(source)
        rules = rules_for(image, self.pool, self.read, grid)
        found, layers, warnings = check_pooling(image, rules, grid, theirs, self.tolerance)
        view = None
        if self._pictures():
            from fracpool_cli.operations.views import pool_view

            pooled = pool_image(image, layers, rules, self.pool.reduction.has_winner)
            view = pool_view(image, source.title, [pooled], self.pictures)
        return CheckResult(found, theirs, layers, warnings, view)

    def _check_ranking(
        self, source: InputFile, image: Image, theirs: ValuesAndMask, settings: WeldonSettings
    ) -> CheckResult:
        selection = select(image, settings, self.bags.channels, self.read.coords)
        alpha = alpha_channel(image.header, self.read)
        instances = instances_of(image, selection.settings, alpha, selection.channels)
        found, view = check_ranking(instances, theirs, self.tolerance), None
        if self._pictures():
            from fracpool_cli.operations.views import weldon_view

            ranked = rank_bags(instances, image.header, masks=True)
            view = weldon_view(image, source.title, ranked, selection, self.pictures)
        return CheckResult(found, theirs, None, list(selection.warnings), view)

    def _pictures(self) -> list[Output]:
        found = kinds.still_pictures(self.pictures, False, _PART)
        if self.pictures.view:
            found.append(kinds.PAGE._replace(part=_PART))
        return [output._replace(is_result=self.write.file is not None) for output in found]

    def _their_result(self, images: Sequence[Image]) -> ValuesAndMask:
        """A bare file has the input's dtype, and a bare mask whatever width its size allows."""
        header = images[0].header
        if _is_bare(self.theirs) and self.their_reading.shape is None:
            values = _from_bytes(images[1].whole(), header.dtype, f"their result {self.theirs}")
        else:
            values = their_values(images[1], header, None if self.weldon else self.pool.reduction)
        mask = images[2].whole() if images[2:] else None
        if mask is not None and _is_bare(self.their_mask):
            width = mask.size // values.size
            dtype = np.dtype(f"<i{width if width in (1, 2, 8) else 4}")
            mask = _from_bytes(mask, dtype, f"their mask {self.their_mask}")
        return their_result(values, mask)


class CheckResult(Result):
    def __init__(
        self,
        found: Comparison,
        theirs: ValuesAndMask,
        layers: Layers | None,
        warnings: list[str],
        view: PoolView | WeldonView | None,
    ) -> None:
        super().__init__(Report(lines=str(found).splitlines()), found.values.shape)
        self.comparison, self._layers, self._view = found, layers, view
        self.report.add(warnings)
        self.report.details = _details(found, theirs) | (grid_fields(layers) if layers else {})
        if found.unsettled is not None:
            self.report.details["seed"] = None

    def save_grid(self, path: str, inputs: Sequence[str]) -> None:
        assert self._layers is not None
        save_file(path, grid_json(self._layers), inputs)

    def write_output(self, output: Output, file: BinaryIO, name: str) -> None:
        if self._layers is not None and output == kinds.GRID_FILE:
            file.write(grid_json(self._layers))
            return
        from fracpool_cli.operations.views import with_comparison

        assert self._view is not None
        write_picture(file, output, with_comparison(self._view, self.comparison))


def _check_options(given: Given, paths: list[str], grid: Any) -> None:
    for path in filter(os.path.isdir, paths):
        raise UsageError(f"{path} is a folder, but a check is of one input and one result")
    if paths.count(STDIO) > 1:
        raise UsageError("only one file can come from standard input; name the others")
    if given.get("k") is None:
        options.refuse(given, (option.field for option in BAGS), "is for Weldon pooling; add -k")
        return
    names = [*options.field_names(GridSettings), "load_grid", "save_grid", "reduce", "priority"]
    why = "is for fractional pooling, but -k checks Weldon pooling; a kernel is --kernel-size"
    reduce = None if given.get("reduce") == PoolSettings.reduce else given.get("reduce")
    options.refuse({**given, "grid": grid, "reduce": reduce}, [*names, "grid"], why)


def _opened(
    source: InputFile, role: str, given: Any, reading: ReadSettings, stack: ExitStack
) -> Image:
    """A file, or an array whose axes have no names."""
    if isinstance(given, str):
        if _is_bare(given) and reading.shape is None:
            size = max(1, os.path.getsize(given))
            reading = ReadSettings(shape=(size,), dtype="uint8", max_pixels=reading.max_pixels)
        return single_array(source.open_other(given, role, reading, stack))
    values, masked = split_masked(role, given)
    header = Header(tuple(map(Axis, values.shape)), values.dtype, Origin("array"))
    return Image(header, values.__getitem__, invalid=None if masked is None else masked.__getitem__)


def _format_name(path: Any) -> str | None:
    """The format of a regular file that says what it is."""
    try:
        return format_of(path).name if isinstance(path, str) and os.path.isfile(path) else None
    except (FracpoolError, OSError):
        return None


def _has_format(path: Any) -> bool:
    return not isinstance(path, str) or _format_name(path) is not None


def _same_format(path: Any, ours: Header) -> bool:
    """True for a netCDF result, which has its input's variables under their own names."""
    return ours.origin.format == "netcdf" and _format_name(path) in ("netcdf", "hdf5")


def _is_bare(path: Any) -> bool:
    is_raw = isinstance(path, str) and suffix_of(path) in _RAW_SUFFIXES
    return is_raw and os.path.isfile(path) and not _has_format(path)


def _from_bytes(data: Array, dtype: DType, what: str) -> Array:
    if data.size % dtype.itemsize:
        raise FracpoolError(
            f"{what} has {data.size:,} bytes, which is no whole number of {dtype_name(dtype)}"
        )
    return data.view(dtype)


def _details(found: Comparison, theirs: ValuesAndMask) -> dict[str, object]:
    wrong = {"values_differing": found.wrong_values, "mask_differing": found.wrong_mask}
    inferred = {"fits": [fit._asdict() for fit in found.fits], "unsettled": found.unsettled}
    return {
        "agree": found.agree,
        "their_shape": list(theirs.values.shape),
        **{name: None if each is None else int(each.sum()) for name, each in wrong.items()},
        "first_difference": found.first and list(found.first),
        "causes": found.causes,
        "explanations": found.explanations,
        "inferred": None if found.unsettled is None else inferred,
    }
