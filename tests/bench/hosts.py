"""`sessions --all-hosts` over warm connections, against the slowest host alone.

The hosts are sshd processes on this machine, so they share its cores. A delay before each answer
stands in for the network. Run it from the top of the repository: python -m tests.bench.hosts
"""

import argparse
import contextlib
import resource
import sys
import tempfile
from pathlib import Path

from openharness_client.wire.hosts import known
from tests.bench.measure import Table, command, medians
from tests.support.hosts import Network
from tests.support.sandbox import BIN, Sandbox
from tests.support.transcripts import Claude
from tests.support.working_tree import script


def measure(network, options):
    laptop, table = network.laptop, Table()
    names = [f"host{number}" for number in range(options.hosts)]
    for name in names:
        machine = network.start(name)
        for number in range(options.sessions):
            Claude(machine.home, f"/p/app{number % 10}").turn()
        laptop.ohctl("hosts", "add", name)
    state = str(laptop.state_dir)
    hosts = known.added_hosts(state)
    assert (
        len(laptop.json("sessions", "--all-hosts", "--limit", 0)) == len(names) * options.sessions
    )
    listing = command(laptop, "ohctl", "sessions", "--all-hosts", "--json")

    def with_only(chosen):
        """The listing's time and its CPU time on the asking side, with just these hosts added."""
        for name in names:
            known.store(state, name, hosts[name] if name in chosen else None)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = medians(options.rounds, listing=listing)["listing"]
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return seconds, (sum(after[:2]) - sum(before[:2])) / options.rounds

    for delay in (0, options.delay):
        for machine in network.machines.values():
            wait = f"sleep {delay}; " if delay else ""
            script(machine.home / ".local/bin/ohctl", f'{wait}exec {BIN}/ohctl "$@"')
        slowest, one_cpu = max(with_only([name]) for name in names)
        together, all_cpu = with_only(names)
        work = f"{len(names)} hosts, " + (f"{delay * 1000:.0f} ms away" if delay else "no delay")
        table.ratio(work, together, "the slowest alone", slowest, 2 if delay else None)
    table.figure(
        "CPU here for each further host", (all_cpu - one_cpu) / (len(names) - 1), None, "s"
    )
    return table.missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=8, help="at least 2")
    parser.add_argument("--sessions", type=int, default=200, help="on each host")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--delay", type=float, default=0.2, help="in seconds")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Sandbox(Path(folder, "laptop"))) as laptop,
        contextlib.closing(Network(laptop, Path(folder, "network"))) as network,
    ):
        return measure(network, options)


if __name__ == "__main__":
    sys.exit(main())
