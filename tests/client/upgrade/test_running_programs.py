"""The installed files are replaced while a daemon, a job or an agent's MCP server runs."""

import json
import subprocess

import pytest

from tests.support.conditions import background
from tests.support.installation import Installation
from tests.support.jobs import mate
from tests.support.mcp import Shim
from tests.support.sandbox import is_gone
from tests.support.stand_in import ScriptedProject
from tests.support.transcripts import Claude, ids
from tests.support.working_tree import script

# A later client expects other fields in a job than this daemon gives.
OTHER_JOBS = """
for name in ("print_summary", "print_list", "log_line"):
    globals()[name] = lambda job, **_: {}["aNewField"]
"""
OTHER_TITLES = """
summary = Reader.summary
Reader.summary = lambda self: summary(self)._replace(title="by the new reader")
"""


@pytest.fixture
def site(sandbox):
    return Installation(sandbox)


def test_the_daemon_goes_on_with_its_own_modules_workers_and_data(sandbox, site):
    project = sandbox.repo("app")
    sandbox.start_daemon()
    site.spoil()
    large = Claude(sandbox.home, project, id="one").prompt("zebra " * 2_000_000).answer("Done")

    assert ids(sandbox.call("sessions.search", query="zebra")) == [large.id]
    assert sandbox.call("sessions.outline", sessionId=large.id)["turns"]
    assert sandbox.call("sessions.blame", file=project / "README.md")["runs"]
    assert sandbox.call("harness.plan", project=project, goal="Fix it", env=sandbox.env)["id"]
    assert sandbox.call("jobs.list") == []
    assert "ERROR" not in (sandbox.state_dir / "daemon.log").read_text()


def test_a_damaged_copy_of_the_daemons_code_is_made_again(sandbox):
    sandbox.ohctl("daemon", "start")
    sandbox.ohctl("daemon", "stop")
    [server] = sandbox.state_dir.rglob("rpc/server.py")
    server.write_text("")

    assert sandbox.json("sessions") == []


def test_the_shim_goes_on_with_its_own_modules(sandbox, site):
    Claude(sandbox.home, "/p", id="one").turn()
    sandbox.start_daemon()
    script(sandbox.home / "bin/ssh", "exit 255")
    host = {"name": "dev", "for_agents": True}
    (sandbox.state_dir / "hosts.json").write_text(json.dumps([host]))

    with Shim(sandbox, env={"PATH": f"{sandbox.home}/bin:{sandbox.env['PATH']}"}) as shim:
        site.spoil()
        (site.folder / "openharness_client/version.py").unlink()
        found = shim.value("get_agent_sessions", project="/p", since="2001-01-01")

    assert ids(found) == ["one"]


def test_an_open_shim_starts_the_new_daemon_and_says_so(sandbox, site):
    Claude(sandbox.home, "/p", id="one").turn()
    with Shim(sandbox) as shim:
        site.install("99.0.0")
        sandbox.start_daemon()
        result = shim.tool("get_agent_sessions", project="/p")["structuredContent"]

    assert ids(result["sessions"]) == ["one"]
    [warning] = result["warnings"]
    assert "99.0.0" in warning


@pytest.mark.parametrize("action", ["wait", "cancel"])
def test_a_newer_client_names_the_old_daemon_and_can_end_its_job(sandbox, site, action):
    project = ScriptedProject(sandbox)
    project.team(mate("a", project.gate()))
    job = project.start()
    project.reach()
    old = sandbox.json("status")
    site.install("99.0.0")
    site.append("openharness_client/cli/commands/jobs/report.py", OTHER_JOBS)

    [notice] = sandbox.ohctl("sessions", "--json").stderr.splitlines()
    assert old["version"] in notice and job in notice
    failed = project.ohctl("jobs", "show", job, check=False)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 2)
    examined = sandbox.ohctl("doctor", check=False).stdout
    assert old["version"] in examined and "kill" not in examined

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with background(sandbox, "ohctl", "jobs", action, job, **pipes) as command:
        assert command.stderr.readline().strip() == notice
        if action == "wait":
            project.open()
        printed, said = command.communicate()
    assert (command.returncode, said) == (0, "")
    assert {"wait": "succeeded", "cancel": "cancelled"}[action] in printed

    assert sandbox.json("status")["version"] == "99.0.0"
    assert is_gone(old["pid"])


def test_other_readers_under_the_same_version_replace_the_daemon_and_the_catalog(sandbox, site):
    Claude(sandbox.home, "/p").turn()
    assert sandbox.json("sessions")[0]["title"] is None
    old = sandbox.daemon_pid()

    site.install()
    site.append("openharness_agents/contract/reading/reader.py", OTHER_TITLES)

    assert sandbox.json("sessions")[0]["title"] == "by the new reader"
    assert is_gone(old)
    assert sandbox.json("status")["pid"] == sandbox.json("status")["pid"]
