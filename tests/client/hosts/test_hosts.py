"""A laptop and a dev box, with the real ssh between them."""

import json
import re

import pexpect
import pytest

from tests.support.jobs import mate
from tests.support.mcp import Shim
from tests.support.sandbox import BIN
from tests.support.stand_in import ScriptedProject, edit
from tests.support.transcripts import Claude, Codex
from tests.support.working_tree import names_below, script

HOSTILE = 'it\'s "$(touch planted)" `touch planted`; \\ ! 猫\nnext'


@pytest.fixture
def dev(network):
    return network.start("dev")


@pytest.fixture
def clones(sandbox, dev):
    """One repository, at another path and with another spelling of its remote on each machine."""
    here, there = sandbox.repo("app"), dev.home / "src/the app"
    dev.git(dev.home, "clone", "-q", here, there)
    sandbox.git(here, "remote", "add", "origin", "git@example.com:Team/app.git")
    dev.git(there, "remote", "set-url", "origin", "https://user:secret@example.com/team/app")
    return here, there


def rows(found, field="sessionId"):
    return [(row["host"], row[field]) for row in found]


def test_clones_at_different_paths_are_one_project_newest_first(sandbox, network, dev, clones):
    here, there = clones
    Claude(dev.home, there, id="first").turn().edit(there / "a.py")
    Codex(sandbox.home, here, id="second").turn()
    third = Claude(dev.home, there / "api", id="third").prompt("zebra-41").answer("Done")
    Claude(dev.home, dev.repo("other"), id="elsewhere").turn()
    sandbox.ohctl("hosts", "add", "dev")

    def ask(*words):
        return sandbox.json(*words, "--all-hosts", cwd=here)

    everything = [("dev", "third"), (None, "second"), ("dev", "first")]
    assert rows(ask("sessions", "--project", ".")) == everything
    assert rows(ask("sessions", "--project", ".", "--offset", 1, "--limit", 1)) == everything[1:2]
    assert rows(ask("sessions", "--file", "a.py")) == [("dev", "first")]
    assert rows(ask("search", "zebra-41", "--project", ".")) == [("dev", "third")]
    assert sandbox.ohctl("latest", "--all-hosts", cwd=here).stdout == f"dev:{third.path}\n"
    assert "dev:third" in sandbox.ohctl("sessions", "--all-hosts", "--prompts").stdout
    assert "dev:third" in sandbox.ohctl("search", "zebra-41", "--all-hosts").stdout
    assert rows(ask("recall", "which zebras?")) == [("dev", "third")]
    assert (
        "show dev:third --turn 1"
        in sandbox.ohctl("recall", "zebra", "--all-hosts", cwd=here).stdout
    )
    other, app = ask("projects")
    assert rows([other, app], "path") == [
        ("dev", str(dev.home / "work/other")),
        ("dev", str(there)),
    ]
    assert app["sessions"] == {"claude-code": 2, "codex": 1}
    assert rows(app["checkouts"], "path") == [("dev", str(there)), (None, str(here))]
    on_dev = sandbox.json("--host", "dev", "sessions", "--project", ".", cwd=here)
    assert [session["sessionId"] for session in on_dev] == ["third", "first"]
    program = "import openharness_client as o; dev = o.Client(host='dev')\n"
    program += "print(dev.sessions.latest(project='.'))"
    assert str(third.path) in sandbox.run("python", "-c", program, cwd=here).stdout
    assert "secret" not in sandbox.ohctl("--host", "dev", "call", "projects.repositories").stdout
    assert network.logins("dev") == 1


def test_a_hosts_format_warning_is_passed_on(sandbox, dev):
    for _ in range(2):
        Codex(dev.home, "/p").turn().path.write_text('{"kind": "turn.v9"}\n' * 20)
    sandbox.ohctl("hosts", "add", "dev")
    warning = dev.ohctl("sessions", "--json").stderr.removeprefix("ohctl: ")

    assert "Codex CLI" in warning
    assert sandbox.ohctl("sessions", "--all-hosts", "--json").stderr == f"ohctl: dev: {warning}"


def test_usage_has_each_hosts_rows_and_one_total(sandbox, dev):
    for machine, tokens in ((sandbox, 100), (dev, 11)):
        session = Claude(machine.home, "/p/app").prompt("Go")
        record = session.record("assistant", [{"type": "text", "text": "Done"}])
        record["message"] |= {"id": "m1", "usage": {"input_tokens": tokens, "output_tokens": 1}}
        session.add(record)
    sandbox.ohctl("hosts", "add", "dev")

    summary = sandbox.json("usage", "--by", "agent", "--all-hosts")

    assert rows(summary["rows"], "inputTokens") == [(None, 100), ("dev", 11)]
    assert summary["total"]["inputTokens"] == 111
    assert "dev:claude-code" in sandbox.ohctl("usage", "--by", "agent", "--all-hosts").stdout


def test_no_ssh_runs_until_a_host_is_named_and_agents_get_only_theirs(
    sandbox, network, dev, clones
):
    here, there = clones
    path = Claude(dev.home, there, id="there").prompt("zebra-41").answer("Done").path
    Claude(dev.home, dev.repo("other")).prompt("zebra-41").answer("Done")
    sandbox.ohctl("hosts", "add", "dev")
    network.calls.unlink()

    with Shim(sandbox, cwd=here) as shim:
        assert shim.value("get_agent_sessions") is None
        assert sandbox.json("sessions") == []
        assert [host["name"] for host in sandbox.json("hosts", "list")] == ["dev"]
        assert "hosts add stranger" in sandbox.ohctl("brief", "stranger:1", check=False).stderr
        assert not network.calls.exists()

        sandbox.ohctl("hosts", "add", "dev", "--for-agents")
        [session] = shim.value("get_agent_sessions")
        assert rows(shim.value("search_sessions", query="zebra-41")) == [("dev", "there")]

    assert session["briefCommand"] == f"ohctl brief dev:{path}"
    assert "zebra-41" in sandbox.run("sh", "-c", session["briefCommand"]).stdout
    assert "dev: OpenHarness" in sandbox.ohctl("doctor", check=False).stdout
    sandbox.ohctl("hosts", "remove", "dev")
    assert sandbox.json("sessions", "--all-hosts") == []


def test_text_stays_text_and_a_banner_is_dropped(sandbox, dev):
    banner = "printf '{\"motd\": 1}\\nWelcome \\033[2J'"
    ohctl = script(dev.home / "my $tools/ohctl", f'{banner}; exec {BIN}/ohctl "$@"')
    project = dev.folder("it's $(touch planted) \\ !")
    session = Claude(dev.home, project, id="one").prompt(HOSTILE).answer("x\n" * 9000)
    sandbox.ohctl("hosts", "add", "dev", "--ohctl", f"~/{ohctl.relative_to(dev.home)}")

    for where in (["--host", "dev", "search"], ["search", "--all-hosts"]):
        [hit] = sandbox.json(*where, HOSTILE, "--project", project)
        assert hit["path"] == str(session.path)
    assert sandbox.json("show", "dev:one")[0]["text"] == HOSTILE
    assert (
        sandbox.ohctl("show", "dev:", "--project", project).stdout
        == dev.ohctl("show", "one").stdout
    )
    [for_the_rest] = re.findall("`(ohctl show dev:.*)`", sandbox.ohctl("brief", "dev:one").stdout)
    assert sandbox.run("sh", "-c", for_the_rest).stdout.count("x\n") >= 9000
    missing = sandbox.ohctl("show", "dev:nothing", check=False)
    assert (missing.returncode, missing.stderr.count("\n")) == (1, 1)
    assert "planted" not in names_below(dev.home)


def test_a_job_runs_there_outlives_the_connection_and_is_undone(sandbox, network, dev, clones):
    here, there = clones
    project = ScriptedProject(dev, there)
    project.team(mate("one", project.gate(), edit("new.txt", "env >new.txt")))
    (dev.home / ".profile").write_text('PATH="$HOME/work/programs:$PATH"\n')
    Claude(dev.home, there).turn()
    sandbox.ohctl("hosts", "add", "dev")

    def on_dev(*words, **options):
        return sandbox.ohctl("--host", "dev", *words, cwd=here, env={"LAPTOP_KEY": "k"}, **options)

    assert on_dev("run", "--task", "Go", check=False).returncode == 1  # not approved there
    job = json.loads(on_dev("run", "--yes", "--task", "-", "--json", input=HOSTILE).stdout)
    project.reach()
    waiting = pexpect.spawn(f"{BIN}/ohctl --host dev jobs logs -f {job['id']}", env=sandbox.env)
    waiting.expect("one: ", timeout=60)
    network.disconnect()
    waiting.expect("dev: the connection dropped", timeout=60)
    project.open()

    assert "succeeded" in on_dev("jobs", "wait", job["id"]).stdout
    assert (job["project"], job["task"]) == (str(there), HOSTILE)
    assert f"HOME={dev.home}\n" in project.read("new.txt")
    assert "LAPTOP_KEY" not in project.read("new.txt")
    assert (
        on_dev("jobs", "diff", job["id"]).stdout == project.ohctl("jobs", "diff", job["id"]).stdout
    )
    on_dev("jobs", "undo", job["id"])
    assert not (there / "new.txt").exists()


def test_resume_runs_the_agent_there_on_a_terminal(sandbox, dev):
    project = dev.folder("app")
    Claude(dev.home, project, id="one").turn()
    script(dev.home / ".local/bin/claude", '[ -t 0 ] && echo "in $PWD with $*."')
    sandbox.ohctl("hosts", "add", "dev")

    shown = pexpect.run(f"{BIN}/ohctl resume dev:one -- --model x", env=sandbox.env, timeout=60)

    assert f"in {project} with --resume one --model x.".encode() in shown
    assert sandbox.ohctl("resume", "dev:one", "--print").stdout == "ohctl --host dev resume one\n"


def test_handoff_starts_here_in_the_same_place_of_this_clone(sandbox, dev, clones):
    here, there = clones
    (here / "api").mkdir()
    Codex(sandbox.home, here).turn()
    path = Claude(dev.home, there / "api", id="one").turn().path
    sandbox.ohctl("hosts", "add", "dev")

    for session, cwd in (("dev:one", None), (f"dev:{path}", here), ("dev:", here)):
        line = sandbox.ohctl("handoff", "--to", "codex", session, "--print", cwd=cwd).stdout
        assert line.startswith(f"cd {here}/api && codex")
        assert "ohctl brief dev:one" in line


def test_relay_joins_stdin_and_stdout_to_the_socket(sandbox):
    requests = [{"jsonrpc": "2.0", "id": n, "method": "daemon.status"} for n in range(50)]

    said = sandbox.ohctl("relay", input="".join(json.dumps(one) + "\n" for one in requests)).stdout

    replies = [json.loads(line) for line in said.splitlines()]
    assert sorted(reply["id"] for reply in replies) == list(range(50))
    assert replies[0]["result"]["pid"] == sandbox.daemon_pid()
