"""TIFF, with ImageJ and OME. tifffile parses the tags and unpacks single segments.

`pages` walks the file, `series` groups its pages into images, `segments` reads their boxes and
`colour` turns samples into values. `metadata` gathers what the other modules parse and write.
A GeoTIFF is read by the package `geo`.
"""

import logging

from fracpool_cli.files.codecs.tiff.reading import read
from fracpool_cli.files.codecs.tiff.writing import write

__all__ = ["read", "write"]

# `pages` checks for itself all that matters among tifffile's remarks.
logging.getLogger("tifffile").addHandler(logging.NullHandler())
