"""A module or package for each format, which `formats.py` lists, and the refusals that all raise.

A codec has `read(file, kind, settings) -> Image`, which looks at no more than the header where it
can, and `write(file, kind, image)` if the format is written. `kind` is the format's name. Two more
functions are optional: `is_georeferenced(file)` sends a file to `geo` instead, and
`obstacle(header)` names what the format cannot hold, beyond what its row says.
"""

from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.files import ReadSettings


def damaged(kind: str, detail: str) -> FracpoolError:
    """The error for a file that breaks its format's rules."""
    return FracpoolError(
        f"the {kind} data is damaged or cut off ({detail}); copy or download the file again"
    )


def unsupported(what: str, advice: str = "convert it to PNG or TIFF") -> FracpoolError:
    """The error for a sound file that we cannot read."""
    return FracpoolError(f"{what} is not supported; {advice}")


def check_pixels(count: int, settings: ReadSettings, what: str = "pixels") -> None:
    """Refuse a count over `--max-pixels`. Call it with what the header claims, before decoding."""
    if count > settings.max_pixels:
        raise FracpoolError(
            f"it would unpack to {count:,} {what}, over the limit of {settings.max_pixels:,}; "
            "raise --max-pixels if that is meant"
        )


def refuse_lossy_labels(compression: str, settings: ReadSettings) -> None:
    """Refuse to read classes from a picture that is stored with this lossy compression."""
    if settings.labels:
        raise FracpoolError(
            f"its {compression} compression changes values, so they cannot be taken for classes; "
            "threshold it and save it as PNG, or pool it without --labels"
        )
