"""Moved to `files.sidecars`."""

from fracpool_cli.files.sidecars import sidecars as named_like_sidecars

__all__ = ["named_like_sidecars"]
