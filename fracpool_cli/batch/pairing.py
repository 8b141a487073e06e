"""Give each input its partner: an image's labels, or a map's photo."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache

from fracpool_cli.batch.finding import Found
from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.files.protection import identity
from fracpool_cli.operations.pairs import PartnerSearch, files_by_stem
from fracpool_cli.settings.files import STDIO


def paired(files: Sequence[Found], search: PartnerSearch, inputs: Sequence[str]) -> list[Found]:
    """Each input with its partner, or a problem. Partners among `files` are left out."""
    if not os.path.isdir(search.folder) or STDIO in inputs:
        raise UsageError(f"{search.flag} {search.folder} must be a folder, and the inputs files")
    listing, found = cache(files_by_stem), []
    for file in files:
        try:
            found.append(file._replace(partner=search.find(file.path, file.relative, listing)))
        except FracpoolError as error:
            found.append(file._replace(problem=file.problem or str(error)))
    return _without_partners(found, search, inputs)


def _without_partners(
    files: Sequence[Found], search: PartnerSearch, inputs: Sequence[str]
) -> list[Found]:
    """A search also meets the partners where they lie beside the inputs, or in a folder below."""
    partner_of = {file.identity: identity(file.partner) for file in files if file.partner}
    partners, inside = set(partner_of.values()), os.path.join(os.path.abspath(search.folder), "")
    is_apart = not any(os.path.join(os.path.abspath(p), "").startswith(inside) for p in inputs)
    kept = []
    for file in files:
        is_in_their_folder = is_apart and os.path.abspath(file.path).startswith(inside)
        if file.partner and partner_of.get(partner_of[file.identity]) == file.identity:
            problem = (
                f"it and {file.partner} could each be the {search.noun}; choose with --include"
            )
            kept.append(file._replace(problem=problem))
        elif file.identity not in partners and not is_in_their_folder:
            kept.append(file)
    return kept
