"""A module for each format, or each family that one library serves. `formats.py` lists them.

A codec has `read(file, kind, settings) -> Image`, which looks at no more than the header where it
can, and if the format is written, `write(file, kind, image)`.
"""
