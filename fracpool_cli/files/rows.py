"""The former place of a part of `files.table`."""

from fracpool_cli.files.table import MOST_SHOWN, Rows

__all__ = ["MOST_SHOWN", "Rows"]
