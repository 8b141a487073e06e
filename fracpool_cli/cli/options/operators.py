"""What to keep of each window or bag."""

from __future__ import annotations

import click
from click import option

from fracpool_cli.cli.options import values
from fracpool_cli.cli.options.common import Given, build, refuse, together
from fracpool_cli.settings.operators import NAN_POLICIES, WeldonSettings

ranking = together(
    option(
        "--rank-by",
        type=values.CHANNEL,
        help="Rank by this channel, or luma, and keep whole pixels or rows.",
    ),
    option(
        "--nan-policy",
        type=click.Choice(NAN_POLICIES),
        help="NaN wins, is passed over, or is an error.  [default: propagate]",
    ),
)
weldon_head = together(
    option("--k-low", type=values.COUNT, help="The low side's own k. Either side may be 0."),
    option("--score", is_flag=True, help="Give (mean of top + alpha * mean of bottom) / 2."),
    option(
        "--alpha", type=float, metavar="A", help="The low side's weight in --score.  [default: 1]"
    ),
    option("--pad-short", is_flag=True, help="Fill the ranks that a short bag lacks with NaN."),
)


def weldon_settings(given: Given) -> WeldonSettings | None:
    if given["k"] is None:
        refuse(
            given, ["k_low", "score", "alpha", "pad_short"], "is for Weldon pooling; add --weldon-k"
        )
        return None
    if not given["score"]:
        refuse(given, ["alpha"], "weighs the low side of a score; add --score")
        return build(WeldonSettings, given)
    if 0 in (given["k"], given["k_low"]):
        refuse(given, ["alpha"], "weighs one side against the other, but one side's k is 0")
    return build(WeldonSettings, given, alpha=1.0 if given["alpha"] is None else given["alpha"])
