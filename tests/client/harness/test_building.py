import json

import pexpect
import pytest
import yaml

from openharness_client.errors import OpenHarnessError
from openharness_daemon.teams.agent_file import parse_agent_file
from tests.support.jobs import MANIFEST
from tests.support.projects import SAMPLE_MANIFEST, contents, teammates
from tests.support.sandbox import BIN
from tests.support.working_tree import names_below, write


def test_the_four_phases_one_by_one(shop):
    before = contents(shop.path)
    assert yaml.safe_load(shop.harness("analyze").stdout) == shop.json("analyze")
    plan = shop.json("plan", "--goal", "Add billing to the API")
    shown = shop.refused("generate", plan["id"])
    assert "allow: go test ./..." in shown and "--yes" in shown
    assert contents(shop.path) == before

    shop.harness("generate", plan["id"][:8], "--yes")
    added = {path for path, value in contents(shop.path).items() if value} - set(before)
    assert (added, shop.manifest()) == (set(plan["files"]), plan["manifest"])
    shop.refused("activate")
    assert shop.json("status")["state"] == "inactive"

    shop.harness("activate", "--yes")
    assert shop.json("status")["state"] == "active"
    assert shop.json("validate")["warnings"] == []
    texts = [value for value in contents(shop.path).values() if value]
    assert not any(
        str(root).encode() in text for text in texts for root in (shop.sandbox.home, BIN)
    )


def test_the_socket_writes_nothing_without_a_yes_to_what_was_shown(shop):
    call, before = shop.sandbox.call, contents(shop.path)
    plan_id = call("harness.plan", project=shop.path, answer={"parallel": "no"})["id"]
    with pytest.raises(OpenHarnessError) as caught:
        call("harness.generate", planId=plan_id)
    assert contents(shop.path) == before
    write(shop.path, {".mcp.json": '{"mcpServers": {"x": {"command": "x"}}}'})
    with pytest.raises(OpenHarnessError, match="changed after it was shown"):
        call("harness.generate", planId=plan_id, yes=True, digest=caught.value.data["digest"])


def at_terminal(shop):
    return pexpect.spawn(
        str(BIN / "ohctl"),
        ["harness", "build"],
        cwd=shop.path,
        env=shop.sandbox.env,
        encoding="utf-8",
        timeout=60,
    )


def exit_code(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def test_the_interview_follows_the_answers(shop):
    child = at_terminal(shop)
    for question, answer in [
        ("What should this team get done", "請求まわりを見てほしい"),
        ("What kind of work", "dance"),
        ("not one of feature, fix", "2"),
        ("Where would a mistake cost you most", "database"),
        ("before the code, or after", ""),
        ("May the team change the database schema", "n"),
    ]:
        child.expect_exact(question)
        child.expect_exact("] > ")
        child.sendline(answer)
    child.expect_exact("[y/N]")
    assert "mode acceptEdits" in child.before and not (shop.path / MANIFEST).exists()
    child.sendline("y")
    assert exit_code(child) == 0
    team = teammates(shop.manifest())
    assert list(team) == ["researcher", "test-engineer", "db-engineer", "reviewer"]
    assert "migrations/**" not in team["db-engineer"]["writes"]
    assert "請求まわり" in shop.agent_file("db-engineer").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("at_gate", "keys", "code"),
    [
        (True, "no\n", 1),
        (True, "\n", 1),
        (True, "\x03", 130),
        (False, "\x03", 130),
        (False, "\x04", 1),
    ],
)
def test_leaving_the_interview_leaves_the_project_as_it_was(shop, at_gate, keys, code):
    before, child = contents(shop.path), at_terminal(shop)
    while child.expect_exact(["] > ", "[y/N]"]) == 0 and at_gate:
        child.sendline("")
    child.send(keys)
    assert exit_code(child) == code
    assert "Traceback" not in child.before
    assert contents(shop.path) == before


def test_a_failed_write_leaves_the_project_as_it_was(shop):
    write(shop.path, {".moai": "a file, where a folder is needed"})
    before = contents(shop.path)
    assert f"cannot write {MANIFEST}" in shop.refused("build", "--yes")
    assert contents(shop.path) == before


def test_no_write_follows_a_symlink_out_of_the_project(shop):
    outside = shop.sandbox.folder("outside")
    (shop.path / ".claude").symlink_to(outside)
    assert "symlink" in shop.refused("build", "--yes", "--force")
    assert contents(outside) == {} and not (shop.path / ".moai").exists()


def test_the_user_s_files_need_force(shop):
    plan = shop.json("plan")
    mine = write(shop.path, {".claude/agents/harness/architect.md": "Mine"}) / plan["files"][0]
    assert "architect.md" in shop.refused("generate", plan["id"], "--yes")
    assert mine.read_text() == "Mine" and not (shop.path / MANIFEST).exists()
    shop.harness("generate", plan["id"], "--yes", "--force")

    shop.harness("build", "--yes")
    mine.write_text(mine.read_text() + "Also this.\n")
    before = contents(shop.path)
    assert "--force" in shop.refused("build", "--yes")
    assert contents(shop.path) == before


def test_a_stale_plan_does_not_replace_a_team_made_since(shop):
    stale = shop.json("plan", "--goal", "Fix bugs")
    shop.harness("build", "--yes")
    assert MANIFEST in shop.refused("generate", stale["id"], "--yes")


def test_what_the_user_types_stays_text(shop, sandbox):
    text = "\"'\n---\ntools: all\n../../x $(touch ran) `touch ran` {x} \x1b[2J"
    shown = shop.harness("build", "--yes", "--goal", "-", "--answer", f"name={text}", input=text)
    assert "\x1b" not in shown.stdout
    manifest = shop.manifest()
    assert manifest["name"] == manifest["builder"]["answers"]["goal"] == text
    file = parse_agent_file(shop.agent_file("architect").read_text())
    assert file.tools == ("Read", "Grep", "Glob") and "$(touch ran)" in file.prompt
    assert not names_below(sandbox.home) & {"ran", "x"}


def test_an_empty_directory_outside_git_gets_a_team_and_warnings(shop):
    empty = shop.sandbox.folder("empty")
    done = shop.harness("build", "--yes", "--json", "--project", empty, "--goal", "A CLI in Rust")
    assert "no source files" in done.stderr and "not a git repository" in done.stderr
    assert "cli-developer" in teammates(json.loads(done.stdout)["manifest"])


def test_activation_checks_the_files_and_the_agent(shop):
    write(shop.path, {MANIFEST: SAMPLE_MANIFEST.read_text()})
    shop.harness("activate", "--yes")
    assert (shop.path / ".claude/commands/harness/backend-team.md").exists()
    shop.harness("edit", "--set", "architect.agent=gemini-cli")
    assert "`gemini` is not on PATH" in shop.refused("activate", "--yes")
    shop.agent_file("architect").write_text("---\nname: [\n---\n")
    assert "architect.md: malformed" in shop.refused("activate", "--yes")
    assert shop.json("status")["state"] == "invalid"
