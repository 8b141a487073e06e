"""What an image's own meaning changes in how it is pooled: NaN, alpha, palettes and scales."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, TypeVar

from fracpool_cli.engine.arrays.dtypes import is_float
from fracpool_cli.engine.arrays.nans import refuse_nan
from fracpool_cli.engine.fractional.statistics import ImageStatistics
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.image import Header, Image
from fracpool_cli.operations import labels
from fracpool_cli.operations.layouts import for_pooling
from fracpool_cli.settings.files import NO_NODATA, ReadSettings
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.operators import COLOUR, LUMA, PoolSettings, WeldonSettings

Settings = TypeVar("Settings", PoolSettings, WeldonSettings)


class Rules(NamedTuple):
    """How one image is pooled, on whichever grid."""

    layout: str
    settings: PoolSettings
    """The user's, with the image's own defaults filled in."""
    statistics: ImageStatistics


def as_pool_input(
    image: Image, settings: PoolSettings, layout: str | None, like: str | None
) -> Image:
    """An opened file with the axes and the values that are pooled."""
    image = replace(image, header=for_pooling(image.header, layout, like))
    return image.for_sums() if settings.reduction.adds_up else image


def rules_for(
    image: Image, settings: PoolSettings, read: ReadSettings, grid: GridSettings | Layers
) -> Rules:
    """This reads a class mask once, to count its classes."""
    header, colour = image.header, image.header.colour
    if grid.like is None:
        settings = with_nan_default(settings, header)
    if settings.nan_policy == "raise" and is_float(header.dtype):
        list(image.map_strips(refuse_nan))
    statistics = ImageStatistics(
        alpha=None if channels_are_plain(grid) else alpha_channel(header, read),
        premultiplied=colour is not None and colour.premultiplied,
        negative_scale=header.negative_scale,
    )
    if header.is_labels:
        labels.check_classes(header, settings)
        return Rules(*labels.class_rules(image, settings, statistics, read.layout is not None))
    if keeps_palette(header, settings, grid) and settings.rank_by is None:
        settings = replace(settings, rank_by=LUMA if settings.reduction.compares_values else COLOUR)
    return Rules(header.layout, settings, statistics)


def with_nan_default(settings: Settings, header: Header) -> Settings:
    if settings.nan_policy is None and header.nan_is_missing:
        return replace(settings, nan_policy="omit")
    return settings


def alpha_channel(header: Header, read: ReadSettings) -> int | None:
    """The channel under whose 0 a pixel does not count."""
    return None if read.nodata == NO_NODATA else header.alpha


def channels_are_plain(grid: GridSettings | Layers) -> bool:
    """The frameworks know no alpha or palette, and a grid for each channel leaves no pixels."""
    by_plane = grid.by_plane if isinstance(grid, Layers) else grid.plane_u is not None
    return by_plane or grid.like is not None


def keeps_palette(header: Header, settings: PoolSettings, grid: GridSettings | Layers) -> bool:
    """True if whole entries of a picture's palette win."""
    if header.colour is None or header.colour.expanded_from is None:
        return False
    has_pixels = header.axes[-1].role == "channel" and not channels_are_plain(grid)
    return has_pixels and settings.reduction.has_winner
