"""The one exception family."""


class FracpoolError(ValueError):
    """An argument or an input that cannot work.

    The message says what was given, why it cannot work and what would.
    """


class UsageError(FracpoolError):
    """Settings that are wrong whatever the input is. The commands exit with status 2."""
