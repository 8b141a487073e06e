"""The kinds of file that a job writes."""

from __future__ import annotations

from typing import NamedTuple

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.pictures import PictureSettings

POOLED, UNPOOLED, LABELS, WELDON = "pooled", "unpooled", "labels", "weldon"
MASK, WELDON_MASK, OVERLAY, VIEW, GRID = "mask", "weldon-mask", "overlay", "view", "grid"


class Output(NamedTuple):
    kind: str
    extension: str
    part: str = ""
    """Tells apart the outputs of an input's variants or bags, as `v0`."""
    is_result: bool = False
    """True for the command's own result, which `-o FILE` names. The others lie beside it."""

    @property
    def ending(self) -> str:
        """What follows the input's stem in the file's name.

        >>> Output(MASK, "npy", "v1").ending
        '.v1.mask.npy'
        """
        return "." + ".".join(filter(None, (self.part, self.kind, self.extension)))


PAGE = Output(VIEW, "html")
GRID_FILE = Output(GRID, "json")


def still_pictures(look: PictureSettings, mask_map: bool, part: str = "") -> list[Output]:
    """The mask map if there is one, and the overlay if it was asked for, in each format."""
    kinds = [MASK] if mask_map else []
    if look.overlay:
        kinds.append(OVERLAY)
    return [Output(kind, form, part) for kind in kinds for form in look.picture_formats or ["png"]]


def check_pictures(look: PictureSettings, mask_map: bool) -> None:
    """Refuse an option that is about pictures where none is drawn."""
    has_still = mask_map or look.overlay
    if look.picture_formats and not has_still:
        raise UsageError("--picture-format is for overlays and mask maps; add --overlay")
    if look.bare and not has_still:
        raise UsageError("--bare is for overlays and mask maps; add --overlay")
    if has_still or look.view:
        return
    if look.zoom:
        raise UsageError("--zoom chooses a picture's region; add --overlay or --view")
    if look.value_range:
        raise UsageError("--range fixes a picture's colour scale; add --overlay or --view")
    if look.show_channel is not None:
        raise UsageError("--show-channel chooses what a picture shows; add --overlay or --view")
