"""Find each image's labels by its name."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from fracpool_cli.batch.finding import Found
from fracpool_cli.errors import UsageError
from fracpool_cli.files.formats import READ_SUFFIXES
from fracpool_cli.files.identities import identity
from fracpool_cli.settings.files import STDIO, split_suffix
from fracpool_cli.settings.pairs import PairSettings


def paired(files: Sequence[Found], settings: PairSettings, inputs: Sequence[str]) -> list[Found]:
    """Each image with its labels as a partner, or a problem. Labels among `files` are left out."""
    folder = settings.labels_from
    if not os.path.isdir(folder) or STDIO in inputs:
        raise UsageError(f"--labels-from {folder} must be a folder, and the inputs files")
    by_stem = cache(_by_stem)
    found = []
    for file in files:
        below, name = os.path.split(file.relative)
        place, stem = os.path.join(folder, below), settings.stem_for(split_suffix(name)[0])
        paths = [os.path.join(place, each) for each in by_stem(place).get(stem, [])]
        paths = [path for path in paths if identity(path) != file.identity]
        problem = None
        if not paths:
            wanted = os.path.join(place, stem)
            problem = f"it has no labels {wanted}.*; --label-name and --root change that path"
        elif len(paths) > 1:
            problem = f"its labels could be {' or '.join(paths)}; keep only one"
        found.append(file._replace(partners=tuple(paths[:1]), problem=file.problem or problem))
    return _without_labels(found, folder, inputs)


def _by_stem(folder: str) -> dict[str, list[str]]:
    names = defaultdict(list)
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            stem, suffix = split_suffix(name)
            if suffix.lower() in READ_SUFFIXES and os.path.isfile(os.path.join(folder, name)):
                names[stem].append(name)
    return names


def _without_labels(files: Sequence[Found], folder: str, inputs: Sequence[str]) -> list[Found]:
    """A search also meets the labels where they lie beside the images, or in a folder below."""
    labels = {file.identity: identity(file.partners[0]) for file in files if file.partners}
    partners, inside = set(labels.values()), os.path.join(os.path.abspath(folder), "")
    is_apart = not any(os.path.join(os.path.abspath(p), "").startswith(inside) for p in inputs)
    kept = []
    for file in files:
        if file.partners and labels.get(labels[file.identity]) == file.identity:
            problem = f"it and {file.partners[0]} could each be the labels; choose with --include"
            kept.append(file._replace(problem=problem))
        elif file.identity not in partners and not (
            is_apart and os.path.abspath(file.path).startswith(inside)
        ):
            kept.append(file)
    return kept
