"""Held jobs, with the real CLIs."""

from tests.support.jobs import mate, put
from tests.support.sandbox import wait_until
from tests.support.working_tree import numbered


def test_two_held_jobs_run_at_once_and_one_is_applied_and_one_becomes_a_branch(project):
    project.commit({"f.txt": numbered()})
    project.write({"f.txt": numbered(l1="mine")})
    ids = []
    for agent in ("claude-code", "codex"):
        edit = "@write codex.txt x" if ids else put("f.txt", numbered(l1="mine", l9="job"))
        check = "touch left-by-a-check; grep mine f.txt"
        project.team(mate("one", edit, project.gate(), agent=agent), checks=[check])
        ids.append(project.start("--hold"))
    files, state = project.files(), project.git_state()
    project.reach_gate(ids[0])
    wait_until(lambda: any("codex.txt" in entry["message"] for entry in project.log(ids[1])))
    assert project.files() == files
    project.open()

    jobs = [project.wait(job_id) for job_id in ids]
    assert [(job["verified"], job["held"]) for job in jobs] == [(True, True)] * 2
    assert [job["filesChanged"] for job in jobs] == [["f.txt"], ["codex.txt"]]
    assert (project.files(), project.git_state()) == (files, state)
    project.assert_nothing_left()
    assert {session["jobId"] for session in project.json("sessions", "--project", ".")} == set(ids)

    project.ohctl("jobs", "apply", ids[0])
    assert project.files() == files | {"f.txt": (numbered(l1="mine", l9="job").encode(), 0o644)}
    project.ohctl("jobs", "undo", ids[0])
    project.ohctl("jobs", "apply", ids[1], "--branch", "feature")
    assert project.files() == files
    assert project.git("diff", "--name-only", "main", "feature") == "codex.txt"
