"""`check`: compare someone's result with what `pool` or `weldon` gives for the input."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from fracpool_cli.checking.comparison import Comparison, layers_of
from fracpool_cli.checking.differences import ValuesAndMask
from fracpool_cli.checking.pooling import check_on_layers, check_on_settings
from fracpool_cli.checking.trial import Trial
from fracpool_cli.checking.weldon import WeldonTrial, check_weldon
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.grids.layers import Layers, grid_fields
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.names import read_channel_names
from fracpool_cli.image import Header, Image
from fracpool_cli.operations import outputs
from fracpool_cli.operations.bags import instances_of, rank_bags
from fracpool_cli.operations.channels import select
from fracpool_cli.operations.cohorts import bags_in, open_bags, padded_together, rank_each
from fracpool_cli.operations.fractional import alpha_channel, as_pool_input, make_pooler, pool_image
from fracpool_cli.operations.grids import grid_of, in_input_terms, layers_for
from fracpool_cli.operations.operation import (
    GridOperation,
    InputFile,
    Plan,
    WorkFiles,
    only_paths,
    single_array,
)
from fracpool_cli.operations.record import Record, bag_messages
from fracpool_cli.operations.theirs import format_name, open_theirs, read_theirs
from fracpool_cli.settings.building import (
    Given,
    bag_reading,
    build,
    field_names,
    pool_settings,
    refuse,
    weldon_settings,
)
from fracpool_cli.settings.files import STDIO, ReadSettings, WriteSettings, suffix_of
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import BagSettings, PoolSettings, Tolerance, WeldonSettings
from fracpool_cli.settings.options import BAGS
from fracpool_cli.settings.outputs import Output, PictureSettings, check_pictures
from fracpool_cli.settings.recorded import recorded

if TYPE_CHECKING:
    from fracpool_cli.render.views import PoolView, WeldonView


class Checked(NamedTuple):
    """What `check` found."""

    comparison: Comparison
    ours: PoolView | WeldonView | None = None
    """Our own pooling, if there are pictures to draw."""

    @property
    def layers(self) -> Layers:
        """The layers that were given, drawn or inferred. Weldon pooling has none."""
        return layers_of(self.comparison)

    def view(self, part: str) -> PoolView | WeldonView:
        """Our pooling with the differences marked, to draw."""
        from fracpool_cli.operations.views import with_comparison

        assert self.ours is not None
        return with_comparison(self.ours, self.comparison)


@dataclass(frozen=True, kw_only=True)
class CheckOperation(GridOperation[Checked]):
    """Check one result. Its images are the input, their result and perhaps their mask.

    With `weldon` it checks Weldon pooling, and the grid and `pool` are not used.
    """

    command = "check"
    theirs: str | Image
    their_mask: str | Image | None
    their_reading: ReadSettings
    their_mask_key: str | None
    tolerance: Tolerance
    pool: PoolSettings
    weldon: WeldonSettings | None
    bags: BagSettings

    @classmethod
    def of(
        cls,
        given: Given,
        write: WriteSettings,
        path: str | None,
        theirs: str | Image,
        mask: str | Image | None,
        grid: Any = None,
    ) -> Self:
        """Build it from parsed options. `path` is the input's, unless that is an array."""
        _check_options(given, only_paths(path, theirs, mask), grid)
        if mask is None:
            refuse(given, ["their_mask_key"], "picks an array in --their-mask; give that")
        weldon, grid = weldon_settings(given), grid_of(given, grid)
        read = bag_reading(given) if weldon else build(ReadSettings, given)
        their_reading = ReadSettings(key=given.get("their_key"), max_pixels=read.max_pixels)
        # A shape and a dtype describe the input, unless only their result needs them.
        is_theirs_raw = isinstance(theirs, str) and not format_name(theirs)
        if read.shape and is_theirs_raw and (path is None or format_name(path)):
            their_reading = replace(their_reading, shape=read.shape, dtype=read.dtype)
            read = replace(read, shape=None, dtype=None)
        files = (given.get("random_u"), given.get("load_grid"), theirs, mask, given.get("names"))
        return cls(
            read=read,
            write=write,
            pictures=build(PictureSettings, given),
            shared_inputs=only_paths(*files),
            grid=grid,
            load_grid=given.get("load_grid"),
            seed_per_file=bool(given.get("seed_per_file")),
            theirs=theirs,
            their_mask=mask,
            their_reading=their_reading,
            their_mask_key=given.get("their_mask_key"),
            tolerance=build(Tolerance, given),
            pool=PoolSettings() if weldon else pool_settings(given, grid.like),
            weldon=weldon,
            bags=build(BagSettings, given),
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seed_per_file and isinstance(self.grid, GridSettings) and self.grid.seed is None:
            raise UsageError("--seed-per-file derives a seed from the run's; give that with --seed")
        check_pictures(self.pictures)
        file, pictures = self.write.file, self._picture_files
        if file and [suffix_of(file)] != [f".{each.extension}" for each in pictures]:
            names = " and ".join(f"{each.kind}.{each.extension}" for each in pictures)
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
    def details(self) -> dict[str, object]:
        return {"agree": None, "causes": []}

    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        image = source.open(self.read, stack)
        if self.weldon:
            names = read_channel_names(self.bags.names) if self.bags.names else ()
            image = open_bags(image, self.read, False, names, stack)
        else:
            image = as_pool_input(single_array(image), self.pool, self.read.layout, self.grid.like)
        return [image, *self.open_theirs(source, image.header, stack)]

    def open_theirs(self, source: InputFile, ours: Header, stack: ExitStack) -> list[Image]:
        """Open their result, and their mask if there is one."""
        reading = self.their_reading
        if self.weldon is None and reading.shape is None:
            # A netCDF result has its input's variables under their own names.
            has_our_keys = ours.origin.format == "netcdf" and format_name(self.theirs) in (
                "netcdf",
                "hdf5",
            )
            key = reading.key or (ours.origin.key if has_our_keys else None)
            reading = replace(
                reading, labels=ours.is_labels, no_orient=self.read.no_orient, key=key
            )
        found = [open_theirs(source, "their result", self.theirs, reading, stack)]
        if self.their_mask is not None:
            reading = ReadSettings(key=self.their_mask_key, max_pixels=self.read.max_pixels)
            found.append(open_theirs(source, "their mask", self.their_mask, reading, stack))
        return found

    def plan(self, source: InputFile, images: Sequence[Image], last: Plan | None = None) -> Plan:
        return Plan(source, images, [*self._picture_files, *outputs.grid_files(self.write)])

    def run(self, plan: Plan, work_files: WorkFiles | None, record: Record) -> Checked:
        image, their_values, *their_mask = plan.images
        reduction = None if self.weldon else self.pool.reduction
        theirs = read_theirs(their_values, next(iter(their_mask), None), image.header, reduction)
        if self.weldon is None:
            checked = self._check_pooling(plan.source, image, theirs, record)
        else:
            checked = self._check_ranking(plan.source, image, theirs, self.weldon, record)
        _report_comparison(checked, theirs, record)
        return checked

    def _check_pooling(
        self, source: InputFile, image: Image, theirs: ValuesAndMask, record: Record
    ) -> Checked:
        if self.pool.reduction.averages and (image.weights or image.header.kind.is_circular):
            which = "weighted by cell areas" if image.weights else "circular"
            raise FracpoolError(f"its mean is {which}, and only a plain mean can be checked")
        grid = self.grid_for(source, self.grid)
        pooler = make_pooler(image, grid, self.pool, self.read, self.pool.reduction.has_winner)
        trial = Trial(
            image.whole(),
            pooler.layout,
            theirs,
            pooler.settings,
            grid.like,
            self.tolerance,
            image.missing() or Missing(),
            pooler.statistics,
        )
        if isinstance(grid, Layers):
            comparison = check_on_layers(trial, layers_for(image.header, grid))
        else:
            comparison = check_on_settings(trial, in_input_terms(grid, image.header))
        layers = layers_of(comparison)
        record.add(layers.warnings)
        if not self._picture_files:
            return Checked(comparison)
        from fracpool_cli.operations.views import pool_view

        pooled = pool_image(image, pooler._replace(layers=layers))
        return Checked(comparison, pool_view(source.title, [pooled], self.pictures))

    def _check_ranking(
        self,
        source: InputFile,
        image: Image,
        theirs: ValuesAndMask,
        settings: WeldonSettings,
        record: Record,
    ) -> Checked:
        channels, coords = self.bags.channels, self.read.coords
        if image.companions:  # Like `weldon`, leave out the bags that fail.
            bags = rank_each(bags_in(image), settings, channels, self.read, own := Record())
            record.add(f"bag {name} is left out: {why}" for name, why in bag_messages(own)[1])
            image = padded_together([bag.image for bag in bags if bag])
            coords = coords if isinstance(coords, slice) else None
        selection = select(image, settings, channels, coords)
        record.add(selection.warnings)
        alpha = alpha_channel(image.header, self.read)
        instances = instances_of(image, selection.settings, alpha, selection.channels)
        comparison = check_weldon(WeldonTrial(*instances), theirs, self.tolerance)
        if not self._picture_files:
            return Checked(comparison)
        from fracpool_cli.operations.views import weldon_view

        ranked = rank_bags(instances, image.header, masks=True)
        view = weldon_view(image, source.title, ranked, selection, self.pictures)
        return Checked(comparison, view)

    @property
    def _picture_files(self) -> list[Output]:
        look, part = self.pictures, self.command
        found = [*outputs.still_pictures(look, part), *outputs.pages(look, part)]
        return [output._replace(is_result=self.write.file is not None) for output in found]


def _check_options(given: Given, paths: Sequence[str], grid: Any) -> None:
    """Refuse folders, two files from standard input, and options of the other kind of pooling."""
    for path in filter(os.path.isdir, paths):
        raise UsageError(f"{path} is a folder, but a check is of one input and one result")
    if paths.count(STDIO) > 1:
        raise UsageError("only one file can come from standard input; name the others")
    if given.get("k") is None:
        refuse(given, (option.field for option in BAGS), "is for Weldon pooling; add -k")
        return
    names = [*field_names(GridSettings), "load_grid", "save_grid", "reduce", "priority"]
    why = "is for fractional pooling, but -k checks Weldon pooling; a kernel is --kernel-size"
    reduce = None if given.get("reduce") == PoolSettings.reduce else given.get("reduce")
    refuse({**given, "grid": grid, "reduce": reduce}, [*names, "grid"], why)


def _report_comparison(checked: Checked, theirs: ValuesAndMask, record: Record) -> None:
    """Put the report's lines and its facts into the record."""
    found = checked.comparison
    wrong = {"values_differing": found.wrong_values, "mask_differing": found.wrong_mask}
    inferred = {"fits": [fit._asdict() for fit in found.fits], "unsettled": found.unsettled}
    record.lines += str(found).splitlines()
    record.output_shape = list(found.values.shape)
    record.details |= {
        "agree": found.agree,
        "their_shape": list(theirs.values.shape),
        **{name: None if each is None else int(each.sum()) for name, each in wrong.items()},
        "first_difference": found.first and list(found.first),
        "causes": found.causes,
        "explanations": found.explanations,
        "inferred": None if found.unsettled is None else inferred,
    }
    if checked.layers.grids:
        record.details |= grid_fields(checked.layers)
    if found.unsettled is not None:
        record.details["seed"] = None
