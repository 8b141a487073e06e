"""The refusals that all codecs share."""

from fracpool_cli.errors import FracpoolError, describe
from fracpool_cli.settings.files import ReadSettings


def damaged(kind: str, detail: str) -> FracpoolError:
    return FracpoolError(
        f"the {kind} data is damaged or cut off ({detail}); copy or download the file again"
    )


def check_pixels(count: int, settings: ReadSettings, what: str = "pixels") -> None:
    """Call this with what the header claims, before decoding."""
    if count > settings.max_pixels:
        raise FracpoolError(
            f"it would unpack to {count:,} {what}, over the limit of {settings.max_pixels:,}; "
            "raise --max-pixels if that is meant"
        )


def unsupported(what: str, advice: str = "convert it to PNG or TIFF") -> FracpoolError:
    """For a file that is sound."""
    return FracpoolError(f"{what} is not supported; {advice}")


def no_room(error: OSError) -> FracpoolError:
    """For a work file that could not be written."""
    import tempfile

    return FracpoolError(
        f"cannot unpack it into {tempfile.gettempdir()}: {describe(error)}; "
        "set TMPDIR to a folder with more room"
    )
