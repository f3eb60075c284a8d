"""When checks run, and what becomes of one that misbehaves."""

import pytest

from openharness_client.errors import InvalidParams
from tests.support.jobs import MANIFEST, by_name, mate, states
from tests.support.sandbox import wait_until
from tests.support.stand_in import ScriptedProject, edit, shell


def writer(name="one", path="a.txt", **fields):
    return mate(name, edit(path, f"echo work >> {path}"), **fields)


def rounds(job):
    return [(check["round"], check["exitCode"]) for check in job["checks"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("no-such-tool -q", "cannot start"),
        ("./README.md", "Permission denied"),
        ("echo 'open", "yntax error"),
        ("echo watching; sleep 300", "timed out after 4 s"),
        ("yes", "printed a flood of output"),
    ],
)
def test_a_check_that_is_of_no_use_stops_the_job_before_any_teammate(project, check, cause):
    project.team(writer(), checks=[check])
    job = project.run(*["--timeout", "4s"] * ("sleep" in check))
    assert (job["state"], job["failure"], job["verified"]) == ("failed", "checks", False)
    assert check in job["error"] and cause in job["error"]
    assert states(job) == {"one": "skipped"}
    project.assert_nothing_left()

    job = project.resume(job["id"], "--no-checks", "--check", "test -d .git", "--timeout", "5m")
    assert (job["state"], job["verified"], rounds(job)) == ("succeeded", True, [(0, 0), (1, 0)])


def test_a_check_may_read_stdin_leave_a_server_and_change_files(project):
    project.write({"README.md": "uncommitted\n"})
    project.team(writer(), checks=["cat", "sleep 300 &", "echo x > README.md; touch junk"])
    job = project.run()
    assert (job["state"], job["verified"]) == ("succeeded", True)
    assert (job["filesChanged"], job["otherChanges"]) == (["a.txt"], [])
    [server] = job["warnings"]
    assert "`sleep 300 &` left processes running" in server
    assert (project.read("README.md"), (project.root / "junk").exists()) == ("uncommitted\n", False)
    project.assert_nothing_left()
    assert project.json("jobs", "undo", job["id"])["undo"]["reverted"] == ["a.txt"]


@pytest.mark.slow
def test_a_hang_that_the_team_brings_in_goes_back_to_it(project):
    toggles = shell("if [ -e hang ]; then mv hang mended; else touch hang; fi")
    project.team(mate("one", toggles), checks=["[ ! -e hang ] || sleep 300"])
    job = project.run("--timeout", "8s")
    assert (job["verified"], rounds(job)) == (True, [(0, 0), (1, None), (2, 0)])


@pytest.mark.slow
@pytest.mark.parametrize(("work", "count"), [("true", 2), ("echo x >NOTES.md", 3)])
def test_checks_run_again_after_any_change_by_sync(project, work, count):
    project.team(writer(), sync=[mate("docs", shell(work))], checks=["true"])
    job = project.run()
    assert (job["verified"], len(job["checks"])) == (True, count)


@pytest.mark.slow
def test_a_doctest_that_sync_breaks_is_not_verified(project):
    project.commit({"README.md": ">>> 1 + 1\n2\n"})
    breaks = mate("docs", shell("printf '>>> 2 + 2\\n5\\n' >>README.md"))
    project.team(writer(), sync=[breaks], checks=["python -m doctest README.md"], fix_rounds=0)
    job = project.run()
    assert (job["failure"], job["verified"]) == ("checks", False)


@pytest.mark.slow
def test_what_sync_breaks_is_not_verified(project):
    project.team(writer(), sync=[writer("docs", "b.py")], checks=["[ ! -e b.py ]"], fix_rounds=0)
    job = project.run()
    assert (job["failure"], job["verified"], job["fixRounds"]) == ("checks", False, 0)
    assert project.resume(job["id"])["fixRounds"] == 0
    assert project.resume(job["id"], "--message", "Try")["fixRounds"] == 1
    done = project.ohctl("jobs", "resume", job["id"], "--no-checks", "--wait")
    assert "job failed" not in done.stderr and "the checks were skipped" in done.stdout


@pytest.mark.slow
def test_a_check_that_failed_before_a_team_of_sync_alone_is_not_taken_as_passed(project):
    project.team(sync=[writer("docs", "NOTES.md")], checks=["false"], fix_rounds=0)
    job = project.run()
    assert (job["state"], job["verified"]) == ("failed", False)


@pytest.mark.slow
def test_a_held_result_does_not_pass_through_what_a_check_mended_in_the_copy(project):
    formatter = "! grep -q work a.txt || { echo tidy > a.txt; false; }"
    once = mate("one", shell("[ -e a.txt ] || echo work > a.txt"))
    project.team(once, checks=[formatter], fix_rounds=1)
    job = project.run("--hold")
    assert (job["verified"], rounds(job)) == (False, [(0, 0), (1, 1), (2, 1)])
    assert "did not pass" in project.ohctl("jobs", "apply", job["id"]).stdout


@pytest.mark.slow
def test_the_user_is_told_where_checks_prove_nothing_of_a_held_result(project):
    project.team(writer(), checks=[f"test -d {project.root}"])
    assert "in the job's private copy" in project.ohctl("run", "--dry-run", "--hold").stdout
    job = project.run("--hold")
    assert "may test your tree" in job["warnings"][0]
    project.write({"later.txt": "mine\n"})
    assert "have not run on the two together" in project.ohctl("jobs", "apply", job["id"]).stdout


@pytest.mark.slow
def test_a_reviewer_with_no_writers_looks_again_at_what_the_user_mended(project):
    result = '{"type":"result","is_error":false,"result":"VERDICT: %s"}\\n'
    project.program("claude", f"cat >/dev/null; printf '{result}' $(cat verdict)")
    project.write({"verdict": "changes"})
    project.team(mate("reviewer", writes=[]))
    job = project.run()
    assert job["failure"] == "review"
    project.write({"verdict": "done"})
    assert project.resume(job["id"])["state"] == "succeeded"


@pytest.mark.slow
def test_only_those_who_may_write_get_a_fix_round(project):
    readers = mate("reader", writes=[]), mate("looker", mode="default")
    project.team(writer(), *readers, plan=[mate("planner")], checks=["false"], fix_rounds=1)
    attempts = {name: it["attempts"] for name, it in by_name(project.run()).items()}
    assert attempts == {"planner": 1, "one": 2, "reader": 1, "looker": 1}

    project.team(*readers, checks=["false"])
    assert project.run()["error"].startswith("no teammate may write, and the check `false`")


def test_flags_add_and_skip_checks_also_outside_git(sandbox):
    project = ScriptedProject(sandbox, sandbox.folder("plain"))
    project.team(writer(), checks=["false"])
    plan = project.json("run", "--dry-run", "--check", "true")
    assert (plan["checks"], plan["fixRounds"]) == (["false", "true"], 2)
    job = project.run("--no-checks")
    assert (job["state"], job["verified"], job["checks"]) == ("succeeded", None, [])
    assert "Not verified" in project.ohctl("jobs", "show", job["id"]).stdout
    assert project.run("--no-checks", "--check", "test -s a.txt")["verified"] is True


def test_cancel_ends_a_check(project):
    project.team(writer(), checks=[f"touch {project.gates}/checks; sleep 300"])
    job_id = project.start()
    wait_until((project.gates / "checks").exists)
    assert project.json("jobs", "cancel", job_id)["state"] == "cancelled"
    project.assert_nothing_left()


@pytest.mark.slow
def test_the_team_is_told_what_is_masked_only_for_storage(project):
    check = "echo shop_api/cart.py $DB_PASSWORD; false"
    project.team(writer(), checks=[check.replace("shop_", "shop''_")], fix_rounds=1)
    job = project.run(env={"CONDA_DEFAULT_ENV": "shop_api", "DB_PASSWORD": "correct-horse"})
    assert job["checks"][-1]["output"] == "$CONDA_DEFAULT_ENV/cart.py $DB_PASSWORD\n"
    assert all("\nshop_api/cart.py $DB_PASSWORD\n" in told for told in project.prompts("one"))


@pytest.mark.slow
def test_no_secret_of_the_environment_is_stored(project, sandbox):
    project.team(writer(), checks=["echo $DB_PASSWORD; false"], fix_rounds=1)
    job = project.run(env={"DB_PASSWORD": "correct-horse-battery"})
    assert job["checks"][-1]["output"] == "$DB_PASSWORD\n"
    assert not any(b"correct-horse" in p.read_bytes() for p in sandbox.state_dir.glob("state.db*"))


@pytest.mark.parametrize("bad", [{"check": [" "]}, {"check": ["a\0"]}, {"fallback": ["nobody"]}])
def test_a_bad_parameter_is_named(project, bad):
    with pytest.raises(InvalidParams, match=next(iter(bad))):
        project.sandbox.call("jobs.start", project=project.root, task="Go", **bad)


@pytest.mark.slow
def test_a_follow_up_waits_for_its_job_and_takes_its_team(project):
    project.team(mate("one", shell("echo 1 >>a"), project.gate()), checks=["true"], slug="first")
    folder = project.root / ".moai/harness/first"
    folder.mkdir()
    (project.root / MANIFEST).rename(folder / "manifest.json")
    project.team(mate("other"))
    earlier = project.start("first", "--hold", "--no-checks")
    project.reach()
    later = project.start("--after", earlier)
    assert project.get(later)["state"] == "queued"
    project.open()
    job = project.wait(later)
    assert (job["team"], job["verified"]) == ("first", True)
    assert (job["held"], job["warnings"]) == (
        True,
        [f"job {earlier} has not landed, so this result is held too"],
    )


@pytest.mark.slow
def test_what_a_teammates_own_run_of_a_check_leaves_does_not_land(project):
    project.team(mate("one", shell("touch built a.c")), checks=["touch built"])
    job = project.run()
    assert (job["verified"], job["filesChanged"]) == (True, ["a.c"])
