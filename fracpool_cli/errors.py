"""The one exception family."""

from collections.abc import Iterator
from contextlib import contextmanager


class FracpoolError(ValueError):
    """An argument or an input that cannot work.

    The message says what was given, why it cannot work and what would.
    """


class UsageError(FracpoolError):
    """Settings that are wrong whatever the input is. The commands exit with status 2."""


class FatalError(FracpoolError):
    """A failure that every further input would meet too, such as a full disk. It ends the run."""


@contextmanager
def prefixed(prefix: str) -> Iterator[None]:
    """Start the message of any of our errors with `prefix`, which says what it is about."""
    try:
        yield
    except FracpoolError as error:
        raise type(error)(f"{prefix}{error}") from error


def describe(error: BaseException) -> str:
    """Another library's exception as one short phrase."""
    text = (error.strerror if isinstance(error, OSError) else None) or str(error)
    text = " ".join(text.split()) or type(error).__name__
    return text[0].lower() + text[1:200] if text[1:2].islower() else text[:200]


def missing_extra(what: str, extra: str) -> FracpoolError:
    return FracpoolError(
        f"{what} needs the {extra} extra: pip install 'fracpool-cli[{extra}]' "
        f"(in a checkout: pip install '.[{extra}]')"
    )
