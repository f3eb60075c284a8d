"""A job loses nothing when its daemon is killed."""

import pytest

from tests.support.jobs import PARALLEL, by_name, mate
from tests.support.sandbox import wait_until
from tests.support.stand_in import create

pytestmark = pytest.mark.slow


def kill_daemon_at(project, git_command, then="true"):
    """Git is the daemon's child, so a stand-in for it can kill the daemon at an exact moment."""
    once = f'rm "$0" && kill -9 $PPID; {then}'
    project.program("git", f'case "$PWD $*" in *{git_command}*) {once};; esac\nexec $REAL "$@"')


def crash_team(project, *script):
    project.team(
        mate("a", create("a.txt", "a"), create("a2.txt"), *script, **PARALLEL),
        mate("b", create("b.txt"), **PARALLEL),
        plan=[mate("planner", create("plan.txt"))],
    )
    project.write({"README.md": "uncommitted\n"})
    return project.files(), project.git_state()


def assert_resumes(project, job_id, files, state):
    assert project.get(job_id)["state"] == "interrupted"
    project.assert_nothing_left()
    project.open()
    job = project.resume(job_id)
    assert job["state"] == "succeeded", job
    assert project.files().keys() - files.keys() == {"a.txt", "a2.txt", "b.txt", "plan.txt"}
    assert project.git_state() == state
    project.assert_nothing_left()
    project.ohctl("jobs", "undo", job_id)
    assert project.files() == files
    return job


@pytest.mark.parametrize(
    ("git_command", "redone"),
    [
        pytest.param("/copy/app*add*-A", False, id="copy"),
        pytest.param("/run-a-1/app*add*-A", True, id="spawn"),
        pytest.param("merge-tree", False, id="merge"),
        pytest.param("/copy/app*cat-file*--batch", False, id="write"),
        pytest.param("/run-b-1/app*diff-tree*--raw", None, id="keep"),
    ],
)
def test_resume_finishes_a_job_whose_daemon_was_killed(project, sandbox, git_command, redone):
    files, state = crash_team(project)
    kill_daemon_at(project, git_command, then="sleep 300")
    job_id = project.start()
    wait_until(lambda: not sandbox.daemon_pid())

    job = assert_resumes(project, job_id, files, state)

    if redone is not None:
        assert (max(t["attempts"] for t in job["teammates"]) > 1) == redone


def test_a_kill_during_a_wave_keeps_the_work_and_interrupts_the_queue(project, sandbox):
    files, state = crash_team(project, project.gate())
    job_id, queued = project.start(), project.start()
    project.reach()
    wait_until(
        lambda: ("b", "succeeded") in {(e["teammate"], e["message"]) for e in project.log(job_id)}
    )
    sandbox.kill_daemon()
    assert project.processes()

    sandbox.start_daemon()
    wait_until(lambda: not project.processes())  # with no request about jobs

    [ref] = by_name(project.get(job_id))["a"]["keptRefs"]
    assert project.stored(project.get(job_id), "show", f"{ref}:a.txt") == "a"
    assert project.get(queued)["state"] == "interrupted"
    job = assert_resumes(project, job_id, files, state)
    assert [t["attempts"] for t in job["teammates"]] == [1, 2, 1]


def test_a_kill_during_undo_is_finished_at_the_next_start(project, sandbox):
    project.commit({"old.txt": "old\n"})
    project.team(mate("one", create("old.txt", "new"), create("a.txt")))
    files = project.files()
    job = project.run()
    kill_daemon_at(project, "cat-file*--batch")
    assert "went away" in project.refusal("jobs", "undo", job["id"])
    wait_until(lambda: not sandbox.daemon_pid())
    assert project.json("jobs", "show", job["id"])["state"] == "undone"
    assert project.files() == files


def test_purge_waits_until_the_work_of_a_crashed_job_is_dealt_with(project, sandbox):
    project.team(
        mate("one", create("new.txt", "work"), project.gate(), **PARALLEL), mate("two", **PARALLEL)
    )
    job_id = project.start()
    project.reach()
    sandbox.kill_daemon()

    refusal = sandbox.ohctl("uninstall", "--purge", check=False)
    kept = sandbox.ohctl("jobs", "diff", job_id, "--teammate", "one").stdout
    while_held = sandbox.ohctl("uninstall", "--purge", check=False)
    sandbox.ohctl("jobs", "discard", job_id)
    sandbox.ohctl("uninstall", "--purge")

    assert (refusal.returncode, while_held.returncode) == (1, 1)
    assert "ohctl jobs list" in refusal.stdout
    assert "+work" in kept
    assert "ohctl jobs discard" in while_held.stdout
    assert not sandbox.state_dir.exists()
    project.assert_nothing_left()
