"""Commands and folders beside another install of fracpool, whose command is $FRACPOOL_EARLIER."""

from __future__ import annotations

from benchmarks import data
from benchmarks.folders import copies, fresh, save_tiny
from benchmarks.processes import FRACPOOL, LIKE_TORCH, earlier_command
from benchmarks.timing import heading, medians, row


def run(rounds: int) -> None:
    if not (earlier := earlier_command()):
        return
    copies("photos", 12, ".jpg", data.save_photo)
    copies("tiny", 10_000, ".png", save_tiny)
    heading("Beside an earlier version", "Work", "s", "Earlier, s", "Over the earlier")
    for work, words, times in (
        ("One PNG of 32 by 32", "tiny/0.png", 3 * rounds),
        ("One photo of 12 megapixels", "photos/0.jpg", rounds),
        ("The same with `--overlay`", "photos/0.jpg --overlay", rounds),
        ("12 such photos", "photos", min(rounds, 3)),
        ("10,000 PNGs of 32 by 32", f"tiny {LIKE_TORCH}", min(rounds, 3)),
    ):
        rivals = {"now": FRACPOOL, "then": [earlier]}
        ms = medians({n: fresh(each, f"pool {words} -o") for n, each in rivals.items()}, times)
        row(work, ms["now"] / 1000, ms["then"] / 1000, ms["now"] / ms["then"])
