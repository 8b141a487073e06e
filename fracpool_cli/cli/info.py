"""`fracpool info`."""

from __future__ import annotations

from typing import Any

from fracpool_cli.cli.command import FILTERING, INPUTS, command
from fracpool_cli.settings import options
from fracpool_cli.settings.files import ReadSettings


@command(
    "How each file would be read.",
    [INPUTS],
    {"Reading": options.READING, "Many files": FILTERING},
    "--key --layout --labels --include --json",
)
def info(inputs: tuple[str, ...], **given: Any) -> int:
    """Show each INPUT's format, shape, layout, dtype and range, and every conversion applied.

    \b
    Examples:
      fracpool info scan.tif
      fracpool info slides --key attention_scores --json
    """
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.operations.info import InfoOperation
    from fracpool_cli.settings.building import build

    return launch(InfoOperation(read=build(ReadSettings, given)), inputs, given)
