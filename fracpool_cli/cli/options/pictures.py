"""Which pictures to draw."""

from __future__ import annotations

from click import option

from fracpool_cli.cli.options import values
from fracpool_cli.cli.options.common import together

drawing = together(
    option("--overlay", is_flag=True, help="Also draw what the operator did."),
    option("--zoom", type=values.ZOOM, help="The region that pictures magnify."),
)
