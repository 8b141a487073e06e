"""The one memory budget, and the share of it that each kind of buffer may take."""

BUDGET = 256 << 20
"""In bytes: about the most that a job holds of an input that is read in strips."""


def strip_elements() -> int:
    """How many elements of a large input are pooled at once."""
    return max(1, BUDGET // 64)


def strip_results() -> int:
    """How many values of a Weldon result are made at once."""
    return max(1, BUDGET // 256)


def small_file_bytes() -> int:
    """Up to this size an input is read whole. A larger one is mapped, or read in strips."""
    return BUDGET // 16


def block_bytes() -> int:
    """How much of a compressed file is decoded at once."""
    return max(1, BUDGET // 32)


def cache_bytes() -> int:
    """How much decoded data is kept. A larger request is unpacked into a work file."""
    return BUDGET // 4
