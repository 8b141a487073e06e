"""The layout that a command assumes for an array, and when its shape suggests another."""

from __future__ import annotations

from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Header, axes_from
from fracpool_cli.image.axes import relabelled

_FEW = 4
"""At most this many channels look like colours."""


def arranged(header: Header, given: str | None, bags: bool, sure: bool = False) -> Header:
    """`header` with the given layout, its own or an assumed one. With `sure`, doubt is an error."""
    shape, layout, other = header.shape, given or header.layout, None
    if given:
        axes = relabelled(header.axes, given)
        moved = {a.name for a in header.pooled_axes if a not in axes} & set("XYZ")
        if moved and header.metadata and header.metadata.contents:
            header = header.warning(
                f"--layout {given} renames its axes, which loses its "
                f"{', '.join(header.metadata.contents)}; --axes keeps that"
            )
        header = header._replace(axes=axes, metadata=None if moved else header.metadata)
    elif not header.is_named:
        layout, other = assume(shape, bags)
        origin = header.origin._replace(assumed=True)
        header = header._replace(axes=axes_from(shape, layout), origin=origin)
    elif (
        header.colour
        and layout == "NHW"
        and not header.axes[0].parts
        and not header.origin.asked_axes
        and shape[2] <= 16
        and shape[2] < min(shape[:2])
    ):
        other = "HWC"  # tifffile stores an array of several bands as one narrow page for each row.
    doubt = f"shape {shape} is read as {layout}, but could be {other}; say which with --layout"
    if other and sure:
        raise FracpoolError(doubt)
    return header.warning(doubt) if other else header


def assume(shape: tuple[int, ...], bags: bool) -> tuple[str, str | None]:
    """The usual layout of an array of this shape, and another that it might have."""
    if len(shape) > 5:
        raise FracpoolError(
            f"shape {shape} has {len(shape)} axes; name them with --layout, or reshape"
        )
    if len(shape) < 3:
        one_instance = bags and len(shape) == 2 and shape[0] == 1 < shape[1]
        return ("L" if len(shape) == 1 else "LC" if bags else "HW"), "NL" if one_instance else None
    if len(shape) == 5:
        return "NCDHW", "NDHWC" if _may_end_in_channels(shape[1:]) else None
    if len(shape) == 3 and bags:
        return "NLC", _picture_layout(*shape)
    batch, (first, second, last) = "N" * (len(shape) - 3), shape[-3:]
    if last <= _FEW and min(first, second) > last:
        return batch + "HWC", batch + "CHW" if first <= _FEW else None
    return batch + "CHW", batch + "HWC" if _may_end_in_channels(shape[-3:]) else None


def _may_end_in_channels(shape: tuple[int, ...]) -> bool:
    *sides, last = shape
    if last <= _FEW:
        return last <= min(sides)
    square = len(set(sides)) == 1 and sides[0] != last
    return min(sides) > _FEW and (square or 8 * last <= min(sides))


def _picture_layout(first: int, second: int, last: int) -> str | None:
    """What three axes would be if they were a picture or a feature map rather than bags."""

    def like_a_photo(height: int, width: int) -> bool:
        return min(height, width) >= 16 and max(height, width) <= 2.5 * min(height, width)

    if (last in (3, 4) and like_a_photo(first, second)) or first == second >= 7:
        return "HWC"
    if (first == 3 and like_a_photo(second, last)) or second == last >= 7:
        return "CHW"
    return None
