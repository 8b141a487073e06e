"""`weldon`: its settings, the plan for one input, the run, and the files that it writes."""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_bfloat16
from fracpool_cli.engine.backends import backend_name
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.names import read_channel_names
from fracpool_cli.files.table import MOST_SHOWN, Rows
from fracpool_cli.image import Header, Image, axes_from
from fracpool_cli.operations import outputs
from fracpool_cli.operations.bags import RankedBags, instances_of, join_bags
from fracpool_cli.operations.channels import channel_names
from fracpool_cli.operations.cohorts import Bag, bags_in, open_bags, rank_each
from fracpool_cli.operations.layouts import as_photo
from fracpool_cli.operations.operation import InputFile, Operation, Plan, WorkFiles, only_paths
from fracpool_cli.operations.pairs import PartnerSearch
from fracpool_cli.operations.record import Record
from fracpool_cli.settings import outputs as kinds
from fracpool_cli.settings.building import Given, bag_reading, build, weldon_settings
from fracpool_cli.settings.files import SAME, ReadSettings, WriteSettings, suffix_of
from fracpool_cli.settings.operators import BagSettings, WeldonSettings
from fracpool_cli.settings.outputs import PICTURE_FORMATS, Output, PictureSettings
from fracpool_cli.settings.recorded import recorded

if TYPE_CHECKING:
    from fracpool_cli.render.tilemap import Photo
    from fracpool_cli.render.views import WeldonView

_FORMATS = ("npy", "safetensors", "bin", "h")
_ARRAY_SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".safetensors", ".mat")
_LONGEST_PART = 80
_OTHER_COMMANDS_PARTS = re.compile(r"v\d+|check|weldon")


class RankedFile(NamedTuple):
    """What `weldon` made of one input."""

    operation: WeldonOperation
    source: InputFile
    bags: Mapping[str, Bag]
    """Those that did not fail, by the `part` of their pictures."""
    ranked: RankedBags
    """The rows of all of them."""
    photo: Photo | None = None

    @property
    def first(self) -> Bag:
        return next(iter(self.bags.values()))

    @property
    def row_names(self) -> list[str]:
        return [name for bag in self.bags.values() for name in bag.row_names]

    def view(self, part: str) -> WeldonView:
        return self.view_of(self.bags.get(part, self.first), self.operation.pictures)

    def view_of(self, bag: Bag, look: PictureSettings) -> WeldonView:
        """What the pictures of a bag show."""
        from fracpool_cli.operations.views import weldon_view

        title = self.source.title
        if bag.image.bag_name is not None:
            title += f"[{bag.image.bag_name}]"
        return weldon_view(
            bag.image,
            title,
            bag.ranked,
            bag.selection,
            look,
            photo=self.photo,
            top=self.operation.bags.top,
            index_page=self.source.index_page,
        )


@dataclass(frozen=True, kw_only=True)
class WeldonOperation(Operation[RankedFile]):
    """Its images are the input, as `open_bags` gives it, and with `--on` the photo."""

    command = "weldon"
    weldon: WeldonSettings
    bags: BagSettings
    names: tuple[str, ...]
    ranks: Array | None = None
    """From Python, the array to rank by."""

    @classmethod
    def of(cls, given: Given, write: WriteSettings) -> Self:
        """Build it from parsed options."""
        if (weldon := weldon_settings(given)) is None:
            raise UsageError("Weldon pooling needs a k; give a count, or a share of the instances")
        bags, search = build(BagSettings, given), None
        if bags.on is not None and os.path.isdir(bags.on):
            search = PartnerSearch("--on", bags.on, "photo", unsuitable=_ARRAY_SUFFIXES)
        return cls(
            read=bag_reading(given),
            write=write,
            pictures=build(PictureSettings, given),
            shared_inputs=only_paths(bags.names, None if search else bags.on),
            partner_search=search,
            weldon=weldon,
            bags=bags,
            names=read_channel_names(bags.names) if bags.names else (),
        )

    def __post_init__(self) -> None:
        look, write = self.pictures, self.write
        if not set(write.formats) <= {*_FORMATS, SAME}:
            raise UsageError(
                f"a Weldon result is no image; its formats are {', '.join(_FORMATS)}, and "
                "--overlay draws it"
            )
        if self.weldon.alpha is not None and write.mask:
            raise UsageError("a score is a mean, so it has no mask; drop --score or --mask")
        if self.bags.on_scale is not None and self.bags.on is None:
            raise UsageError("--on-scale places tiles on a thumbnail; add --on")
        if self.bags.on_box is not None and self.bags.on is None:
            raise UsageError("--on-box places a map on a photo; add --on")
        kinds.check_pictures(look, has_still=is_picture_name(write.file))
        write.check_single_stream(write.mask or look.overlay or look.view)

    @property
    def settings(self) -> dict[str, object]:
        return recorded(self.read, self.write, self.weldon, self.pictures, self.bags)

    def with_output_file(self, path: str) -> Self:
        if is_picture_name(path):
            return replace(self, write=replace(self.write, file=path))
        return super().with_output_file(path)

    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        image, path = source.open(self.read, stack), source.partner or self.bags.on
        if self.ranks is not None:
            image = replace(image, ranks=self.ranks)
        image = open_bags(image, self.read, path is not None, self.names, stack)
        if path is None:
            return [image]
        if len(bags_in(image)) > 1:
            raise UsageError("--on is one bag's photo, but this file holds several bags; drop it")
        reading = ReadSettings(max_pixels=self.read.max_pixels, no_orient=self.read.no_orient)
        return [image, as_photo(source.open_other(path, "photo", reading, stack))]

    def plan(self, source: InputFile, images: Sequence[Image], last: Plan | None = None) -> Plan:
        parts, look = self._parts(images[0]), self.pictures
        files = self._result_files(len(parts))
        if self.write.mask:
            files.append(_MaskFile(kinds.WELDON_MASK, "npy"))
        for part in parts:
            for picture in (*outputs.still_pictures(look, part), *outputs.pages(look, part)):
                if picture.extension != files[0].extension:
                    files.append(_BagPictureFile(*picture))
        return Plan(source, images, files)

    def run(self, plan: Plan, work_files: WorkFiles, record: Record) -> RankedFile:
        image = plan.images[0]
        ranked = rank_each(
            bags_in(image),
            self.weldon,
            self.bags.channels,
            self.read,
            record,
            partial(work_files, ""),
            needs_mask=self.write.table is not None,
        )
        bags = {part: bag for part, bag in zip(self._parts(image), ranked, strict=True) if bag}
        joined = join_bags(
            [bag.ranked for bag in bags.values()],
            [f"bag {bag.image.bag_name}" for bag in bags.values()],
            image.missing(tuple(slice(0, 1) for _ in image.header.axes)),
        )
        result = RankedFile(self, plan.source, bags, joined)
        if self.bags.on is not None:
            from fracpool_cli.operations.evidence import place_photo

            name, coords = (
                os.path.basename(plan.source.partner or self.bags.on),
                result.first.selection.coords,
            )
            photo = place_photo(plan.images[1], name, image.header, coords, self.bags)
            result = result._replace(photo=photo)
        record.output_shape = record.details["weldon_shape"] = list(joined.values.shape)
        record.details["backend"] = backend_name(image.header.dtype)
        record.settings = record.settings | {
            "nan_policy": joined.settings.nan_policy or "propagate"
        }
        if image.bag_name is not None:
            record.details["bags"] = [bag.image.bag_name for bag in bags.values()]
        if self.bags.top is not None:
            _report_top(result, record)
        if self.write.table or (joined.values.size <= MOST_SHOWN and self.bags.top is None):
            record.rows = _table_rows(result)
        return result

    def _result_files(self, bag_count: int) -> list[Output]:
        """The values in each format, or the picture that `-o` names."""
        file = self.write.file
        if file and is_picture_name(file):
            if bag_count > 1:
                raise FracpoolError(
                    f"-o {file} is one picture, but it holds {bag_count} bags; "
                    "give --overlay, and -o a folder"
                )
            return [outputs.PictureFile(kinds.OVERLAY, suffix_of(file)[1:], is_result=True)]
        formats = dict.fromkeys("npy" if name == SAME else name for name in self.write.formats)
        return [
            (_HeaderFile if name == "h" else _ValuesFile)(kinds.WELDON, name, is_result=True)
            for name in formats or ["npy"]
        ]

    def _parts(self, image: Image) -> list[str]:
        """What tells each bag's pictures apart, from one another and from other commands'.

        A part has only letters and digits, so that no bag's name can lead out of the folder.
        """
        if image.bag_name is None:
            return [self.command if self.write.folder else ""]
        names = (bag.bag_name or "" for bag in bags_in(image))
        parts = [re.sub(r"[^\w+-]", "_", name)[:_LONGEST_PART] for name in names]
        uses = Counter(part.casefold() for part in parts)

        def is_taken(part: str) -> bool:
            return uses[part] > 1 or not part or bool(_OTHER_COMMANDS_PARTS.fullmatch(part))

        return [f"{p}~{at}" if is_taken(p.casefold()) else p for at, p in enumerate(parts)]


def is_picture_name(path: str | None) -> bool:
    """True if `-o path` asks for the picture in place of the values."""
    return path is not None and suffix_of(path)[1:] in PICTURE_FORMATS


class _ValuesFile(Output):
    def write(self, result: RankedFile, file: BinaryIO, name: str) -> None:
        values, origin = result.ranked.values, result.first.image.header.origin
        header = Header(axes_from(values.shape, "NC"), values.dtype, origin)
        outputs.write_result(file, self.extension, Image(header, values.__getitem__))


class _MaskFile(Output):
    def write(self, result: RankedFile, file: BinaryIO, name: str) -> None:
        assert result.ranked.mask is not None
        outputs.write_array(file, result.ranked.mask, result.first.image.header)


class _BagPictureFile(outputs.PictureFile):
    def applies_to(self, result: RankedFile) -> bool:
        return self.part in result.bags


class _HeaderFile(Output):
    """A C header with the input and the result."""

    def write(self, result: RankedFile, file: BinaryIO, name: str) -> None:
        from fracpool_cli.files.codecs.c_header import write_vector

        if len(result.bags) > 1:
            raise FracpoolError("a C header holds one input array; choose one bag with --key")
        image, selection, ranked = result.first
        write_vector(
            file,
            name=name,
            x=instances_of(image, selection.settings, None, selection.channels).values,
            layout=image.header.layout,
            layers=(),
            values=ranked.values,
            mask=ranked.mask if ranked.settings.alpha is None else None,
            facts=(f"Weldon k {ranked.settings.k}",),
        )


def _table_rows(result: RankedFile) -> Rows | None:
    """The input's part of a table."""
    ranked, bags = result.ranked, list(result.bags.values())
    if ranked.mask is None:
        return None
    ends = np.cumsum([len(bag.ranked.values) for bag in bags])
    masks = np.split(ranked.mask, ends[:-1])
    places = [bag.places(mask) for bag, mask in zip(bags, masks, strict=True)]
    if len({each.shape[2] for each in places}) > 1:  # Only some bags have coordinates.
        places = [each[..., :0] for each in places]
    channels, names = bags[0].selection.channels, channel_names(bags[0].image.header)
    return Rows(
        # No reader of tables knows bfloat16, and float32 holds it exactly.
        as_numbers(ranked.values) if is_bfloat16(ranked.values.dtype) else ranked.values,
        ranked.mask,
        as_numbers(np.concatenate(places)),
        channels,
        tuple(names[channel] for channel in channels) if names else (),
        tuple(result.row_names),
        ranked.ranks[0],
        ranked.settings.alpha is not None,
    )


def _report_top(result: RankedFile, record: Record) -> None:
    """Report each bag's best channels."""
    tops = {bag.image.bag_name: _top_channels(result, bag) for bag in result.bags.values()}
    record.details["top"] = tops[result.first.image.bag_name]
    if None not in tops:
        record.details["top_by_bag"] = tops
    for name, top in list(tops.items())[:MOST_SHOWN]:
        lead = "" if name is None else f"{name}: "
        record.lines += [lead + _top_line(rank, each) for rank, each in enumerate(top, 1)]


def _top_channels(result: RankedFile, bag: Bag) -> list[dict[str, Any]]:
    """A bag's best channels, as a record lists them."""
    view, names = result.view_of(bag, result.operation.pictures), channel_names(bag.image.header)
    return [
        {
            "channel": view.channels[column],
            "name": names[view.channels[column]] if names else None,
            "score": score if math.isfinite(score) else str(score),
            "boxes": [list(box) for box in boxes],
        }
        for column, score, boxes in view.top
    ]


def _top_line(rank: int, entry: dict[str, Any]) -> str:
    title, score = f"channel {entry['channel']}", entry["score"]
    if entry["name"] is not None:
        title = f"{entry['name']} ({title})"
    return f"{rank}. {title}: score {score if isinstance(score, str) else format(score, '.6g')}"
