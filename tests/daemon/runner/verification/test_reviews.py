"""A job succeeds only on a verdict that counts, for the code as it finally is."""

import pytest

from tests.support.jobs import by_name, mate
from tests.support.stand_in import ScriptedProject, say, shell

WRITER = mate("writer", shell("echo work >>a.py"))


def verdicts(job, name):
    return [attempt["verdict"] for attempt in by_name(job)[name]["history"]]


@pytest.mark.slow
@pytest.mark.parametrize("report", ["VERDICT: FAIL", "VERDICT: REJECTED", "Do not merge", ""])
def test_a_reviewer_without_a_known_verdict_is_asked_once_more(project, report):
    project.team(WRITER, mate("judge", say(report), writes=[]), checks=["true"])
    job = project.run()
    assert (job["state"], job["failure"], job["verified"]) == ("failed", "review", None)
    assert verdicts(job, "judge") == [None, None]
    assert "<no_verdict>" in project.prompts("judge")[1]
    assert not (project.root / "a.py").exists()


def test_the_second_answer_counts(project):
    answers = shell("[ -e $HOME/asked ] || echo 'VERDICT: LGTM' >$REPORT; touch $HOME/asked")
    project.team(WRITER, mate("judge", answers, writes=[]), checks=["true"])
    job = project.run()
    assert (job["verified"], verdicts(job, "judge")) == (True, [None, "done"])


@pytest.mark.slow
def test_a_writers_unknown_word_is_not_done_either(project):
    project.team(mate("writer", shell("touch a.py"), say("VERDICT: partial")))
    assert project.run()["failure"] == "review"


@pytest.mark.slow
def test_a_polite_line_after_an_objection_changes_nothing(project):
    judge = mate("judge", say("It leaks.\nVERDICT: changes\nHappy to look again!"), writes=[])
    project.team(WRITER, judge, checks=["true"], fix_rounds=1)
    job = project.run()
    assert (job["failure"], verdicts(job, "judge")) == ("review", ["changes"] * 2)


@pytest.mark.parametrize(("path", "looks"), [("NOTES.md", 2), ("b.py", 3)])
def test_a_reviewer_gets_the_diff_and_looks_again_when_code_changes(project, path, looks):
    sync = [mate("docs", shell(f"echo late >{path}"))]
    check = "[ ! -e a.py ] || [ $(wc -l <a.py) -gt 1 ]"
    project.team(WRITER, mate("judge", writes=[]), sync=sync, checks=[check])
    job = project.run()
    assert (job["verified"], job["fixRounds"], verdicts(job, "judge")) == (
        True,
        1,
        ["done"] * looks,
    )
    first, *_, last = project.prompts("judge")
    assert (first.count("\n+work"), last.count("\n+work")) == (1, 2)


@pytest.mark.slow
def test_writers_that_change_nothing_and_do_not_say_done_have_failed(project):
    script = say("I was unable to complete this task"), shell('[ -z "$NOW" ] || touch a.py')
    project.team(mate("writer", *script), sync=None, checks=["true"])
    job = project.run()
    assert (job["state"], job["failure"], job["verified"]) == ("failed", "unchanged", None)
    assert "unable to complete" in job["error"]
    assert [teammate["verdict"] for teammate in job["teammates"]] == [None, None]
    job = project.json("jobs", "resume", job["id"], "--wait", env={"NOW": 1})
    assert (job["verified"], job["filesChanged"]) == (True, ["a.py"])


@pytest.mark.slow
@pytest.mark.parametrize("in_git", [True, False])
def test_a_job_that_changes_nothing_is_never_verified(sandbox, in_git):
    project = ScriptedProject(sandbox, None if in_git else sandbox.folder("plain"))
    project.team(mate("writer"), checks=["true"])
    job = project.run()
    assert (job["state"], job["verified"]) == ("succeeded", None)
    assert (
        "Not verified: the team changed nothing" in project.ohctl("jobs", "show", job["id"]).stdout
    )


@pytest.mark.slow
def test_a_branch_that_lacks_uncommitted_work_is_not_verified(project):
    project.team(WRITER, checks=["true"])
    project.commit({})
    clean = project.run("--branch", "clean")
    project.write({"untracked.py": ""})
    dirty = project.run("--branch", "dirty")
    assert [(job["verified"], job["appliedBranch"]) for job in (clean, dirty)] == [
        (True, "clean"),
        (None, "dirty"),
    ]
    assert "uncommitted work" in dirty["whyUnverified"]
