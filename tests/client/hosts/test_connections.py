"""Which connection a command takes to a host, and what happens when its daemon is frozen."""

import pytest

from tests.support.conditions import background, paused
from tests.support.sandbox import wait_until
from tests.support.transcripts import Claude, ids


def proxy_to(machine):
    return f"ProxyCommand socat - TCP:127.0.0.1:{machine.port}"


def test_aliases_that_differ_only_in_their_proxy_each_reach_their_own_machine(sandbox, network):
    for name in "ab":
        machine = network.start(name)
        Claude(machine.home, "/p", id=f"on-{name}").turn()
        network.alias(name, proxy_to(machine))
        sandbox.ohctl("hosts", "add", name)

    assert ids(sandbox.json("--host", "a", "sessions")) == ["on-a"]
    assert ids(sandbox.json("--host", "b", "sessions")) == ["on-b"]
    merged = sandbox.json("sessions", "--all-hosts")
    assert {row["host"]: row["sessionId"] for row in merged} == {"a": "on-a", "b": "on-b"}
    assert (network.logins("a"), network.logins("b")) == (1, 1)

    network.alias("a", proxy_to(network.machines["b"]))
    assert ids(sandbox.json("--host", "a", "sessions")) == ["on-b"]


def test_the_users_own_connection_is_used_and_left_open(sandbox, network, tmp_path_factory):
    dev, theirs = network.start("dev"), tmp_path_factory.mktemp("ssh") / "dev"
    Claude(dev.home, "/p", id="there").turn()
    network.alias("dev", f"Port {dev.port}", "ControlMaster auto", f"ControlPath {theirs}")

    with background(sandbox, "ssh", "-N", "dev"):
        wait_until(theirs.exists)
        (network.folder / "key.pub").write_text("")  # A new login would now need a second factor.

        sandbox.ohctl("hosts", "add", "dev")
        assert ids(sandbox.json("sessions", "--all-hosts")) == ["there"]
        sandbox.ohctl("hosts", "remove", "dev")

        sandbox.run("ssh", "dev", "true")
    assert network.logins("dev") == 1


@pytest.mark.timeout(100)
def test_a_frozen_daemon_there_is_named(sandbox, network):
    dev = network.start("dev")
    sandbox.ohctl("hosts", "add", "dev")
    sandbox.env["OPENHARNESS_HOST_TIMEOUT"] = "10"
    program = "import openharness_client as c; c.Client(host='dev').jobs.list()"

    with paused(dev), background(sandbox, "python", "-c", program, stderr=-1) as script:
        done = sandbox.ohctl("--host", "dev", "sessions", check=False)
        said = script.communicate()[1].decode()

    frozen = f"the daemon (pid {dev.daemon_pid()}) has not answered for 10 seconds"
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert frozen in done.stderr
    assert frozen in said
