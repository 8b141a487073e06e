"""Where the labels of images are, and how they are pooled."""

from __future__ import annotations

from dataclasses import dataclass

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.settings.operators import PoolSettings


@dataclass(frozen=True)
class PairSettings:
    """The options of a paired run that are about its labels."""

    labels_from: str
    label_name: str | None = None
    """OLD=NEW, from an image's stem to that of its labels."""
    label_reduce: str = "max"
    label_priority: str | tuple[int, ...] | None = None
    label_nodata: float | str | None = None

    def __post_init__(self) -> None:
        if self.label_name is not None and self.label_name.count("=") != 1:
            raise UsageError(
                f"--label-name {self.label_name} must be OLD=NEW, "
                "like _img=_mask, or =_mask to append"
            )
        self.settings  # noqa: B018 (they check themselves)

    @property
    def settings(self) -> PoolSettings:
        return PoolSettings(self.label_reduce, priority=self.label_priority)

    def reading(self, of_images: ReadSettings) -> ReadSettings:
        """How the labels are read, given how their images are."""
        return ReadSettings(
            labels=True,
            nodata=self.label_nodata,
            max_pixels=of_images.max_pixels,
            no_orient=of_images.no_orient,
            axes=of_images.axes,
        )
