"""A team gets further rounds after a failed check, a review or an answer from the user."""

import pytest

from tests.support.jobs import PARALLEL, by_name, mate, states
from tests.support.sandbox import wait_until
from tests.support.stand_in import create, say, shell

SOURCES = {
    "limit.txt": "10\n",
    "size.txt": "1\n",
    "set.sh": '[ -e "$1.set" ] || { echo $2 > $1.txt; touch $1.set; }\n',
    "test.sh": f"""\
[ $(cat size.txt) -le $(cat limit.txt) ] && exit
echo "size is over the limit"; echo "{shell("sh mend.sh")}"; exit 1
""",
    "mend.sh": "echo 5 > size.txt\n",
}


def clashing_team(project):
    """Each result passes alone. A teammate mends only if the failure's text reaches it."""
    project.commit(SOURCES)
    project.team(
        mate("a", shell("sh set.sh limit 5"), **PARALLEL),
        mate("b", shell("sh set.sh size 8"), **PARALLEL),
        checks=["sh test.sh"],
        sync=[mate("docs")],
    )


def rounds(job):
    return [(check["round"], check["exitCode"]) for check in job["checks"]]


def test_a_team_that_cannot_mend_it_fails_and_is_given_more_rounds(project):
    check = "cat done.txt"
    project.team(mate("one", create("a.txt")), sync=[mate("docs")], checks=[check])

    done = project.ohctl("run", "--yes", "--wait", "--task", "Go", check=False)

    [job] = project.json("jobs", "list")
    assert (done.returncode, job["state"], job["failure"]) == (1, "failed", "checks")
    assert (job["verified"], rounds(job)) == (False, [(0, 1), (1, 1), (2, 1), (3, 1)])
    assert states(job) == {"one": "succeeded", "docs": "skipped"}
    assert "failed_before_the_job" in project.prompts("one")[0]
    for said in ("after 2 fix rounds", "failed before the job", "No such file", "--message TEXT"):
        assert said in done.stdout

    job = project.resume(job["id"], "--message", f"Do this:\n{create('done.txt')}")
    assert (job["state"], job["verified"], job["fixRounds"]) == ("succeeded", True, 3)


@pytest.mark.slow
@pytest.mark.parametrize("phase", ["run", "sync"])
def test_a_reviewers_changes_are_worked_in(project, phase):
    review = """\
if [ $(wc -l < a.txt) -ge $LINES_WANTED ]; then echo 'Good. **Verdict: Done**'
else printf %s 'a.txt is too short.\\nVERDICT: changes'; fi
"""
    project.commit({"work.sh": "echo line >> a.txt\n", "review.sh": review})
    writer = mate("writer", shell("sh work.sh"))
    reviewer = mate("reviewer", shell("sh review.sh >$REPORT"), writes=[])
    if phase == "run":
        project.team(writer, reviewer, fix_rounds=1)
    else:
        project.team(writer, sync=[reviewer], fix_rounds=1)

    job = project.run(env={"LINES_WANTED": 2})

    assert (job["state"], job["verified"], job["fixRounds"]) == ("succeeded", None, 1)
    assert [past["verdict"] for past in by_name(job)["reviewer"]["history"]] == ["changes", "done"]
    assert f'<review from="{phase}/reviewer">' in project.prompts("writer")[1]

    job = project.run(env={"LINES_WANTED": 99})
    assert (job["state"], job["failure"]) == ("failed", "review")
    assert "reviewer asks for changes" in job["error"] and "too short" in job["error"]


def test_a_blocked_teammate_is_answered_and_the_job_followed_up(project):
    asker = mate("asker", say("Which database? VERDICT: blocked"), shell("sh once.sh"), **PARALLEL)
    quoter = mate("quoter", say("It said VERDICT: blocked before, but all is well"), **PARALLEL)
    project.commit({"once.sh": '[ -z "$FIRST" ] || echo half > half.txt\n'})
    project.team(asker, quoter, mate("last"))

    job = project.run(env={"FIRST": 1})

    assert (job["state"], job["failure"]) == ("failed", "blocked")
    assert job["error"] == "asker: it is blocked: Which database?"
    assert [it["verdict"] for it in job["teammates"]] == ["blocked", "done", None]

    answer = "\n".join(["SQLite.", create("db.txt", "sqlite"), say("I chose SQLite")])
    job = project.json("jobs", "resume", job["id"], "--wait", "--message", "-", input=answer)
    assert (job["state"], job["filesChanged"]) == ("succeeded", ["db.txt", "half.txt"])
    assert "Which database?" in project.prompts("asker")[1]

    assert "run --after" in project.refusal("jobs", "resume", job["id"], "--message", "More")
    assert "no job 'zz'" in project.refusal("run", "--after", "zz", "--task", "Go")
    project.team(mate("next"))
    later = project.json("run", "--yes", "--wait", "--after", job["id"][:6], "--task", "Index it")
    assert (later["state"], later["after"]) == ("succeeded", job["id"])
    for said in ("The task", "I chose SQLite", "Changed: db.txt", "+sqlite", "Index it"):
        assert said in project.prompts("next")[0]


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["check", "fix round"])
def test_a_killed_daemon_is_resumed(project, sandbox, moment):
    clashing_team(project)
    waits = f"touch {project.gates}/reached; sh {project.gates}/wait.sh {project.gates}/gate\n"
    if moment == "check":
        project.commit({"test.sh": f"[ ! -e size.set ] || {{ {waits}}}\n{SOURCES['test.sh']}"})
    else:
        project.commit({"mend.sh": waits + SOURCES["mend.sh"]})
    files, job_id = project.files(), project.start()
    wait_until((project.gates / "reached").exists)
    sandbox.kill_daemon()

    job = project.get(job_id)
    assert (job["state"], job["verified"]) == ("interrupted", None if moment == "check" else False)
    project.assert_nothing_left()

    project.open()
    job = project.resume(job_id)
    assert (job["state"], job["verified"], job["fixRounds"]) == ("succeeded", True, 1), job
    assert rounds(job) == [(0, 0), (1, 1), (2, 0)]
    project.ohctl("jobs", "undo", job_id)
    assert project.files() == files
