"""Which pictures to draw of what an operator did."""

from __future__ import annotations

from dataclasses import dataclass

from fracpool_cli.errors import UsageError


@dataclass(frozen=True)
class PictureSettings:
    overlay: bool = False
    zoom: tuple[int, int, int, int] | None = None

    def kinds(self, mask_map: bool) -> list[str]:
        """The outputs that these settings ask for, with or without a mask map."""
        kinds = ["mask.png"] * mask_map + ["overlay.png"] * self.overlay
        if self.zoom and not kinds:
            raise UsageError("--zoom chooses a picture's region; add --overlay")
        return kinds
