"""How to go through many inputs."""

from __future__ import annotations

from dataclasses import dataclass

from fracpool_cli.errors import UsageError


@dataclass(frozen=True)
class BatchSettings:
    """How inputs are found and jobs are run. None of it is recorded."""

    jobs: int | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    resume: bool = False
    dry_run: bool = False
    scheduler: str | None = None
    files_from: str | None = None
    root: str | None = None
    """The folder from which paths are mirrored. None takes the inputs' common parent."""

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise UsageError(f"--jobs {self.jobs} would do nothing; give at least 1")
        if self.jobs is not None and self.scheduler is not None:
            raise UsageError("with --scheduler the cluster's size decides; drop --jobs")
