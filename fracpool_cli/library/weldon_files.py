"""Weldon pooling of a file, and its result."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers, is_bfloat16
from fracpool_cli.engine.arrays.indices import index_dtype
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.backends import backend_name
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.rows import MOST_SHOWN, Rows
from fracpool_cli.image import Header, Image, axes_from
from fracpool_cli.library import saving
from fracpool_cli.library.one_file import FileResult, Path, input_file, run_on_file
from fracpool_cli.library.options import parse_keywords
from fracpool_cli.library.requests import InputFile, WorkFiles
from fracpool_cli.library.tensors import plain_array
from fracpool_cli.library.weldon import is_array_of_ranks
from fracpool_cli.library.weldon_request import WeldonRequest, bags_in, name_parts
from fracpool_cli.operations.buffers import Spill
from fracpool_cli.operations.channels import Selection, channel_names, select
from fracpool_cli.operations.ragged import join_bags
from fracpool_cli.operations.rules import alpha_channel
from fracpool_cli.operations.weldon import RankedBags, instances_of, rank_bags
from fracpool_cli.settings import outputs as kinds
from fracpool_cli.settings.options import OF_WELDON
from fracpool_cli.settings.outputs import Output
from fracpool_cli.settings.pictures import PictureSettings

if TYPE_CHECKING:
    from fracpool_cli.library.drawing import Picture
    from fracpool_cli.render.views import WeldonView


def weldon_file(path: Path, k: float, *, root: Path | None = None, **options: Any) -> WeldonResult:
    """Rank a file's instances as `fracpool weldon` does. The keywords are its flags' names.

    >>> import numpy as np
    >>> np.save("scores.npy", [0.2, 0.9, 0.4])
    >>> result = weldon_file("scores.npy", 1)
    >>> result.values.tolist(), result.mask.tolist()
    ([[0.9, 0.2]], [[1, 0]])

    `rank_by` may also be an array with a number for each instance, and `names` a list.
    """
    if "weldon_k" in options:
        raise UsageError("k and weldon_k are one option; give only k")
    ranks = options.pop("rank_by") if is_array_of_ranks(options.get("rank_by")) else None
    names = (
        None if isinstance(options.get("names"), str | os.PathLike) else options.pop("names", None)
    )
    given = parse_keywords({**options, "weldon_k": k}, OF_WELDON)
    request = WeldonRequest.of(given, saving.write_settings(given))
    if ranks is not None:
        weldon = replace(request.weldon, rank_by="rank_by")
        request = replace(request, weldon=weldon, ranks=plain_array("rank_by", ranks))
    if names is not None:
        from fracpool_cli.library.drawing import channel_names_from

        request = replace(request, names=channel_names_from(names))
    return run_on_file(request, input_file(path, root, request), request.run)


class _Bag(NamedTuple):
    """One array of a file, which may hold several bags of one length."""

    image: Image
    selection: Selection
    ranked: RankedBags


class WeldonResult(FileResult[WeldonRequest]):
    """What `weldon_file` returns."""

    grid = None
    """Weldon pooling has no windows."""

    def __init__(
        self,
        request: WeldonRequest,
        source: InputFile,
        images: Sequence[Image],
        work_files: WorkFiles,
    ) -> None:
        super().__init__(request, source, images)
        bags = bags_in(images[0])

        def spill(kind: str) -> BinaryIO:
            return work_files(Output(kind, "npy"))

        self._bags = [self._rank(bag, None if bags[1:] else spill) for bag in bags]
        self._photo = None
        if images[1:]:
            from fracpool_cli.operations.evidence import place_photo

            name = os.path.basename(source.partner or request.bags.on or "")
            coords = self._bags[0].selection.coords
            self._photo = place_photo(images[1], name, bags[0].header, coords, request.bags)
        self._by_part = dict(zip(name_parts(bags), self._bags, strict=True))
        self._ranked = join_bags(
            [bag.ranked for bag in self._bags],
            [f"bag {bag.bag_name}" for bag in bags],
            bags[0].missing(tuple(slice(0, 1) for _ in bags[0].header.axes)),
        )
        self.shape = self.values.shape
        self._fill_report()

    @property
    def values(self) -> Array:
        """`[N, C * (k + k_low)]`, or with `score` `[N, C]`."""
        return self._ranked.values

    @property
    def mask(self) -> Array | None:
        """`[N, C * (k + k_low)]`: each instance's flat index. For scores, those behind them."""
        return self._ranked.mask

    @property
    def bags(self) -> list[str]:
        """The name of each row, with `group_by` or a pattern for `key`."""
        return [name for bag in self._bags for name in _row_names(bag)]

    @property
    def top(self) -> Any:
        """With `top`, the first bag's best channels: `channel`, `name`, `score` and `boxes`."""
        return self.report.details.get("top")

    def draw(self, bag: str | None = None, **look: Any) -> Picture:
        """The overlay of the first bag, or of the one so named. See `PoolResult.draw`."""
        from fracpool_cli.library.drawing import Picture, look_from

        found = [each for each in self._bags if bag in (None, each.image.bag_name)]
        if not found:
            raise FracpoolError(f"there is no bag {bag!r}; `bags` lists their names")
        return Picture(self._view(found[0], look_from(look, self._request.pictures)), self._inputs)

    def __repr__(self) -> str:
        return f"<WeldonResult of {self._source.title}, shape {self.shape}>"

    def write_output(self, output: Output, file: BinaryIO, name: str) -> None:
        header = self._images[0].header
        if output.kind == kinds.WELDON_MASK and self.mask is not None:
            saving.write_array(file, self.mask, header)
        elif output.kind != kinds.WELDON:
            view = self._view(self._by_part[output.part], self._request.pictures)
            saving.write_picture(file, output, view)
        elif output.extension == "h":
            self._write_c_header(file, name)
        else:
            result = Header(axes_from(self.values.shape, "NC"), self.values.dtype, header.origin)
            saving.write_result(file, output.extension, Image(result, self.values.__getitem__))

    def table_rows(self) -> Rows | None:
        """For a table, or for the terminal if they are few."""
        ranked, first = self._ranked, self._bags[0]
        is_few = self.values.size <= MOST_SHOWN and self._request.bags.top is None
        if ranked.mask is None or not (self._request.write.table or is_few):
            return None
        ends = np.cumsum([len(bag.ranked.values) for bag in self._bags])
        masks = np.split(ranked.mask, ends[:-1])
        places = [_places(bag, mask) for bag, mask in zip(self._bags, masks, strict=True)]
        if len({each.shape[2] for each in places}) > 1:  # Only some bags have coordinates.
            places = [each[..., :0] for each in places]
        channels, names = first.selection.channels, channel_names(first.image.header)
        return Rows(
            # No reader of tables knows bfloat16, and float32 holds it exactly.
            as_numbers(self.values) if is_bfloat16(self.values.dtype) else self.values,
            ranked.mask,
            as_numbers(np.concatenate(places)),
            channels,
            tuple(names[channel] for channel in channels) if names else (),
            tuple(self.bags),
            ranked.ranks[0],
            ranked.settings.alpha is not None,
        )

    def _rank(self, image: Image, spill: Spill | None) -> _Bag:
        request, header, settings = self._request, image.header, self._request.weldon
        # A score needs no ranks beyond the last instance, and there could be billions of those.
        instance_count = math.prod(pooled_size(header.shape, header.layout))
        is_padded = max(settings.k, settings.k_low or 0) > max(instance_count, 1 << 20)
        masks = settings.alpha is None or not is_padded or request.write.table is not None
        try:
            selection = select(image, settings, request.bags.channels, request.read.coords)
            alpha = alpha_channel(header, request.read)
            instances = instances_of(image, selection.settings, alpha, selection.channels)
            return _Bag(image, selection, rank_bags(instances, header, masks, spill))
        except FracpoolError as error:
            if image.bag_name is None:
                raise
            cause = str(error).removeprefix("bag 0, ")
            raise FracpoolError(f"bag {image.bag_name}: {cause}") from error

    def _fill_report(self) -> None:
        report, first = self.report, self._bags[0]
        report.details["weldon_shape"] = list(self.values.shape)
        report.details["backend"] = backend_name(first.image.header.dtype)
        report.settings["nan_policy"] = first.ranked.settings.nan_policy or "propagate"
        for bag in self._bags:
            report.add([*bag.selection.warnings, *_not_finite(bag)])
        names = [bag.image.bag_name for bag in self._bags if bag.image.bag_name is not None]
        if names:
            report.details["bags"] = names
        if self._request.bags.top is None:
            return
        tops = [self._top(bag) for bag in self._bags]
        report.details["top"] = tops[0]
        if names:
            report.details["top_by_bag"] = dict(zip(names, tops, strict=True))
        for bag, top in zip(self._bags[:MOST_SHOWN], tops, strict=False):
            lead = "" if bag.image.bag_name is None else f"{bag.image.bag_name}: "
            report.lines += [lead + _top_line(rank, each) for rank, each in enumerate(top, 1)]

    def _top(self, bag: _Bag) -> list[dict[str, Any]]:
        view, names = self._view(bag, self._request.pictures), channel_names(bag.image.header)
        return [
            {
                "channel": view.channels[column],
                "name": names[view.channels[column]] if names else None,
                "score": score if math.isfinite(score) else str(score),
                "boxes": [list(box) for box in boxes],
            }
            for column, score, boxes in view.top
        ]

    def _view(self, bag: _Bag, look: PictureSettings) -> WeldonView:
        from fracpool_cli.operations.views import weldon_view

        title = self._source.title
        if bag.image.bag_name is not None:
            title += f"[{bag.image.bag_name}]"
        return weldon_view(
            bag.image,
            title,
            bag.ranked,
            bag.selection,
            look,
            photo=self._photo,
            top=self._request.bags.top,
            index_page=self._source.index_page,
        )

    def _write_c_header(self, file: BinaryIO, name: str) -> None:
        from fracpool_cli.files.codecs.c_header import write_vector

        (image, selection, ranked), *others = self._bags
        if others:
            raise FracpoolError("a C header holds one input array; choose one bag with --key")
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


def _row_names(bag: _Bag) -> list[str]:
    name, rows = bag.image.bag_name, len(bag.ranked.values)
    if name is None:
        return []
    return [name] if rows == 1 else [f"{name}[{row}]" for row in range(rows)]


def _places(bag: _Bag, mask: Array) -> Array:
    """For each element of the mask: its tile's y and x, its pixel, or nothing."""
    header, coords, index = bag.image.header, bag.selection.coords, np.maximum(mask, 0)
    size = pooled_size(header.shape, header.layout)
    if coords is not None:
        return np.asarray(coords[np.arange(len(mask))[:, None], index][..., ::-1])
    if "L" in header.layout or len(size) < 2:
        return np.zeros((*mask.shape, 0))
    return np.stack(np.unravel_index(index, size)[-3:], -1).astype(index_dtype(size))


def _not_finite(bag: _Bag) -> list[str]:
    """A warning if NaN or an infinity is among the extremes, and so decides a score."""
    for side in (bag.ranked.first.high, bag.ranked.first.low):
        values = as_numbers(side.values)[side.mask >= 0]
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            who = "it" if bag.image.bag_name is None else f"bag {bag.image.bag_name}"
            if np.isnan(values).any():
                return [
                    f"{who} has NaN, which wins on both sides; --nan-policy omit passes over it"
                ]
            return [f"{who} has an infinite value; --nodata inf or -inf passes over it"]
    return []


def _top_line(rank: int, entry: dict[str, Any]) -> str:
    title, score = f"channel {entry['channel']}", entry["score"]
    if entry["name"] is not None:
        title = f"{entry['name']} ({title})"
    return f"{rank}. {title}: score {score if isinstance(score, str) else format(score, '.6g')}"
