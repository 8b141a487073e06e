"""What a pool job's headers decide: its grids, its results' headers and formats, its messages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fracpool_cli.engine.grid import axes_of
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.engine.grids.trace import receptive_fields
from fracpool_cli.files.holding import losses
from fracpool_cli.image import Header, Sampling
from fracpool_cli.settings.files import ReadSettings
from fracpool_cli.tasks.record import Remarks
from fracpool_cli.tasks.stacks import Stack


class Target(NamedTuple):
    """The layers to pool an image by, and the header of what they give."""

    layering: Layers
    header: Header

    @classmethod
    def of(cls, source: Header, stack: Stack) -> Target:
        return cls(stack.layering, source.pooled(stack.layers))


class Plan(NamedTuple):
    """The mappings have an entry for each variant, by how the kinds of its outputs begin."""

    headers: Sequence[Header]
    mirror: str | None
    """The input's path, if its grid depends on that."""
    stacks: Mapping[str, Stack]
    targets: Mapping[str, Target]
    results: list[str]
    companions: list[str]
    """The kinds of each variant's outputs."""
    remarks: Remarks

    def fits(self, headers: Sequence[Header], mirror: str) -> bool:
        return self.mirror in (None, mirror) and all(map(Header.is_like, headers, self.headers))


def report_losses(
    result: Header, formats: list[str], read: ReadSettings, stretch: bool, remarks: Remarks
) -> None:
    warnings, notes = losses(result, formats, read.nodata)
    colour, shown = result.colour, formats != ["npy"] and not stretch
    if colour and colour.maximum and shown and not read.labels:
        warnings.append(
            f"its values only go up to {colour.maximum}, so the result will look dark; "
            "--stretch is for viewing"
        )
    if colour and colour.expanded:
        warnings.append(
            "its palette was expanded to colours, which pooling can mix into new ones; "
            "for a class mask, use --labels"
        )
    remarks.remark(warnings, notes)


def report_shift(header: Header, stacks: Sequence[Stack], remarks: Remarks) -> None:
    """How far any window's centre lies from where a result's metadata puts it, in its pixels."""
    remarks.details["max_shift"] = None
    if not header.is_placed:
        return
    fields = [windows for stack in stacks for windows in axes_of(receptive_fields(stack.layers))]
    shift = round(max(Sampling.of(windows).largest_shift(windows) for windows in fields), 6)
    remarks.details["max_shift"] = shift
    if shift > 1 and ((header.metadata and header.metadata.is_placed) or not header.dpi):
        remarks.warnings.append(
            f"the grid is uneven, so a value may lie {shift:.1f} output pixels from where the "
            "result's metadata puts it; one layer of scheme paddle or pseudorandom stays nearer"
        )
