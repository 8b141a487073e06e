"""`info` on a file."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from fracpool_cli.image import Image
from fracpool_cli.library.requests import InputFile, Request, Result, WorkFiles
from fracpool_cli.operations.info import describe_image
from fracpool_cli.operations.layouts import Guess, guess_for_bags, guess_for_pooling, with_layout
from fracpool_cli.settings.outputs import Output
from fracpool_cli.settings.recorded import recorded


@dataclass(frozen=True, kw_only=True)
class InfoRequest(Request):
    command = "info"

    @property
    def settings(self) -> dict[str, object]:
        return recorded(self.read)

    def open(self, source: InputFile, stack: ExitStack) -> list[Image]:
        """Nothing is pooled, so a doubtful layout is only pointed out."""
        image = source.open(self.read, stack)
        header = image.header
        guess = None if self.read.layout else guess_for_pooling(header)
        if guess and guess.other:
            header = header.warning(
                f"shape {header.shape} could be {guess.layout} or {guess.other}; "
                "pooling it needs --layout"
            )
        header = with_layout(header, self.read.layout, guess and Guess(guess.layout))
        return [replace(image, header=header), image]

    def outputs(self, source: InputFile, images: Sequence[Image]) -> list[Output]:
        return []

    def run(self, source: InputFile, images: Sequence[Image], work_files: WorkFiles) -> Result:
        arranged, as_read = images
        guess = guess_for_bags(as_read.header) if arranged.header.origin.assumed else None
        report = describe_image(arranged, guess.layout if guess else arranged.header.layout)
        return Result(report, None)
