"""Every option that the shell and Python share: its flag, its kind of value and its help.

A keyword in Python is the flag's name, as `kernel_size` for `--kernel-size`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from fracpool_cli.settings import values
from fracpool_cli.settings.operators import NAN_POLICIES
from fracpool_cli.settings.reductions import REDUCTIONS
from fracpool_cli.settings.schemes import FRAMEWORKS, SCHEMES


class Option(NamedTuple):
    """One row of the table: a flag, and the keyword of the same name."""

    keyword: str
    kind: values.Kind | None
    """None for a switch."""
    help: str
    short: str = ""
    renamed: str = ""
    """The settings' name for it, where that is not the keyword."""

    @property
    def flag(self) -> str:
        return "--" + self.keyword.replace("_", "-")

    @property
    def field(self) -> str:
        """The name of the settings' field that holds its value."""
        return self.renamed or self.keyword


# fmt: off
SIZE = (
    Option("output_size", values.SIZES,
           "Height first: 224, 480x640, or none,640 to keep the height.", "-s"),
    Option("ratio", values.RATIO, "Shrink by this; below 1 it multiplies.  [default: sqrt2]", "-r"),
    Option("fit", values.INTEGER, "Shrink the longest side to N and keep the aspect."),
    Option("pixel_size", values.PIXEL_SIZE,
           "An even grid with this step, in the file's units or in pixels."),
)
GRID = (
    Option("seed", values.INTEGER, "Repeat a grid. Without it, one is drawn and reported."),
    Option("scheme", values.choice(SCHEMES),
           "Whose rule cuts the axes.  [default: paddle; for a sum, area]"),
    Option("kernel_size", values.KERNEL,
           "Fixed windows, height first: 2 or 2x3.  [default: disjoint windows]"),
    Option("overlap", None, "Extend each disjoint window by one element."),
    Option("random_u", values.U,
           "Fix u, between 0 and 1: one for all axes, one each, or a .npy with each plane's.",
           "-u"),
    Option("layers", values.INTEGER, "Pool this many times.  [default: 1]"),
    Option("save_grid", values.FILE, "Write the grid as JSON."),
    Option("load_grid", values.FILE, "Use a saved grid, or TensorFlow's boundaries."),
)
SEED_PER_FILE = Option("seed_per_file", None, "Derive each file's seed from the seed and its path.")
VARIANTS = Option("variants", values.INTEGER, "Pool each input on N random grids.")
FRAMEWORK = (
    Option("like", values.choice(FRAMEWORKS),
           "Do as this framework does on the CPU. The seed is then its own."),
    Option("skip", values.INTEGER, "With --like, pass over N draws that were used first."),
    Option("global_seed", values.INTEGER,
           "With --like tensorflow, what tf.random.set_seed was given."),
)
REDUCE = Option("reduce", values.choice(REDUCTIONS), "What to keep of each window.  [default: max]")
RANKING = (
    Option("rank_by", values.CHANNEL,
           "Rank by this channel, luma, or a column or array; keep whole pixels or rows."),
    Option("nan_policy", values.choice(NAN_POLICIES),
           "NaN wins, is passed over, or is an error.  [default: missing in rasters, else wins]"),
)
PRIORITY = Option("priority", values.PRIORITY,
                  "Which class wins: rare, highest, or like 3,1,2.  [default: the rarest]")
PAIRS = (
    Option("labels_from", values.FOLDER, "Pool each image's mask in DIR on the same grid."),
    Option("label_name", values.TEXT._replace(placeholder="OLD=NEW"),
           "From an image's stem to its mask's, like =_mask."),
    Option("orient", None, "The masks were drawn on the photos as their EXIF rotation turns them."),
)
K = Option("weldon_k", values.COUNT,
           "A count, or between 0 and 1 a share of the instances.", "-k", renamed="k")
WELDON = (
    Option("k_low", values.COUNT, "The low side's own k. Either side may be 0."),
    Option("score", None, "Give (mean of top + alpha * mean of bottom) / 2."),
    Option("alpha", values.REAL, "The low side's weight in --score.  [default: 1]"),
    Option("pad_short", None, "Fill the ranks that a short bag lacks with NaN."),
)
BAGS = (
    Option("channels", values.CHANNELS, "Pool only these channels: 2, 5,27, 3: or 0:8."),
    Option("coords", values.COORDS,
           "Each tile's x and y: one name, two like x,y, or channels like 1:3."),
    Option("group_by", values.TEXT._replace(placeholder="COLUMN"),
           "Make a bag of each slide or patient in a CSV file."),
    Option("valid", values.TEXT._replace(placeholder="NAME"),
           "The bool array that marks the real tiles of padded bags."),
    Option("names", values.FILE, "The channels' names, one a line."),
)
EVIDENCE = (
    Option("top", values.INTEGER, "Rank the channels by score, and show the best N."),
    Option("on", values.FILE._replace(placeholder="IMAGE"),
           "Draw on this photo or slide thumbnail, or on each input's in this folder."),
    Option("on_box", values.BOX, "The photo's pixels that the map covers: whole, or T,L,B,R."),
    Option("on_scale", values.REAL, "The slide's pixels for each of the thumbnail's."),
)
TABLE = (
    Option("table", values.FILE, "Gather all inputs in one .csv or .npz."),
    Option("wide", None, "Give the CSV table one row a slide."),
)
READING = (
    Option("labels", None, "The input is a class mask: keep thin classes and whole pixels."),
    Option("nodata", values.NODATA,
           "The value that means missing, or none.  [default: the file's own]"),
    Option("layout", values.LAYOUT,
           "An array's axes, like NCHW: N and C are kept; L, D, H, W are pooled."),
    Option("axes", values.TEXT._replace(placeholder="NAMES"),
           "Pool these of a file's own axes, like ZYX or lat,lon."),
    Option("key", values.TEXT._replace(convert=lambda name, number: str(number)),
           "The array, series or extension to take from a file of several."),
    Option("no_orient", None, "Ignore EXIF rotation."),
    Option("shape", values.SHAPE, "Read a raw file as this shape, row-major."),
    Option("dtype", values.DTYPE, "A raw file's dtype, like float32, bfloat16 or >u2."),
    Option("bfloat16", None, "uint16 data holds bfloat16 bits."),
    Option("max_pixels", values.LARGE_NUMBER,
           "The most of an input that is held whole; not for what is read in strips.  "
           "[default: 1e9]"),
)
FORMAT = Option("format", values.FORMATS,
                "Such as npy, png, tiff or same.  [default: one that loses nothing]",
                renamed="formats")
STRETCH = Option("stretch", None, "Rescale image outputs to 8 bits.")
MASK = Option("mask", None, "Also write where each value came from.")
LOOK = (
    Option("zoom", values.ZOOM, "The region that pictures magnify."),
    Option("range", values.RANGE, "Fix the ends of the colour scale, so that inputs compare.",
           renamed="value_range"),
    Option("bare", None, "Draw the picture alone, with no title, legend or second panel."),
    Option("show_channel", values.CHANNEL,
           "The channel to draw, by number or name.  [default: for Weldon, the strongest]"),
)
PICTURES = (
    Option("overlay", None, "Also draw what the operator did."),
    Option("view", None, "Also write a page to explore it in a browser."),
    Option("picture_format", values.FORMATS,
           "Of overlays and mask maps: png, svg or both.  [default: png]",
           renamed="picture_formats"),
    *LOOK,
)
COMPARING = (
    Option("their_key", values.TEXT, "The array to take from THEIRS."),
    Option("their_mask_key", values.TEXT, "The array to take from --their-mask."),
    Option("rtol", values.REAL, "Allow this share of the right value.  [default: 0]"),
    Option("atol", values.REAL, "Allow this much besides.  [default: 0]"),
)
# fmt: on


def by_keyword(options: Iterable[Option]) -> dict[str, Option]:
    return {option.keyword: option for option in options}


_GRIDS = (*SIZE, *GRID, *FRAMEWORK)
_POOLING = (*_GRIDS, SEED_PER_FILE, REDUCE, *RANKING, PRIORITY, K, *WELDON, *READING, *PICTURES)
OF_GRID = by_keyword(_GRIDS)
OF_POOL = by_keyword((*_POOLING, VARIANTS, *PAIRS, FORMAT, STRETCH, MASK))
OF_WELDON = by_keyword((K, *WELDON, *RANKING, *BAGS, *EVIDENCE, *READING, FORMAT, MASK, *PICTURES))
OF_CHECK = by_keyword((*_POOLING, *BAGS, *COMPARING))


def flag_of(field: str) -> str:
    """The flag that sets a field of the settings."""
    rows = (row for row in (OF_POOL | OF_WELDON | OF_CHECK).values() if row.field == field)
    return next(rows, Option(field, None, "")).flag
