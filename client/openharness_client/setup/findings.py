"""The lines of what `init`, `uninstall` and `doctor` report."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from openharness_client.errors import OpenHarnessError

Status = Literal["ok", "changed", "planned", "note", "warning", "error"]


class SetupError(OpenHarnessError):
    """One step failed. The others go on, and the report shows the cause with its fix."""

    def __init__(self, message: str, fix: str = "correct the file, then run this again") -> None:
        super().__init__(message)
        self.fix = fix


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Status
    message: str
    path: str | Path | None = None
    fix: str | None = None
    backup: str | None = None

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"path": str(self.path) if self.path else None}


def attempt(
    subject: str, path: Path | None, step: Callable[[], list[Finding] | None]
) -> list[Finding]:
    """Return a step's findings. A failure becomes a finding, so that the next step still runs."""
    try:
        return step() or []
    except SetupError as error:
        return [Finding(subject, "error", str(error), path, error.fix)]
    except OSError as error:
        fix = f"check that you can read and write {error.filename or 'it'}, then run this again"
        return [Finding(subject, "error", error.strerror or str(error), path, fix)]
    except UnicodeEncodeError:
        message = "a path that it needs is not valid UTF-8"
        return [Finding(subject, "error", message, path, "rename that folder")]


def has(findings: Iterable[Finding], *statuses: Status) -> bool:
    return any(finding.status in statuses for finding in findings)
