"""The lines of what `init`, `uninstall` and `doctor` report."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from openharness_client.cli import output
from openharness_client.setup.errors import SetupError

Status = Literal["ok", "changed", "planned", "note", "warning", "error"]
_STYLES = {"ok": "green", "changed": "green", "warning": "yellow", "error": "bold red"}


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


def attempt(subject: str, path: Path | None, step: Callable[[], list[Finding]]) -> list[Finding]:
    """A step's findings, or its failure as one, so that the next step still runs."""
    try:
        return step()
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


def report(findings: list[Finding], *, as_json: bool) -> int:
    """Print the findings and return the exit code."""
    failed = has(findings, "error")
    if as_json:
        output.print_json({"ok": not failed, "findings": [each.as_json() for each in findings]})
        return int(failed)
    width = max((len(finding.subject) for finding in findings), default=0)
    for finding in findings:
        status = output.styled(f"{finding.status:7}", _STYLES.get(finding.status, "cyan"))
        place = f"{output.tilde(str(finding.path))}: " if finding.path else ""
        print(status, output.harmless(f" {finding.subject:{width}}  {place}{finding.message}"))
        if finding.fix:
            print(" " * (width + 10), output.harmless(f"fix: {finding.fix}"))
    return int(failed)
