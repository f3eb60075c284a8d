import json
import sys

import pytest

from openharness_daemon.teams.agent_file import parse_agent_file
from tests.support.jobs import MANIFEST
from tests.support.projects import contents, teammates
from tests.support.working_tree import write


@pytest.fixture
def built(shop):
    shop.before = contents(shop.path)
    shop.harness("build", "--yes")
    return shop


def editor(shop, old, new):
    script = "import sys, pathlib\npath = pathlib.Path(sys.argv[1])\n"
    script += f"path.write_text(path.read_text().replace({old!r}, {new!r}))"
    return {"EDITOR": f"{sys.executable} {write(shop.sandbox.home, {'ed.py': script})}/ed.py"}


def test_several_teams_keep_their_names_apart(built):
    first = contents(built.path)
    write(built.path, {".claude/agents/mine.md": "---\nname: reviewer\ndescription: Mine\n---\nHi"})
    plan = built.json("build", "--yes", "--goal", "Fix the login")
    assert ".moai/harness/bugfix-team/manifest.json" in plan["written"]
    assert "bugfix-team-test-engineer" in teammates(plan["manifest"])
    assert "bugfix-team-reviewer" in teammates(
        built.json("plan", "--goal", "Fix it", "--answer", "slug=bugfix-team")["manifest"]
    )
    assert built.json("plan", "--goal", "Add an API")["slug"] == "backend-2-team"
    assert [(team["slug"], team["state"]) for team in built.json("list")] == [
        ("backend-team", "active"),
        ("bugfix-team", "active"),
    ]
    assert "several teams" in built.refused("status")
    built.harness("remove", "bugfix-team")
    (built.path / ".claude/agents/mine.md").unlink()
    assert contents(built.path) == first


def test_remove_takes_out_everything_but_spares_changed_files(built):
    file = built.agent_file("architect")
    written = file.read_text()
    file.write_text(written + "Mine\n")
    assert "architect.md" in built.refused("remove", "backend-team")
    assert (built.path / MANIFEST).exists()
    file.write_bytes(written.replace("\n", "\r\n").encode())
    built.harness("remove", "backend-team")
    assert contents(built.path) == built.before
    assert built.json("list") == []


def test_flags_change_the_manifest_and_the_agent_files_follow(built):
    built.harness(
        *("edit", "--add", "auditor", "--role", 'Audit: "auth" #1', "--drop", "db-engineer"),
        *("--set", "architect.model=opus", "--set", "auditor.allow=echo a,b"),
    )
    team = teammates(built.manifest())
    assert (team["auditor"]["allow"], "db-engineer" in team) == (["echo a,b"], False)
    assert not built.agent_file("db-engineer").exists()
    architect = parse_agent_file(built.agent_file("architect").read_text())
    assert architect.model == "opus" and "db-engineer" not in architect.prompt
    auditor = parse_agent_file(built.agent_file("auditor").read_text())
    assert auditor.description.startswith('Audit: "auth" #1') and "Edit" not in auditor.tools
    assert built.json("status")["state"] == "changed"
    assert "auditor.md was added" in built.harness("activate", "--yes").stdout


def test_the_protected_files_are_set_as_a_list(built):
    built.harness("edit", "--set", "protected=golden/**, bench.cfg")

    assert built.manifest()["protected"] == ["golden/**", "bench.cfg"]


def test_a_bad_edit_by_flag_changes_nothing(built):
    before = contents(built.path)
    assert "acceptEdits" in built.refused("edit", "--set", "architect.mode=yolo", code=2)
    assert "hyphens" in built.refused("edit", "--add", "../x", code=2)
    assert "allowed: name, role" in built.refused("edit", "--set", "architect.mood=x", code=2)
    assert "no teammate" in built.refused("edit", "--drop", "nobody")
    assert contents(built.path) == before


def test_the_editor_s_changes_are_checked_and_kept(built):
    mine = built.agent_file("architect")
    mine.write_text(mine.read_text() + "Mine\n")
    done = built.harness("edit", env=editor(built, '"inherit"', '"opus"'))
    assert parse_agent_file(built.agent_file("db-engineer").read_text()).model == "opus"
    assert "architect.md was left" in done.stderr and mine.read_text().endswith("Mine\n")
    assert MANIFEST in built.refused("remove", "backend-team")

    shown = built.refused("edit", env=editor(built, '"acceptEdits"', '"yolo"'))
    assert "phases[1].teammates[0].mode" in shown
    assert teammates(built.manifest())["db-engineer"]["mode"] == "yolo"
    assert len(json.loads(built.refused("validate", "--json"))["errors"]) == 3
    built.harness("remove", "backend-team", "--force")
    assert contents(built.path) == built.before


@pytest.mark.parametrize(
    ("role", "edits"), [("セキュリティをレビューする", False), ("Owns product reviews", True)]
)
def test_a_newcomer_s_tools_fit_its_role_and_it_may_run_the_tests(built, role, edits):
    built.harness("edit", "--add", "sam", "--role", role)
    assert ("Edit" in parse_agent_file(built.agent_file("sam").read_text()).tools) == edits
    assert "go test ./..." in teammates(built.manifest())["sam"]["allow"]


def test_a_team_with_a_broken_manifest_keeps_its_files_when_another_is_built(built):
    write(built.path, {MANIFEST: "{,}"})
    before = contents(built.path)
    assert built.json("build", "--yes")["slug"] == "backend-2-team"
    assert before.items() <= contents(built.path).items()


def test_an_edit_keeps_the_way_in_which_files_were_saved(built):
    files = (built.path / MANIFEST, built.agent_file("architect"))
    files[0].write_text(json.dumps(built.manifest(), indent="\t") + "\n")
    for file in files:
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    built.harness("edit", "--set", "architect.model=opus")
    for saved in (file.read_bytes() for file in files):
        assert b"opus" in saved and saved.startswith(b"\xef\xbb\xbf")
        assert saved.count(b"\n") == saved.count(b"\r\n")
    assert b'\r\n\t"spec_id"' in files[0].read_bytes()


def test_a_read_only_or_linked_file_is_not_replaced(built):
    manifest, change = built.path / MANIFEST, ("edit", "--set", "architect.model=opus")
    before = contents(built.path)
    for file in (manifest, built.agent_file("architect")):
        file.chmod(0o444)
        for command in (change, ("remove", "backend-team"), ("build", "--yes", "--answer=name=A")):
            if command[0] != "build" or file == manifest:
                assert f"{file.name} is read-only" in built.refused(*command)
        file.chmod(0o644)
    assert contents(built.path) == before
    manifest.symlink_to(manifest.rename(built.path / "team.json"))
    assert "is a symlink" in built.refused(*change) and manifest.is_symlink()


def test_sync_offers_checks_to_a_team_without_any(built):
    built.harness("edit", "--unset", "checks")
    assert '["go test ./..."]' in built.harness("edit", "--sync").stdout
    assert "checks" not in built.manifest()
    built.harness("edit", "--set", "architect.allow=ls")
    assert MANIFEST in built.json("edit", "--sync", "--yes")["written"]
    assert teammates(built.manifest())["architect"]["allow"] == ["ls", "go test ./..."]
    status = built.json("status")
    assert (status["checks"], status["state"]) == (["go test ./..."], "changed")

    built.harness("edit", "--set", "checks=[ -f a,b ]", "--set", "fix_rounds=4")
    assert (built.manifest()["checks"], built.manifest()["fix_rounds"]) == (["[ -f a,b ]"], 4)
    built.harness("edit", "--set", "checks=[]")
    assert built.json("edit", "--sync", "--yes")["offer"] == {}
