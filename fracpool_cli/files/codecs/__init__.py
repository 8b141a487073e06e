"""A module or package for each format, which `formats.py` lists, and what they have `shared`.

A codec has `read(file, kind, settings) -> Image`, which looks at no more than the header where it
can, and `write(file, kind, image)` if the format is written. Its `is_georeferenced(file)`, if it
has one, sends a file to `geo` instead.
"""
