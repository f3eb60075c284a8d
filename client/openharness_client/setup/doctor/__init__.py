"""`doctor`: looks at everything, changes nothing, and never starts the daemon."""

from openharness_client.errors import OpenHarnessError
from openharness_client.setup.doctor.daemon import check_daemon
from openharness_client.setup.doctor.hosts import check_hosts
from openharness_client.setup.doctor.registrations import check_registrations
from openharness_client.setup.findings import Finding
from openharness_client.setup.record import Setup
from openharness_client.setup.service import lifecycle
from openharness_client.wire import paths


def examine() -> list[Finding]:
    state_dir = paths.state_dir()
    findings = check_daemon(state_dir)
    try:
        setup = Setup(state_dir, dry_run=True)
    except (OpenHarnessError, OSError) as error:
        return [*findings, Finding("set-up", "error", str(error), fix="run `openharness init`")]
    return findings + lifecycle.check(setup) + check_registrations(setup) + check_hosts(state_dir)
