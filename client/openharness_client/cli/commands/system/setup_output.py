"""What `init`, `uninstall` and `doctor` print."""

from openharness_client.cli import output
from openharness_client.setup.findings import Finding, has

_STYLES = {"ok": "green", "changed": "green", "warning": "yellow", "error": "bold red"}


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
        print(status, output.sanitized(f" {finding.subject:{width}}  {place}{finding.message}"))
        if finding.fix:
            print(" " * (width + 10), output.sanitized(f"fix: {finding.fix}"))
    return int(failed)
