"""The bags of one file. Each is ranked, warned of and failed alone, as a folder's files are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.weldon.pooling import as_bags
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.spilling import Spill
from fracpool_cli.image import Image, axes_from
from fracpool_cli.operations.bags import (
    RankedBags,
    check_same_channels,
    for_ranking,
    instances_of,
    rank_bags,
)
from fracpool_cli.operations.channels import (
    Selection,
    as_bag,
    channel_names,
    select,
    with_channel_names,
)
from fracpool_cli.operations.fractional import alpha_channel
from fracpool_cli.operations.operation import single_array
from fracpool_cli.operations.record import Record
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.operators import WeldonSettings

_MOST_PADDED_RANKS = 1 << 20


class Bag(NamedTuple):
    """One array of a file and its result. It has a row for each position along its N axis."""

    image: Image
    selection: Selection
    ranked: RankedBags

    @property
    def row_names(self) -> list[str]:
        """A name for each row, if the bag has a name."""
        name, rows = self.image.bag_name, len(self.ranked.values)
        if name is None:
            return []
        return [name] if rows == 1 else [f"{name}[{row}]" for row in range(rows)]

    def row(self, number: int) -> Bag:
        """One of the rows, as a bag of its own."""
        image, header, (channels, settings, coords, _) = (
            self.image,
            self.image.header,
            self.selection,
        )
        if len(self.ranked.values) == 1:
            return self
        axis, one = header.layout.index("N"), slice(number, number + 1)
        box = (*image.everything[:axis], one, *image.everything[axis + 1 :])
        axes = (*header.axes[:axis], header.axes[axis]._replace(size=1), *header.axes[axis + 1 :])
        image = Image(
            header._replace(axes=axes),
            image.read(box).__getitem__,
            invalid=image.invalid(box).__getitem__ if image.invalid else None,
            bag_name=self.row_names[number],
        )
        if settings.rank_values is not None:
            settings = replace(settings, rank_values=settings.rank_values[box])
        selection = Selection(channels, settings, None if coords is None else coords[one])
        ranked = rank_bags(instances_of(image, settings, None, channels), image.header, True)
        return Bag(image, selection, ranked)

    def places(self, mask: Array) -> Array:
        """For each element of a mask: its tile's y and x, its pixel, or nothing."""
        header, coords, index = self.image.header, self.selection.coords, np.maximum(mask, 0)
        size = pooled_size(header.shape, header.layout)
        if coords is not None:
            return np.asarray(coords[np.arange(len(mask))[:, None], index][..., ::-1])
        if "L" in header.layout or len(size) < 2:
            return np.zeros((*mask.shape, 0))
        return np.stack(np.unravel_index(index, size)[-3:], -1).astype(index_dtype(size))


def open_bags(
    image: Image, read: ReadSettings, has_photo: bool, names: Sequence[str], stack: ExitStack
) -> Image:
    """An opened file with the axes and the values that are ranked.

    If it holds named bags, they are its companions, and it keeps only the warnings that all have.
    """
    found = [replace(single_array(image), companions=()), *image.companions]
    bags = [as_bag(for_ranking(each, stack), read, has_photo, names) for each in found]
    if len(bags) == 1:
        return bags[0]
    header = bags[0].header
    shared = [
        warning
        for warning in header.origin.warnings
        if all(warning in bag.header.origin.warnings for bag in bags)
    ]
    header = header._replace(origin=header.origin._replace(warnings=tuple(shared)))
    return replace(bags[0], header=header, companions=tuple(bags))


def bags_in(image: Image) -> Sequence[Image]:
    """The bags of an image that `open_bags` gave."""
    return image.companions or [image]


def padded_together(bags: Sequence[Image]) -> Image:
    """Bags of different lengths as one `NCL` image, in which the padding is missing."""

    def padded(parts: Sequence[Array], fill: bool = False) -> Array:
        longest = max(part.shape[2] for part in parts)
        ends = [[(0, 0), (0, 0), (0, longest - part.shape[2])] for part in parts]
        pairs = zip(parts, ends, strict=True)
        return np.concatenate([np.pad(part, end, constant_values=fill) for part, end in pairs])

    def series(bag: Image, values: Array | bool) -> Array:
        by_role = as_bags(np.broadcast_to(values, bag.header.shape), bag.header.layout)
        return by_role.reshape(*by_role.shape[:2], -1)

    parts = [series(bag, bag.whole()) for bag in bags]
    check_same_channels([part.shape[1] for part in parts], [f"bag {bag.bag_name}" for bag in bags])
    marks = [series(bag, bag.invalid(bag.everything) if bag.invalid else False) for bag in bags]
    ranks = [
        bag.ranks.reshape(len(part), 1, -1)
        for bag, part in zip(bags, parts, strict=True)
        if bag.ranks is not None
    ]
    values, first = padded(parts), bags[0].header
    header = first._replace(
        axes=axes_from(values.shape, "NCL"), dtype=values.dtype, masked=True, masked_by_channel=True
    )
    return Image(
        with_channel_names(header, names) if (names := channel_names(first)) else header,
        values.__getitem__,
        invalid=padded(marks, True).__getitem__,
        ranks=padded(ranks) if ranks else None,
    )


def rank_each(
    images: Sequence[Image],
    settings: WeldonSettings,
    channels: slice | tuple[int, ...] | None,
    read: ReadSettings,
    record: Record,
    spill: Spill | None = None,
    needs_mask: bool = False,
) -> list[Bag | None]:
    """Rank each bag. One that fails is None, and is in the record. Raises if all fail."""

    def rank(image: Image) -> Bag:
        header = image.header
        # A score needs no ranks beyond the last instance, and there could be billions of those.
        longest = max(math.prod(pooled_size(header.shape, header.layout)), _MOST_PADDED_RANKS)
        masks = (
            needs_mask or settings.alpha is None or max(settings.k, settings.k_low or 0) <= longest
        )
        selection = select(image, settings, channels, read.coords)
        alpha = alpha_channel(header, read)
        instances = instances_of(image, selection.settings, alpha, selection.channels)
        own_spill = spill if len(images) == 1 else None
        return Bag(image, selection, rank_bags(instances, header, masks, own_spill))

    if images[0].bag_name is None:
        bag = rank(images[0])
        record.add(_warnings(bag))
        return [bag]
    found: list[Bag | None] = []
    failures, warnings = {}, {}
    for image in images:
        try:
            found.append(bag := rank(image))
        except FracpoolError as error:
            found.append(None)
            failures[image.bag_name] = str(error).removeprefix("bag 0, ")
            continue
        own = [each for each in image.header.origin.warnings if each not in record.warnings]
        if own := own + _warnings(bag):
            warnings[image.bag_name] = own
    if not any(found):
        raise FracpoolError(f"bag {images[0].bag_name}: {failures[images[0].bag_name]}")
    if failures:
        record.details["failed_bags"] = failures
    if warnings:
        record.details["warnings_by_bag"] = warnings
    return found


def _warnings(bag: Bag) -> list[str]:
    """A bag's warnings: its selection's, and one if NaN or infinity is among its extremes."""
    found = list(bag.selection.warnings)
    sides = (bag.ranked.first.high, bag.ranked.first.low)
    values = np.concatenate([as_numbers(side.values)[side.mask >= 0] for side in sides])
    if np.isnan(values).any():
        found.append("it has NaN, which wins on both sides; --nan-policy omit passes over it")
    elif np.isinf(values).any():
        found.append("it has an infinite value; --nodata inf or -inf passes over it")
    return found
