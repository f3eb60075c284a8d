"""What `init`, `uninstall` and `doctor` ask and report."""

import sys

from openharness_client.cli import output
from openharness_client.setup.findings import Finding, has

_STYLES = {"ok": "green", "changed": "green", "warning": "yellow", "error": "bold red"}


def confirm(question: str, *, default: bool) -> bool:
    while True:
        sys.stdout.flush()
        print(question, "[Y/n] " if default else "[y/N] ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        answer = line.strip().lower()
        if not answer:
            return default and bool(line)  # the end of input is no consent
        if answer in ("y", "yes", "n", "no"):
            return answer.startswith("y")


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
