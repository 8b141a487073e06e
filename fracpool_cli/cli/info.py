"""`fracpool info`."""

from __future__ import annotations

from typing import Any

import click

from fracpool_cli.cli.options import common, files
from fracpool_cli.settings.files import ReadSettings


@click.command(short_help="How each file would be read.")
@common.inputs
@files.reading
@common.filtering
@common.reporting
def info(**given: Any) -> int:
    """Show each INPUT's format, shape, layout, dtype and range, and every conversion applied.

    \b
    Examples:
      fracpool info scan.tif
      fracpool info slides --key attention_scores --json
    """
    from fracpool_cli.cli.launch import launch
    from fracpool_cli.tasks.info import InfoTask

    return launch(InfoTask(common.build(ReadSettings, given)), given["inputs"], given)
