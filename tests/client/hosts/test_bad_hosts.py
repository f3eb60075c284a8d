"""Hosts that are down, are not who they were, or answer with something else."""

import json
import socket

import pytest

from openharness_client.wire.hosts import known
from tests.support.conditions import patched_python
from tests.support.sandbox import BIN
from tests.support.transcripts import Claude
from tests.support.working_tree import script

GREET = "echo; echo openharness-relay $(date +%s); read request"
REPLY = GREET + """; echo '{"id": 1, "result": RESULT}'; sleep 5"""
NOT_UNDERSTOOD = "not one that this OpenHarness understands"
# What stands for `ohctl` there, and what the user is told.
ANSWERS = {
    "absent": (None, "`ohctl` was not found there"),
    "other": ("echo hello; printf '\\033[2Jboom' >&2", "does not answer as OpenHarness does"),
    "chatty": ("yes", "prints without end"),
    "dropping": (GREET + """; printf '{"id": 1, "result": [{"ag'""", "connection dropped"),
    "garbage": (GREET + "; printf '\\377\\033[2J\\n'; sleep 5", NOT_UNDERSTOOD),
    "misshapen": (REPLY.replace("RESULT", '[{"path": 7}]'), NOT_UNDERSTOOD),
    "deep": (REPLY.replace("RESULT", "[" * 5000), NOT_UNDERSTOOD),
    "notifying": (GREET + """; yes '{"params": 1}'""", NOT_UNDERSTOOD),
    "endless": (GREET + "; cat /dev/zero", "too large"),
    "refusing": (GREET + """; echo '{"id":1,"error":{"code":1,"message":"\\\\u001bno"}}'""", "no"),
}


def add(sandbox, name, ohctl="~/.local/bin/ohctl"):
    """As `hosts add` would have, while the host was still sound."""
    known.store(str(sandbox.state_dir), name, known.Host(name, str(ohctl)))


def ask_all(sandbox, **options):
    """The hosts that answered, and what was said of each other one."""
    done = sandbox.ohctl("sessions", "--all-hosts", "--json", **options)
    assert "\x1b" not in done.stdout + done.stderr
    said = {line.split()[1].rstrip(":"): line for line in done.stderr.splitlines()}
    return [row["host"] for row in json.loads(done.stdout)], said


def refusal(sandbox, *words, **options):
    done = sandbox.ohctl(*words, check=False, **options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done
    return done.stderr


@pytest.fixture
def dev(sandbox, network):
    machine = network.start("dev")
    Claude(machine.home, "/p/app").turn()
    add(sandbox, "dev")
    return machine


def test_each_bad_answer_is_named_and_the_others_answer_stands(sandbox, network, dev):
    for name, (text, _) in ANSWERS.items():
        network.alias(name, f"Port {dev.port}")
        add(sandbox, name, script(dev.home / name / "ohctl", text) if text else "ohctl")
    add(sandbox, "down")
    sandbox.ohctl("--host", "dev", "status")

    hosts, said = ask_all(sandbox)

    assert hosts == ["dev"]
    assert "Connection refused" in said.pop("down")
    assert said.keys() == ANSWERS.keys()
    for name, (_, words) in ANSWERS.items():
        assert words in said[name]
    for name in ("absent", "other", "chatty"):
        assert ANSWERS[name][1] in refusal(sandbox, "--host", name, "status")
    assert "Connection refused" in refusal(sandbox, "hosts", "add", "down")
    assert "down: " in sandbox.ohctl("doctor", check=False).stdout


def test_a_commands_output_is_harmless_and_bounded(sandbox, dev):
    ohctl = dev.home / ".local/bin/ohctl"
    greet = "echo; echo openharness-relay $(date +%s)"
    script(ohctl, f"{greet}; printf 'a\\tb\\033]0;x\\007\\n'; printf '\\033[2J' >&2; exit 3")
    done = sandbox.ohctl("--host", "dev", "status", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (3, "a\tb\ufffd]0;x\ufffd\n", "\ufffd[2J")

    for stream in (1, 2):
        script(ohctl, f"{greet}; yes {'y' * 4000} >&{stream}")
        said = sandbox.run("sh", "-c", "ohctl --host dev status 2>&1 | tail -n 1").stdout
        assert "dev: it prints without end" in said


def test_a_hung_host_is_given_up_on(sandbox, network, dev):
    network.alias("mute", f"Port {dev.port}")
    add(sandbox, "mute", script(dev.home / "mute", GREET + "; read never"))
    sandbox.ohctl("--host", "dev", "status")
    with socket.create_server(("127.0.0.1", 0)) as hung:  # it accepts, and says nothing
        network.alias("hung", f"Port {hung.getsockname()[1]}")
        add(sandbox, "hung")

        hosts, said = ask_all(sandbox, env={"OPENHARNESS_HOST_TIMEOUT": 8})
        alone = refusal(sandbox, "--host", "hung", "status", env={"OPENHARNESS_HOST_TIMEOUT": ""})

    assert hosts == ["dev"]
    assert all("no answer in time" in words for words in (said["hung"], said["mute"], alone))


def test_ssh_keeps_its_checks_and_asks_for_nothing(sandbox, network, dev):
    known_hosts = network.folder / "known_hosts"
    network.trust("other_key")
    assert "host key has changed" in refusal(sandbox, "--host", "dev", "status")
    assert "host key has changed" in ask_all(sandbox)[1]["dev"]

    known_hosts.write_text("")
    assert "host key is not known" in refusal(sandbox, "hosts", "add", "dev")
    assert known_hosts.read_text() == ""

    network.trust("host_key")
    (network.folder / "key.pub").write_text("")
    assert "wants a password or another key" in refusal(sandbox, "--host", "dev", "status")
    assert "HostKey" not in network.calls.read_text()


def test_a_name_that_does_not_resolve_is_said_in_sshs_words(sandbox, network):
    # A stand-in, since the real one would ask this machine's name server.
    said = "ssh: Could not resolve hostname nowhere: Name or service not known"
    script(network.folder / "bin/ssh", f"echo '{said}' >&2; exit 255")
    assert "nowhere: Could not resolve hostname" in refusal(sandbox, "--host", "nowhere", "status")


def test_a_clock_that_is_off_is_named_and_the_answer_stands(sandbox, dev):
    source = "import time; now = time.time; time.time = lambda: now() + 7200"
    path = patched_python(dev, "ahead", source)["PYTHONPATH"]
    dev.start_daemon()
    script(dev.home / ".local/bin/ohctl", f'PYTHONPATH={path} exec {BIN}/ohctl "$@"')

    hosts, said = ask_all(sandbox)

    assert hosts == ["dev"]
    assert "its clock is 120 minutes ahead" in said["dev"]
    assert "its clock" in sandbox.ohctl("--host", "dev", "status").stderr


@pytest.mark.parametrize("name", ["-oProxyCommand=touch planted", "a b", "$(id)", ""])
def test_a_name_that_is_no_host_never_reaches_ssh(sandbox, network, name):
    for words in (["--host", name, "status"], ["hosts", "add", "--", name]):
        done = sandbox.ohctl(*words, check=False)
        assert done.returncode == 2
        assert "is no host name" in done.stderr
    assert not network.calls.exists()


@pytest.mark.parametrize("text", ["{", '[{"name": "-oProxyCommand=x"}]', '[{"name": 1}]', "[1]"])
def test_a_damaged_list_is_named(sandbox, text):
    sandbox.state_dir.mkdir(parents=True)
    (sandbox.state_dir / "hosts.json").write_text(text)
    assert "hosts.json is damaged" in refusal(sandbox, "hosts", "list")
