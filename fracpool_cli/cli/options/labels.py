"""Class masks, alone or beside their images."""

from __future__ import annotations

from click import option

from fracpool_cli.cli.options import values
from fracpool_cli.cli.options.common import PATH, Given, refuse, together
from fracpool_cli.settings.files import NO_NODATA
from fracpool_cli.settings.pairs import PairSettings

classes = together(
    option(
        "--labels-from",
        type=PATH,
        metavar="DIR",
        help="Pool each image's mask in DIR on the same grid.",
    ),
    option(
        "--label-name", metavar="OLD=NEW", help="From an image's stem to its mask's, like =_mask."
    ),
    option(
        "--priority",
        type=values.PRIORITY,
        help="Which class wins: rare, or like 3,1,2.  [default: the highest]",
    ),
)


def split_pair(given: Given) -> tuple[Given, PairSettings | None]:
    """The options for the images, and for their labels: whatever picks or ignores a class."""
    if given["labels_from"] is None:
        refuse(given, ["label_name"], "names an image's mask; add --labels-from")
        return given, None
    is_mode, nodata = given["reduce"] == "mode", given["nodata"]
    pair = PairSettings(
        given["labels_from"],
        given["label_name"],
        "mode" if is_mode else "max",
        given["priority"],
        nodata,
    )
    if given["labels"]:
        return given, pair
    taken = ["priority", *["reduce"] * is_mode, *["nodata"] * (nodata != NO_NODATA)]
    return {**given, **dict.fromkeys(taken)}, pair
