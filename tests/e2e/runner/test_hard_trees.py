"""Working trees and timings in which work, or the approval, is easily lost."""

import json
import os

import pexpect
import pytest

from tests.support.jobs import PARALLEL, Project, by_name, mate, put, states
from tests.support.sandbox import wait_until
from tests.support.working_tree import numbered


def crlf(text):
    return text.replace("\n", "\r\n").encode()


def test_undo_brings_back_an_ignored_file_that_a_command_overwrote(project):
    project.commit({".gitignore": ".env\n.coverage\n*.log\n", ".gitattributes": "* text=auto\n"})
    project.write({".env": b"KEY=precious\r\n", ".coverage": "1", "run.log": "1\n"})
    project.write({"go.sh": "echo example >.env; echo 2 >.coverage; echo 2 >>run.log"})
    project.team(mate("one", "@shell sh go.sh"))
    job = project.run()
    assert job["otherChanges"] == [".coverage", ".env"]
    project.write({".coverage": "3"})

    undo = project.json("jobs", "undo", job["id"], "--all")["undo"]

    assert (undo["reverted"], undo["left"]) == ([".env"], [".coverage"])
    assert (project.root / ".env").read_bytes() == b"KEY=precious\r\n"
    assert (project.read(".coverage"), project.read("run.log")) == ("3", "1\n2\n")


def test_undo_restores_an_ignored_crlf_file(project):
    project.commit({".gitignore": "*.cfg\n", ".gitattributes": "* text=auto\n"})
    project.write({"a.cfg": b"old\r\n", "crlf.sh": r"printf 'new\r\n' >a.cfg"})
    project.team(mate("one", put("a.cfg", "new"), "@shell sh crlf.sh"))
    files = project.files()
    project.ohctl("jobs", "undo", project.run()["id"])
    assert project.files() == files


def test_a_folder_with_only_ignored_files_is_not_ignored(project):
    project.commit({".gitignore": ".DS_Store\n__pycache__/\n"})
    project.write({"docs/.DS_Store": "x", "src/old/__pycache__/a.pyc": "x"})
    project.team(mate("one", "@write docs/a.md a", "@write src/old/a.py a"))
    files = project.files()
    job = project.run()
    assert (job["filesChanged"], job["warnings"]) == (["docs/a.md", "src/old/a.py"], [])
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files


@pytest.mark.parametrize("rule", ["text", "eol=crlf", "text=auto eol=lf"])
def test_files_committed_with_crlf_before_their_rule_keep_it(project, rule):
    project.commit({"idle.txt": b"1\r\n", "f.txt": crlf(numbered())})
    for name in ("idle.txt", "f.txt"):  # long since untouched, so git does not look at them
        os.utime(project.root / name, (1, 1))
    project.git("status")
    project.commit({".gitattributes": f"*.txt {rule}\n"})
    project.write({"set.sh": 'sed -i.old "s/line $1/$2/" f.txt; rm f.txt.old'})
    project.team(
        mate("one", "@shell sh set.sh 5 one", **PARALLEL),
        mate("two", "@shell sh set.sh 30 two", **PARALLEL),
    )
    files = project.files()

    job = project.run("--on-conflict", "stop")

    assert (job["state"], job["filesChanged"]) == ("succeeded", ["f.txt"])
    assert project.files() == files | {"f.txt": (crlf(numbered(l5="one", l30="two")), 0o644)}
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files


def test_what_a_filter_hides_is_kept_and_named(project):
    project.git("config", "filter.strip.clean", "sed /^OUT/d")
    project.commit({".gitattributes": "*.nb filter=strip\n", "a.nb": "1\nOUT user\n"})
    project.write({"go.sh": r"printf '2\nOUT mate\n' >>a.nb; echo 1 >plain.nb"})
    project.team(mate("one", "@shell sh go.sh", **PARALLEL), mate("two", **PARALLEL))
    job = project.run()
    [ref] = by_name(job)["one"]["keptRefs"]
    assert project.git("ls-tree", "--name-only", ref) == "a.nb"
    assert project.git("show", f"{ref}:a.nb") == "1\n2\nOUT mate"
    assert project.git("show", f"{job['warnings'][-1].split()[-1]}a.nb") == "1\nOUT user"


def test_changes_above_the_project_are_listed_but_not_a_neighbours(sandbox, agents):
    top = sandbox.repo("mono")
    api, web = Project(sandbox, top / "api"), Project(sandbox, top / "web")
    api.write({"lock.sh": "echo locked >>../README.md"})
    api.team(mate("one", "@shell sh lock.sh", api.gate()))
    web.team(mate("one", "@write w.txt w"))
    job_id = api.start()
    api.reach_gate(job_id, 2)
    assert web.run()["filesChanged"] == ["w.txt"]
    api.open()
    assert api.wait(job_id)["otherChanges"] == ["../README.md"]
    api.ohctl("jobs", "undo", job_id, "--all")
    assert (api.read("../README.md"), web.read("w.txt")) == ("# mono\n", "w\n")


def test_undo_leaves_a_file_that_the_user_went_on_with_after_a_crash(project, sandbox):
    project.team(mate("one", "@write a.txt a", "@write b.txt b", project.gate()))
    job_id = project.start()
    project.reach_gate(job_id)
    sandbox.kill_daemon()
    project.write({"a.txt": "a\nand a day of my own work\n"})
    undo = project.json("jobs", "undo", job_id)["undo"]
    assert (undo["reverted"], undo["left"]) == (["b.txt"], ["a.txt"])
    assert "my own work" in project.read("a.txt")


def test_a_teammate_that_leaves_its_worktree_can_be_undone(project):
    project.write({"f.txt": "uncommitted\n"})
    stray = mate("a", put(project.root / "f.txt", "lost"), mode="bypassPermissions", **PARALLEL)
    project.team(stray, mate("b", "@write b.txt b", **PARALLEL))
    files = project.files()
    job = project.run("--allow-bypass", env={"IS_SANDBOX": "1"})  # or it refuses to run as root
    assert job["filesChanged"] == ["b.txt", "f.txt"]
    assert job["warnings"] == ["a left its worktree and edited f.txt in your tree"]
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files


def test_a_garbage_collection_after_setup_loses_nothing(project):
    one = mate("a", "@write a.txt a", project.gate(), **PARALLEL)
    project.team(one, mate("b", **PARALLEL), setup="echo made >made")
    job_id = project.start()
    project.reach_gate(job_id)
    wait_until(lambda: states(project.get(job_id))["b"] == "succeeded")
    project.git("gc", "-q", "--prune=now")
    project.open()
    assert project.wait(job_id)["filesChanged"] == ["a.txt"]


def test_a_dropped_stash_entry_is_named(project):
    for text in ("older", "newer"):
        project.write({"README.md": text})
        project.git("stash")
    older = project.git("rev-parse", "stash@{1}")
    project.write({"drop.sh": "git stash drop 'stash@{1}'"})
    project.team(mate("a", "@shell sh drop.sh"))
    assert f"the stash entry {older[:12]} changed" in project.run()["warnings"][0]


def hook_settings(project):
    hook = {"type": "command", "command": f"touch {project.gates}/hooked"}
    return {".claude/settings.json": json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})}


def test_a_hook_that_appears_during_a_wave_is_not_loaded(project):
    wave = mate("a", project.gate(), **PARALLEL), mate("b", **PARALLEL)
    project.team(*wave, worktree_isolation="none")
    job_id = project.start("--max-parallel", "1")
    project.reach_gate(job_id)
    project.write(hook_settings(project))
    project.open()
    job = project.wait(job_id)
    assert states(job) == {"a": "succeeded", "b": "failed"}
    assert ".claude/settings.json (hooks) was added" in job["error"]
    assert not (project.gates / "hooked").exists()


def test_a_hook_that_only_a_worktree_would_have_is_not_loaded(project):
    project.commit(hook_settings(project))
    project.git("update-index", "--skip-worktree", ".claude/settings.json")
    (project.root / ".claude/settings.json").unlink()
    project.team(mate("a", **PARALLEL), mate("b", **PARALLEL))
    assert "a worktree gets .claude/settings.json from git" in project.run()["error"]
    assert not (project.gates / "hooked").exists()
    project.assert_nothing_left()


def test_a_queued_job_does_not_run_a_team_that_was_removed(project):
    project.team(mate("one", project.gate()))
    first, second = project.start(), project.start()
    project.reach_gate(first)
    project.ohctl("harness", "remove", "test-team", "--force")
    project.open()
    job = project.wait(second)
    assert (job["state"], states(job)) == ("failed", {"one": "skipped"})
    assert "was removed" in job["error"]


def test_progress_fits_a_narrow_terminal(project, sandbox):
    wave = mate("a-rather-long-name", **PARALLEL), mate("held", project.gate(), **PARALLEL)
    project.team(*wave)
    job_id = project.start()
    wait_until(lambda: states(project.get(job_id))["a-rather-long-name"] == "succeeded")
    screen = {"env": sandbox.env | {"NO_COLOR": "1"}, "dimensions": (24, 60), "encoding": "utf-8"}
    with pexpect.spawn("ohctl", ["jobs", "wait", job_id], **screen) as terminal:
        terminal.expect(r"a-rather-long-name +succeeded +\d+s +\$0\.\d+")
        project.open()
        terminal.expect(pexpect.EOF, timeout=120)
