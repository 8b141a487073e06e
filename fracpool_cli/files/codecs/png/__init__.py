"""PNG and APNG at full depth.

libpng gets only the bare samples. Palettes, colour keys, metadata of any size and animation are
handled here, so that they work alike at every depth and with `--labels`.
"""

from fracpool_cli.files.codecs.png.reading import read
from fracpool_cli.files.codecs.png.writing import write
from fracpool_cli.files.codecs.shared.timing import untimed_frames as obstacle

__all__ = ["obstacle", "read", "write"]
