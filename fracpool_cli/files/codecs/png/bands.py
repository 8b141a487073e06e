"""Moved to `writing`."""

from fracpool_cli.files.codecs.png.writing import write_png

__all__ = ["write_png"]
