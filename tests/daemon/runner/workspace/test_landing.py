"""A result reaches the user's files in one merge or not at all, and can be undone."""

import os
import shutil

import pytest

from tests.support.conditions import patched_python, small_disk
from tests.support.jobs import PARALLEL, mate
from tests.support.sandbox import wait_until
from tests.support.stand_in import ScriptedProject, edit, shell
from tests.support.working_tree import numbered, write


def sed(line, text, path="f"):
    return shell(f"sed -i.x 's/^line {line}$/{text}/' {path}; rm {path}.x")


def test_what_the_user_saves_while_a_teammate_rewrites_the_file_stays(project):
    project.commit({"f": numbered()})
    rewrites = "sed s/line.5$/job/ $HOME/read >f; rm -f stray"
    project.team(mate("one", shell("cp f $HOME/read"), project.gate(), edit("f", rewrites)))
    job_id = project.start()
    project.reach()
    project.write({"f": numbered(l30="mine"), "stray": "mine too\n"})
    project.open()
    assert project.wait(job_id)["filesChanged"] == ["f"]
    assert (project.read("f"), project.read("stray")) == (
        numbered(l5="job", l30="mine"),
        "mine too\n",
    )

    project.write({"f": numbered(l5="job", l30="mine") + "appended\n"})
    project.ohctl("jobs", "undo", job_id)
    assert project.read("f") == numbered(l30="mine") + "appended\n"


def test_what_commands_changed_is_listed_shown_and_undone(project):
    project.commit(dict.fromkeys("abcd", numbered()))
    project.team(mate("one", *(sed(1, "job", name) for name in "abc"), edit("d", "echo job >d")))
    files, job = project.files(), project.run()
    assert job["filesChanged"] == job["teammates"][0]["filesChanged"] == list("abcd")
    assert project.ohctl("jobs", "diff", job["id"]).stdout.count("\n+job\n") == 4
    undo = project.json("jobs", "undo", job["id"])["undo"]
    assert (project.files(), undo["reverted"]) == (files, list("abcd"))
    assert project.stored(job, "show", f"{undo['savedRef']}:d") == "job"
    assert "already undone" in project.refusal("jobs", "undo", job["id"])


def test_a_failed_job_is_held_and_the_next_one_does_not_meet_its_work(project):
    breaks = shell('[ -z "$BREAK" ] || touch broken; echo a >a')
    project.team(mate("one", breaks), checks=["[ ! -e broken ]"], fix_rounds=0)
    failing, queued = project.start(env={"BREAK": 1}), project.start()
    job = project.wait(queued)
    assert (job["verified"], job["teammates"][0]["attempts"]) == (True, 1)
    job = project.get(failing)
    assert (job["state"], job["held"], job["filesChanged"]) == ("failed", True, ["a", "broken"])
    assert not (project.root / "broken").exists()
    assert "jobs discard" in project.refusal("jobs", "undo", failing)
    project.ohctl("jobs", "discard", failing)
    assert "was discarded" in project.refusal("jobs", "resume", failing)


def test_a_conflict_with_the_user_writes_nothing_and_resume_does_that_part_again(project):
    project.commit({"f": numbered(), "g": numbered()})
    again = shell("grep -q mine f && echo again >>f")
    project.team(mate("one", sed(5, "job"), again, project.gate()), mate("two", sed(1, "two", "g")))
    job_id = project.start()
    project.reach()
    project.write({"f": numbered(l5="mine")})
    before = project.everything()
    project.open()

    job = project.wait(job_id)
    assert (job["state"], job["held"], project.everything()) == ("conflict", True, before)
    assert "your tree has changed in the same places of f" in job["error"]

    job = project.resume(job_id)
    assert (job["state"], [each["attempts"] for each in job["teammates"]]) == ("succeeded", [2, 1])
    assert project.read("f") == numbered(l5="mine") + "again\n"
    assert project.read("g") == numbered(l1="two")
    assert "+job" in project.stored(job, "show", job["teammates"][0]["keptRefs"][0])


@pytest.mark.slow
def test_a_job_that_only_had_to_land_succeeds_when_it_is_applied(project):
    project.commit({".gitignore": "out\n"})
    project.team(mate("one", shell("echo >.gitignore; echo job >out"), project.gate()))
    job_id = project.start()
    project.reach()
    project.write({"out": "mine, and ignored\n"})
    project.open()
    assert project.wait(job_id)["state"] == "conflict"
    assert project.read("out") == "mine, and ignored\n"
    (project.root / "out").unlink()
    job = project.json("jobs", "apply", job_id)
    assert (job["state"], job["error"], project.read("out")) == ("succeeded", None, "job\n")


@pytest.mark.slow
@pytest.mark.parametrize(("typed", "verified"), [("fine", True), ("bad", False)])
def test_the_checks_run_again_on_the_merge_with_what_the_user_changed(project, typed, verified):
    project.team(
        mate("one", shell("echo a >a"), project.gate()), checks=["! { [ -e a ] && [ -e bad ]; }"]
    )
    job_id = project.start()
    project.reach()
    project.write({typed: "mine\n"})
    project.open()
    job = project.wait(job_id)
    assert (job["verified"], len(job["checks"]), job["filesChanged"]) == (verified, 3, ["a"])
    assert ((project.root / "a").exists(), job["held"]) == (verified, not verified)


def test_undo_refuses_where_the_users_edit_overlaps(project):
    project.commit({"f": numbered()})
    project.team(mate("one", sed(5, "job"), shell("touch n")))
    job = project.run()
    project.write({"f": numbered(l5="job, improved")})
    files = project.files()
    assert "overlap the job's changes in f" in project.refusal("jobs", "undo", job["id"])
    assert (project.files(), project.get(job["id"])["state"]) == (files, "succeeded")


@pytest.mark.slow
def test_a_private_file_stays_private(project):
    project.commit({"key": "k\n", "moved": "m\n"})
    for name in ("key", "moved"):
        (project.root / name).chmod(0o600)
    project.team(mate("one", shell("rm key; mv moved new; echo a >plain")))
    files, job = project.files(), project.run()
    assert (project.files()["new"][1], project.files()["plain"][1]) == (0o600, 0o644)
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files


@pytest.mark.slow
@pytest.mark.parametrize("detach", [[], ["--detach"]])
def test_after_a_switch_of_branch_the_result_is_held(project, detach):
    project.team(mate("one", project.gate(), shell("echo job >>f")))
    project.commit({"f": numbered(), "g": "main\n"})
    project.git("switch", "-c", "other")
    project.commit({"f": numbered(l5="other"), "g": "other\n"})
    others = project.files()
    project.git("switch", *detach, "main")
    job_id = project.start()
    project.reach()
    project.git("switch", *detach, "other")
    project.git("gc", "-q", "--prune=now")
    project.open()

    job = project.wait(job_id)
    assert (job["state"], job["held"], project.files()) == ("failed", True, others)
    assert "began on" in job["error"] and "is checked out" in job["error"]
    assert project.resume(job_id)["state"] == "failed"
    job = project.resume(job_id, "--this-branch")
    assert (job["state"], job["teammates"][0]["attempts"]) == ("succeeded", 1)
    assert project.read("f") == numbered(l5="other") + "job\n"

    project.git("switch", "-c", "third")
    assert "switch back" in project.refusal("jobs", "undo", job_id)
    project.ohctl("jobs", "undo", job_id, "--this-branch")
    assert project.files() == others


@pytest.mark.slow
@pytest.mark.parametrize("isolated", [False, True])
def test_a_job_is_found_again_from_where_its_project_was_moved(project, sandbox, isolated):
    project.team(
        mate("one", shell("echo a >a"), project.gate(), **PARALLEL),
        *[mate("two", **PARALLEL)] * isolated,
        sync=[mate("last", shell("echo z >z"))],
    )
    files, job_id = project.files(), project.start("--max-parallel", "1")
    project.reach()
    moved = ScriptedProject(sandbox, shutil.copytree(project.root, sandbox.home / "disk"))
    shutil.rmtree(project.root)
    project.open()

    job = project.wait(job_id)
    assert (job["state"], job["held"], "if you moved it" in job["error"]) == ("failed", True, True)
    assert "+a" in sandbox.ohctl("jobs", "diff", job_id).stdout
    stranger = ScriptedProject(sandbox, sandbox.repo("stranger"))
    assert "if you moved it" in stranger.refusal("jobs", "apply", job_id)
    job = moved.resume(job_id, "--yes")
    assert (job["filesChanged"], job["teammates"][0]["attempts"]) == (["a", "z"], 1)
    moved.ohctl("jobs", "undo", job_id)
    assert moved.files() == files
    moved.assert_nothing_left()


DIES = """
import os, sys
if "openharness_daemon.main" in sys.orig_argv or sys.orig_argv[1].endswith("openharnessd"):
    from openharness_daemon.git import writer
    from openharness_daemon.runner.job.recorder import Recorder
    from openharness_daemon.runner.workspace.landing import Landing
    module, name, calls = {}, "{}", iter(range(99))
    real = getattr(module, name)
    def dies(*args, **options):
        in_copy = "/jobs/" in str(args[0])
        if not in_copy and next(calls) == {}:
            os.kill(os.getpid(), 9)
        return real(*args, **options)
    setattr(module, name, dies)
"""


def start_daemon_that_dies(sandbox, module, function, call):
    sandbox.ohctl("daemon", "stop", check=False)
    env = patched_python(sandbox, "dies", DIES.format(module, function, call))
    sandbox.run("openharnessd", "--detach", env=env)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("moment", "lands"),
    [
        (("Landing", "_record", 0), False),
        (("Landing", "_finish", 0), True),
        (("writer", "_create", 1), True),
        (("writer", "_remove", 0), True),
        (("writer", "_put_in_place", 0), True),
        (("writer", "_put_in_place", 2), True),
        (("Landing", "_mark_landed", 0), True),
        (("Recorder", "release", 0), True),
    ],
)
def test_a_kill_at_any_step_of_landing_leaves_all_or_nothing(project, sandbox, moment, lands):
    project.commit({"a": "old\n", "gone": "g\n"})
    project.team(mate("one", shell("echo 1 | tee a b c; rm gone")), checks=["true"])
    files = project.files()
    start_daemon_that_dies(sandbox, *moment)
    job_id = project.start()
    wait_until(lambda: not sandbox.daemon_pid())

    job = project.get(job_id)

    if not lands:
        assert (job["state"], job["held"], project.files()) == ("interrupted", True, files)
        job = project.json("jobs", "apply", job_id)
    assert (job["state"], job["verified"], job["held"]) == ("succeeded", True, False)
    assert project.files().keys() ^ files.keys() == {"b", "c", "gone"}
    project.assert_nothing_left()
    project.ohctl("jobs", "undo", job_id)
    assert project.files() == files


@pytest.mark.slow
def test_an_edit_after_a_kill_halfway_puts_the_rest_back(project, sandbox):
    project.commit(dict.fromkeys("abc", numbered()))
    project.team(mate("one", *(sed(1, "job", name) for name in "abc")))
    job_id = project.run("--hold")["id"]
    start_daemon_that_dies(sandbox, "writer", "_put_in_place", 1)
    project.refusal("jobs", "apply", job_id)
    assert [project.read(name)[:3] for name in "abc"] == ["job", "lin", "lin"]
    project.write({"c": numbered(l30="mine")})

    job = project.get(job_id)

    assert (job["held"], job["undoable"], "and then c changed" in job["warnings"][0]) == (
        True,
        False,
        True,
    )
    assert [project.read(name) for name in "abc"] == [numbered(), numbered(), numbered(l30="mine")]
    project.assert_nothing_left()
    project.ohctl("jobs", "apply", job_id)
    assert project.read("c") == numbered(l1="job", l30="mine")


@pytest.mark.slow
def test_a_full_disk_is_named_and_nothing_is_written(sandbox):
    with small_disk(sandbox, sandbox.home / "work" / "app", 4):
        project = ScriptedProject(sandbox)
        project.team(mate("one", shell("echo a >a; head -c 2000000 /dev/urandom >big")))
        job_id = project.run("--hold")["id"]
        write(project.root, {".git/filler": os.urandom(3_000_000)})
        files = project.files()
        for flags in ([], ["--branch", "b"]):
            said = project.refusal("jobs", "apply", job_id, *flags)
            assert f"the disk that holds {project.root}" in said and "is full" in said
        assert (project.files(), project.get(job_id)["held"]) == (files, True)
        (project.root / ".git/filler").unlink()
        assert project.json("jobs", "apply", job_id)["filesChanged"] == ["a", "big"]


@pytest.mark.slow
def test_the_tree_before_an_edit_that_left_the_copy_is_named(project):
    project.write({"f.txt": "uncommitted\n"})
    project.team(mate("a", edit(project.root / "f.txt", f"echo lost >{project.root}/f.txt")))
    job = project.run()
    assert job["warnings"][0].startswith("a left its copy and edited f.txt")
    assert project.stored(job, "show", f"{job['warnings'][0].split()[-1]}:f.txt") == "uncommitted"


@pytest.mark.slow
def test_jobs_in_two_folders_of_a_repository_keep_apart(sandbox):
    top = sandbox.repo("mono")
    api, web = ScriptedProject(sandbox, top / "api"), ScriptedProject(sandbox, top / "web")
    api.team(mate("one", shell("echo locked >>../README.md"), api.gate()))
    web.team(mate("one", shell("echo w >w.txt")))
    job_id = api.start()
    api.reach()
    assert web.run()["filesChanged"] == ["w.txt"]
    api.open()
    assert api.wait(job_id)["filesChanged"] == ["../README.md"]
    api.ohctl("jobs", "undo", job_id)
    assert (api.read("../README.md"), web.read("w.txt")) == ("# mono\n", "w\n")


@pytest.mark.slow
def test_a_write_that_a_kill_cut_short_is_not_finished_on_another_branch(project, sandbox):
    project.team(mate("one", shell("echo 1 | tee a b")))
    files, job_id = project.files(), project.run("--hold")["id"]
    start_daemon_that_dies(sandbox, "writer", "_put_in_place", 1)
    project.refusal("jobs", "apply", job_id)
    project.git("switch", "-c", "release")
    job = project.get(job_id)
    assert (job["held"], project.files()) == (True, files)
    assert "release was checked out" in job["warnings"][0]


@pytest.mark.slow
def test_a_result_goes_to_its_own_repository_wherever_that_is(project, sandbox):
    project.team(mate("one", shell("echo a >a")))
    job_id, old = project.run("--hold")["id"], project.root
    sandbox.git(old.parent, "clone", "-q", old.name, "clone")
    clone = ScriptedProject(sandbox, old.with_name("clone"))
    project.root = old.rename(old.with_name("moved"))
    sandbox.git(old.parent, "init", "-q", old.name)
    assert "if you moved it" in ScriptedProject(sandbox, old).refusal("jobs", "apply", job_id)
    clone.refusal("jobs", "resume", job_id)

    project.ohctl("jobs", "apply", job_id)

    assert [(at / "a").exists() for at in (project.root, old, clone.root)] == [True, False, False]
