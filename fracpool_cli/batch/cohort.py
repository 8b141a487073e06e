"""Notice when the slides of one run were not read alike."""

from __future__ import annotations

from collections import Counter

from fracpool_cli.batch.record import Record
from fracpool_cli.operations.operation import display_name

_FIXES = {
    "keys": "--key names one for all",
    "layouts": "--layout names one for all",
    "channel counts": "if that is not meant, give --layout",
}


class Cohort:
    def __init__(self) -> None:
        self._counts: dict[str, Counter[object]] = {trait: Counter() for trait in _FIXES}
        self._examples: dict[tuple[str, object], str] = {}
        self._bags: Counter[int] = Counter()

    def add(self, record: Record) -> None:
        if record.facts is None or record.status == "failed":
            return
        layout, _, shape, _, key, _ = record.facts
        sizes = dict(zip(layout, shape, strict=False))
        has_one_key = key and "bags" not in record.details
        traits = key.casefold() if key and has_one_key else None, layout, sizes.get("C", 1)
        for trait, value in zip(_FIXES, traits, strict=True):
            if value is not None:
                self._counts[trait][value] += 1
                self._examples.setdefault((trait, value), display_name(record.input))
        assumed = layout == "NLC" and not (
            record.settings.get("layout") or record.settings.get("valid")
        )
        self._bags[sizes["N"] if assumed else 1] += 1

    def warnings(self) -> list[str]:
        found = []
        for trait, counts in self._counts.items():
            kinds = [
                f"{value} ({n}, such as {self._examples[trait, value]})"
                for value, n in counts.most_common(3)
            ]
            if len(counts) > 1:
                listed = ", ".join(kinds if len(kinds) == len(counts) else [*kinds, "..."])
                found.append(
                    f"the inputs were read with different {trait}: {listed}; {_FIXES[trait]}"
                )
        bags, files = self._bags.most_common(1)[0] if self._bags else (1, 0)
        if bags > 1 and files > 1:
            found.append(
                f"{files} inputs were each taken as {bags} bags (layout NLC); if they are feature "
                f"maps of {bags} channels, give --layout CHW, and if not, --layout NLC"
            )
        return found
