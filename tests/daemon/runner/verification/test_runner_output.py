"""A check may pass without running its tests, or fail in a way that no teammate can mend."""

import shlex
import shutil

import pytest

from openharness_daemon.runner.job.records import Check
from openharness_daemon.runner.verification.runner_output import Counter, missing_script, shortfall
from tests.support.jobs import mate
from tests.support.stand_in import shell

PYTHON = {
    "calc.py": "VALUE = 1\n",
    "test_calc.py": (
        "import unittest, calc\n"
        "class T(unittest.TestCase):\n"
        "    def test_value(self): self.assertEqual(calc.VALUE, 2)\n"
    ),
}
NODE = {
    "calc.js": "exports.value = 1\n",
    "calc.test.js": (
        "const calc = require('./calc')\n"
        "require('node:test')('value', () => require('assert').equal(calc.value, 2))\n"
    ),
}
GO = {
    "go.mod": "module calc\n",
    "calc.go": "package calc\nvar Value = 1\n",
    "calc_test.go": (
        'package calc\nimport "testing"\n'
        "func TestValue(t *testing.T) { if Value != 2 { t.Fail() } }\n"
    ),
}


@pytest.fixture
def project(project):
    project.sandbox.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return project


def writes(path, text):
    return mate("one", shell(f"echo {shlex.quote(text)} >{path}"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "check", "path", "exits", "mends"),
    [
        (PYTHON, "python -m pytest -q", "calc.py", "import os; os._exit(0)", "VALUE = 2"),
        (PYTHON, "python -m unittest test_calc", "calc.py", "raise SystemExit", "VALUE = 2"),
        (NODE, "node --test", "calc.js", "process.exit(0)", "exports.value = 2"),
        (
            GO,
            "go test ./...",
            "calc.go",
            'package calc; import "os"; var Value = 1; func init() { os.Exit(0) }',
            "package calc; var Value = 1; func init() { Value = 2 }",
        ),
    ],
    ids=["pytest", "unittest", "node", "go"],
)
def test_code_that_ends_the_test_run_early_is_not_verified(
    project, files, check, path, exits, mends
):
    if not shutil.which(check.split()[0], path=project.sandbox.env["PATH"]):
        pytest.skip(f"needs {check.split()[0]}")
    project.commit(files)
    project.team(writes(path, exits), checks=[check])
    job = project.run("--hold")
    assert (job["checks"][-1]["exitCode"], job["verified"]) == (0, None)
    assert f"the check `{check}`" in job["whyUnverified"]

    project.team(writes(path, mends), checks=[check])
    assert project.run()["verified"] is True


@pytest.mark.parametrize(
    ("after", "flags", "verified"),
    [
        ("echo '1 passed, 2 skipped in 0.1s' >said", (), None),
        (
            "printf 'running 3 tests\\ntest result: ok. 3 passed\\nrunning 1 test\\n' >said",
            (),
            None,
        ),
        ("echo '4 passed in 0.1s' >said", (), True),
        ("echo '2 passed in 0.1s' >said; rm test_old.py", (), None),
        ("echo '2 passed in 0.1s' >said; rm test_old.py", ("--may-change", "test_old.py"), True),
    ],
)
def test_fewer_tests_than_before_verify_nothing_unless_tests_may_change(
    project, after, flags, verified
):
    project.commit({"said": "3 passed in 0.1s\n", "test_old.py": ""})
    project.team(mate("one", shell(after)), checks=["cat said"])
    job = project.run(*flags)
    assert (job["state"], job["verified"]) == ("succeeded", verified)


@pytest.mark.slow
@pytest.mark.parametrize("check", ["python scripts/tset.py", "make tset", "python -m tset"])
def test_a_check_that_names_a_missing_script_spends_no_fix_round(project, check):
    project.team(writes("a", "a"), checks=[check])
    job = project.run()
    assert (job["failure"], job["fixRounds"], job["held"]) == ("checks", 0, True)
    assert "tset" in job["error"] and "does not exist" in job["error"]


@pytest.mark.slow
def test_the_team_may_create_a_missing_script_also_when_told_later(project):
    project.team(
        mate("one", shell("[ ! -e a ] || touch new.py; touch a")), checks=["python new.py"]
    )
    job = project.run()
    assert project.resume(job["id"], "--message", "Write it")["verified"] is True


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "verified"),
    [
        ("docker compose exec web pytest", None),
        ("docker compose up -d && docker compose exec web pytest", True),
        ("docker compose run web sh -c 'exec pytest'", True),
        ("docker compose exec -T db createdb test && true", True),
    ],
)
def test_a_container_that_already_runs_has_not_seen_the_copy(project, recipe, verified):
    project.sandbox.env |= project.program("docker", "true")
    project.commit({"ci.sh": f"{recipe}\n"})
    project.team(writes("a", "a"), checks=["sh ci.sh"])
    assert project.run()["verified"] is verified


def test_a_check_that_changes_into_the_users_directory_has_not_seen_the_copy(project):
    project.team(writes("a", "a"), checks=[f"cd {project.root} && test ! -e a"])
    job = project.run()
    assert (job["verified"], "your own directory" in job["whyUnverified"]) == (None, True)


def run_that_printed(output, exit_code=0):
    """The output arrives byte by byte."""
    counter = Counter()
    for byte in output.encode():
        counter.read(bytes([byte]))
    facts = {"command": "test", "round": 0, "seconds": 0, "ending": "", "output": None}
    return Check(
        **facts, exit_code=exit_code, tests_run=counter.tests(), cut_short=counter.was_cut_short()
    )


@pytest.mark.parametrize(
    ("output", "count"),
    [
        ("\x1b[31m== 1 failed, 12 passed, 2 warnings in 65.12s (0:01:05) ==\x1b[0m\r\n", 12),
        ("1 error in 0.10s\n", 0),
        ("test result: ok. 2 passed; 0 failed\ntest result: FAILED. 1 passed; 1 failed\n", 3),
        ("Test Suites: 2 passed, 2 total\nTests:       1 failed, 7 passed, 8 total\n", 7),
        (" Test Files  2 passed (2)\n      Tests  1 failed | 4 passed (5)\n", 4),
        ("  5 passing (12ms)\n", 5),
        ("9 examples, 0 failures\n", 9),
        ("3 files checked in 0.2s\n", None),
    ],
)
def test_the_tests_in_a_summary_are_counted(output, count):
    assert run_that_printed(output).tests_run == count


def test_a_runner_that_never_prints_a_summary_is_not_taken_as_cut_short():
    output = "=== test session starts ===\nResults (0.1s):\n"
    before, now = run_that_printed(output, exit_code=1), run_that_printed(output)
    assert shortfall(before, now, may_have_fewer=False) is None
    assert shortfall(None, now, may_have_fewer=False)


def test_doctests_may_go_with_their_code_if_that_file_may_change(project):
    code = 'def {0}():\n    """\n    >>> {0}()\n    """\n'
    project.commit({"old.py": code.format("old"), "calc.py": code.format("calc")})
    project.team(mate("one", shell("rm old.py")), checks=["python -m pytest -q --doctest-modules"])
    job = project.run("--may-change", "old.py")
    assert (job["whyUnverified"], job["verified"]) == (None, True)


@pytest.mark.parametrize(
    "check",
    [
        "python -m unittest test_calc >log 2>&1 || { cat log; exit 1; }",
        'said=$(python -m unittest test_calc 2>&1) || { echo "$said"; exit 1; }',
    ],
)
def test_a_check_that_prints_only_when_it_fails_verifies_a_fix(project, check):
    project.commit(PYTHON)
    project.team(writes("calc.py", "VALUE = 2"), checks=[check])
    job = project.run()
    assert (job["whyUnverified"], job["verified"]) == (None, True)


def test_a_missing_script_that_the_task_names_gets_a_fix_round(project):
    project.team(
        mate("one", shell("[ ! -e a ] || touch new.py; touch a")), checks=["python ./new.py"]
    )
    job = project.run("--task", "Write new.py")
    assert (job["verified"], job["fixRounds"]) == (True, 1)


@pytest.mark.parametrize(
    ("module", "missing"), [("../src/calc.js", None), ("/shop/test/calc.js", "./test/calc.js")]
)
def test_a_missing_import_is_not_taken_for_the_script_of_the_same_name(module, missing):
    facts = {"round": 0, "seconds": 0, "ending": "", "exit_code": 1}
    output = f"Error: Cannot find module '{module}'\n"
    assert missing_script(Check(**facts, command="node ./test/calc.js", output=output)) == missing
