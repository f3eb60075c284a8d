"""Asks each added host for its status."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from openharness_client.errors import OpenHarnessError
from openharness_client.setup.findings import Finding
from openharness_client.wire.hosts import relay
from openharness_client.wire.hosts.known import Host, added_hosts


def check_hosts(state_dir: str) -> list[Finding]:
    try:
        hosts = added_hosts(state_dir).values()
    except (OpenHarnessError, OSError) as error:
        return [Finding("hosts", "error", str(error), fix="run `ohctl hosts add NAME` for each")]
    with ThreadPoolExecutor(len(hosts) or 1) as pool:
        return list(pool.map(partial(_check, state_dir), hosts))


def _check(state_dir: str, host: Host) -> Finding:
    try:
        summary, clock_warning = relay.check(state_dir, host)
    except OpenHarnessError as error:
        fix = f"try `ssh {host.name}`, or run `ohctl hosts remove {host.name}`"
        return Finding("hosts", "error", str(error), fix=fix)
    if clock_warning:
        return Finding("hosts", "warning", clock_warning, fix="set its clock")
    return Finding("hosts", "ok", f"{host.name}: {summary}")
