"""Apply a request to one file from Python."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import BinaryIO, Generic, TypeVar

from fracpool_cli.errors import FracpoolError, UsageError
from fracpool_cli.image import Image
from fracpool_cli.library.requests import InputFile, Request, Result, WorkFiles
from fracpool_cli.library.saving import save_result, to_one_file
from fracpool_cli.operations.report import Report
from fracpool_cli.settings.outputs import Output

Path = str | os.PathLike[str]
OwnResult = TypeVar("OwnResult", bound=Result)
OwnRequest = TypeVar("OwnRequest", bound=Request)


class FileResult(Result, Generic[OwnRequest]):
    """What the results of `pool_file` and `weldon_file` share."""

    def __init__(self, request: OwnRequest, source: InputFile, images: Sequence[Image]) -> None:
        super().__init__(Report(), None)
        self._request, self._source, self._images = request, source, images
        # A later `save` must find them, whatever the working directory is by then.
        self._inputs = list(map(os.path.abspath, request.files_read(source)))

    @property
    def warnings(self) -> list[str]:
        return self.report.warnings

    def save(self, path: Path) -> None:
        """Write what `-o path` writes: the result, and beside it the companions asked for."""
        write = to_one_file(self._request.write, os.fspath(path))
        outputs = replace(self._request, write=write).outputs(self._source, self._images)
        save_result(self, outputs, os.fspath(path), self._inputs)


def input_file(path: Path, root: Path | None, request: Request) -> InputFile:
    """The input as the command would find it, with its partner."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"the path must be text or a Path, not {type(path).__name__}")
    path = os.fspath(path)
    relative = os.path.basename(path) if root is None else os.path.relpath(path, root)
    if relative.split(os.sep)[0] == os.pardir:
        raise UsageError(f"{path} is not below root {root}; give a root that holds it")
    search = request.partner_search
    return InputFile(path, relative, search.find(path, relative) if search else None)


def run_on_file(
    request: Request,
    source: InputFile,
    run: Callable[[InputFile, list[Image], WorkFiles], OwnResult],
) -> OwnResult:
    """A small input is held and its file closed. A large one stays open as long as the result."""
    with ExitStack() as inputs, ExitStack() as work:

        def work_file(output: Output) -> BinaryIO:
            import tempfile

            return work.enter_context(tempfile.TemporaryFile())

        try:
            images = request.open(source, inputs)
            request.outputs(source, images)
            is_small = all(image.order is None for image in images)
            held = [image.held_whole() for image in images] if is_small else images
            result = run(source, held, work_file)
        except FracpoolError as error:
            raise type(error)(f"{source.path}: {error}") from error
        result.report.warnings[:0] = images[0].header.origin.warnings
        if not is_small:  # A result's variants share its report.
            weakref.finalize(result.report, inputs.pop_all().close)
    return result
