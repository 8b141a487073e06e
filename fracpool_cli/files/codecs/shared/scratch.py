"""Moved to `files.spilling`."""

from fracpool_cli.files.spilling import write_by_path

__all__ = ["write_by_path"]
