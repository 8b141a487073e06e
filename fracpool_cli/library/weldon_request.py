"""`weldon` on files: what is asked, and which files each input gives."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import UsageError
from fracpool_cli.files.names import read_channel_names
from fracpool_cli.image import Image
from fracpool_cli.library import options
from fracpool_cli.library.options import Given, build
from fracpool_cli.library.partners import PartnerSearch
from fracpool_cli.library.requests import InputFile, Request, WorkFiles, for_ranking, single_array
from fracpool_cli.operations.channels import as_bag
from fracpool_cli.operations.layouts import as_photo
from fracpool_cli.settings import outputs as kinds
from fracpool_cli.settings.bags import BagSettings
from fracpool_cli.settings.files import SAME, ReadSettings, WriteSettings
from fracpool_cli.settings.operators import WeldonSettings
from fracpool_cli.settings.outputs import Output
from fracpool_cli.settings.pictures import PictureSettings
from fracpool_cli.settings.recorded import recorded

if TYPE_CHECKING:
    from fracpool_cli.library.weldon_files import WeldonResult

_FORMATS = ("npy", "safetensors", "bin", "h")
_ARRAY_SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".safetensors", ".mat")
_LONGEST_PART = 80


@dataclass(frozen=True, kw_only=True)
class WeldonRequest(Request):
    """Its first image has the file's further bags as companions. A second image is the photo."""

    command = "weldon"
    weldon: WeldonSettings
    bags: BagSettings
    names: tuple[str, ...]
    photo_search: PartnerSearch | None
    """None without a photo, or if one file is that of all inputs."""
    ranks: Array | None = None
    """From Python, the array to rank by."""

    @classmethod
    def of(cls, given: Given, write: WriteSettings) -> Self:
        if (weldon := options.weldon_settings(given)) is None:
            raise UsageError("Weldon pooling needs a k; give a count, or a share of the instances")
        bags = build(BagSettings, given)
        return cls(
            read=options.bag_reading(given),
            write=write,
            pictures=build(PictureSettings, given),
            weldon=weldon,
            bags=bags,
            names=read_channel_names(bags.names) if bags.names else (),
            photo_search=_photo_search(bags.on),
        )

    def __post_init__(self) -> None:
        look, write = self.pictures, self.write
        if not set(write.formats) <= {*_FORMATS, SAME}:
            raise UsageError(f"a Weldon result is no image; its formats are {', '.join(_FORMATS)}")
        if self.weldon.alpha is not None and write.mask:
            raise UsageError("a score is a mean, so it has no mask; drop --score or --mask")
        if self.bags.on_scale is not None and self.bags.on is None:
            raise UsageError("--on-scale places tiles on a thumbnail; add --on")
        if self.bags.on_box is not None and self.bags.on is None:
            raise UsageError("--on-box places a map on a photo; add --on")
        kinds.check_pictures(look, mask_map=False)
        write.check_single_stream(write.mask or look.overlay or look.view)

    @property
    def settings(self) -> dict[str, object]:
        return recorded(self.read, self.write, self.weldon, self.pictures, self.bags)

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        photo = None if self.partner_search else self.bags.on
        return tuple(path for path in (self.bags.names, photo) if path)

    @property
    def partner_search(self) -> PartnerSearch | None:
        return self.photo_search

    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        image = single_array(source.open(self.read, stack))
        if self.ranks is not None:
            image = replace(image, ranks=self.ranks)
        path = source.partner or self.bags.on
        first, *others = (
            as_bag(for_ranking(each, stack), self.read, path is not None, self.names)
            for each in bags_in(image)
        )
        if path is None:
            return [replace(first, companions=tuple(others))]
        if others:
            raise UsageError("--on is one bag's photo, but this file holds several bags; drop it")
        reading = ReadSettings(max_pixels=self.read.max_pixels, no_orient=self.read.no_orient)
        return [first, as_photo(source.open_other(path, "photo", reading, stack))]

    def outputs(self, source: InputFile, images: Sequence[Image]) -> list[Output]:
        formats = dict.fromkeys("npy" if name == SAME else name for name in self.write.formats)
        found = [Output(kinds.WELDON, name, is_result=True) for name in formats or ["npy"]]
        if self.write.mask:
            found.append(Output(kinds.WELDON_MASK, "npy"))
        for part in name_parts(bags_in(images[0])):
            found += kinds.still_pictures(self.pictures, False, part)
            if self.pictures.view:
                found.append(kinds.PAGE._replace(part=part))
        return found

    def run(
        self, source: InputFile, images: Sequence[Image], work_files: WorkFiles
    ) -> WeldonResult:
        from fracpool_cli.library.weldon_files import WeldonResult

        return WeldonResult(self, source, images, work_files)


def _photo_search(folder: str | None) -> PartnerSearch | None:
    if folder is None or not os.path.isdir(folder):
        return None
    return PartnerSearch("--on", folder, "photo", "--root changes", unsuitable=_ARRAY_SUFFIXES)


def bags_in(image: Image) -> list[Image]:
    return [replace(image, companions=()), *image.companions]


def name_parts(bags: Sequence[Image]) -> list[str]:
    """What tells each named bag's pictures apart in a file's name. No name leaves the folder."""
    parts = [re.sub(r"[^\w+-]", "_", bag.bag_name or "")[:_LONGEST_PART] for bag in bags]
    uses = Counter(part.casefold() for part in parts)
    return [part if uses[part.casefold()] == 1 else f"{part}~{at}" for at, part in enumerate(parts)]
