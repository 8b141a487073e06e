"""`fracpool unpool`."""

from __future__ import annotations

from typing import Any

import click

from fracpool_cli.cli import options, values
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.runs import ReadSettings, WriteSettings


@click.command(short_help="Put pooled values back at their positions.")
@click.argument("pooled", type=options.PATH)
@click.argument("mask_file", metavar="MASK", type=options.PATH)
@click.option(
    "-s",
    "--output-size",
    type=values.SIZES,
    required=True,
    help="The size of the input that was pooled, height first.",
)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="FILE",
    required=True,
    help="The result file, or - for standard output.",
)
@options.formats
@options.stretch
@options.reading
@options.reporting
def unpool(pooled: str, mask_file: str, **given: Any) -> int:
    """Put each value of POOLED back where MASK says it came from, with zeros elsewhere.

    \b
    Example:
      fracpool unpool small.png small.mask.npy -s 480x640 -o sparse.png
    """
    reading, write = options.build(ReadSettings, given), options.build(WriteSettings, given)
    if write.folder is not None:
        raise UsageError(f"-o {write.output} must be a file, such as restored.npy or restored.png")
    from fracpool_cli.batch.finding import identity
    from fracpool_cli.batch.naming import check_outputs
    from fracpool_cli.cli.report import Report
    from fracpool_cli.cli.running import check_stdout
    from fracpool_cli.pipeline.unpooling import unpool_file

    check_stdout(write, given)
    check_outputs([write.output], {identity(pooled), identity(mask_file)})
    report = Report(1, given["as_json"], given["quiet"])
    report.add(unpool_file(pooled, mask_file, given["output_size"], reading, write))
    report.close()
    return report.failed
