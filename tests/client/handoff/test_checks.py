"""Where a brief says that the checks stand."""

import json
import os
import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openharness_agents.contract.reading.entry import Entry
from openharness_client.handoff.checks.commands import steps_of
from openharness_client.handoff.checks.outcome import outcome_of
from tests.client.handoff.briefs import Session, facts, section
from tests.support.samples import SAMPLES
from tests.support.transcripts import Codex, Gemini

RUNS = json.loads((SAMPLES / "checks.json").read_text())
PASSED, FAILED = "2 passed in 0.01s", "1 failed, 1 passed in 0.02s"


def judged(command, output="", exit_code=0):
    outcome = "failed" if exit_code else "ok"
    details = {"command": command, "outcome": outcome, "exit_code": exit_code}
    result = Entry("result", 0, "", (1, 0, 0), None, output, **details)
    return outcome_of(result, steps_of(command)[-1].kind)


def checks(session):
    return [(one["command"], one["outcome"]) for one in facts(session.path)["checks"]]


def test_a_test_file_that_is_run_as_a_script_passes_only_if_it_says_so():
    command = "python tests/test_x.py"

    assert judged(command, "..\n------\nRan 2 tests in 0.001s\n\nOK") == "passed"
    assert judged(command, PASSED) == "passed"
    assert judged(command, "Traceback (most recent call last):\nAssertionError", 1) == "failed"
    assert judged(f"{command} | tail", "Ran 2 tests in 0.001s\n\nFAILED (failures=1)") == "failed"
    # A file of pytest's kind only defines its tests, and exits with 0.
    assert judged(command) == judged(f"{command} && echo OK", "OK") == "unknown"
    assert not steps_of("cat tests/test_x.py; python -m py_compile test_x.py; python testing.py")


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run['command']} {run['exitCode']}")
def test_a_real_run_is_told_from_its_output_where_the_status_is_hidden(run):
    command, output, code = run["command"], run["output"], run["exitCode"]
    truth = "failed" if code else "passed"
    # What a plain `make` prints on success is up to the Makefile.
    hidden = "unknown" if (command, code) == ("make", 0) else truth

    assert judged(command, output, code) == truth
    assert judged(f"{command} 2>&1 | tail -100", output) == hidden
    assert judged(f"cd app && {command} || true", output) == hidden
    assert judged(f"{command} | cat", output.replace("\n", "\x1b[0m\r\n\x1b[31m")) == hidden


@pytest.mark.parametrize(
    "run", [run for run in RUNS if run["exitCode"]], ids=lambda r: r["command"]
)
def test_no_part_of_a_failing_runs_output_is_called_passed(run):
    lines = run["output"].splitlines()
    parts = {
        f"grep {word}": [line for line in lines if word in line] for word in ("ok", "OK", "pass")
    }
    for count in range(1, len(lines) + 1):
        parts |= {f"head -{count}": lines[:count], f"tail -n {count}": lines[-count:]}

    for program, kept in parts.items():
        command = f"{run['command']} 2>&1 | {program}"
        for output in ("\n".join(kept), "\n".join(kept).strip()):
            assert judged(command, output) != "passed", command


@pytest.mark.parametrize(
    ("command", "kinds"),
    [
        ("uv run --with x python -m pytest -q", "tests"),
        ("CI=1 timeout 60 .venv/bin/pytest", "tests"),
        ("bash -lc 'cd web && npx vitest run'", "tests"),
        ("(cd web; pnpm run test:unit)", "tests"),
        ("./gradlew test", "tests"),
        ("python tests/test_x.py", "tests"),
        ("uv run python3 -u parser_test.py -v", "tests"),
        ("node src/parser.test.mjs", "tests"),
        ("sh scripts/run_tests.sh", "tests"),
        ("make -C test lint build", "lint build"),
        ("ruff format . && ruff check . &&\n  pytest", "lint tests"),
        ("yarn tsc --noEmit", "build"),
        ("go test -c ./shop", "build"),
        ("cat <<'EOF' > run.sh\npytest\nEOF\ncargo check", "build"),
        ("git commit -m 'Fix; pytest passes' # make test", ""),
        ("grep -r pytest . | head; test -f a; ls tests; npm ci; npm install jest", ""),
        ("pytest --version; pip install pytest; make clean; python check_data.py", ""),
    ],
)
def test_a_check_is_found_however_it_is_started(command, kinds):
    assert [step.kind for step in steps_of(command)] == kinds.split()


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "outcome"),
    [
        ("make test | tail -1", "Done", 0, "unknown"),
        ("make test; echo done", "done", 0, "unknown"),
        ("pytest > log 2>&1 &", "", 0, "unknown"),
        pytest.param(f"pytest {'a' * 30_000} || true", "", 0, "unknown", id="long"),
        ("! pytest", "", 0, "unknown"),
        ("test -f done || pytest", "", 0, "unknown"),
        ("tsc > log; ls -d nothing*", "", 0, "unknown"),
        ("tsc | grep cart.ts", "", 1, "unknown"),
        ("pytest && git push", f"{PASSED}\nrejected", 1, "unknown"),
        ("pytest", "..", 137, "unknown"),
        ("pytest a | tail -1; pytest b | head -1", PASSED, 0, "unknown"),
        ("timeout 9 go test ./... | tail", "ok  \tshop/a\t0.1s", 0, "unknown"),
        ("go test ./... | cat", "Output too large. Preview:\nok  \tshop/a\t0.1s", 0, "unknown"),
        ("set -o pipefail; make test | tail -1", "Done", 0, "passed"),
        ("make test && git status | head", "", 0, "passed"),
        ("pytest | grep passed", PASSED, 0, "passed"),
        ("go test ./... | head -9", "ok  \tshop/a\t0.1s", 0, "passed"),
        ("make test", f"[test] {FAILED}", 0, "failed"),
        ("npm test | tail", f"shop:test: {FAILED}", 0, "failed"),
    ],
)
def test_the_status_counts_only_where_it_is_the_checks_own(command, output, exit_code, outcome):
    assert judged(command, output, exit_code) == outcome


words = ["pytest", "make", "test", "bash", "-c", "uv", "run", "--", "a=b", "head", "yarn", "''"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*words, *"|&;()'\"\\\n#<>/", "&&", "<<"]), max_size=12))
def test_any_command_can_be_judged(pieces):
    for command in (" ".join(pieces), "".join(pieces)):
        assert not steps_of(command) or judged(command, FAILED) != "passed"


def test_a_failure_that_later_passed_is_gone_and_a_refusal_is_none(tmp_path):
    session = Session(tmp_path, "/p").prompt("Go").run("pytest", FAILED, 1).edit("/p/a.py")
    session.run("make test", PASSED).refuse("Bash", {"command": "pytest -x"})

    assert checks(session) == [("make test", "passed")]
    assert "FAILED" not in facts(session.path)["brief"]


def test_a_failure_has_its_output_its_line_and_the_edits_after_it(tmp_path):
    output = "--- FAIL: TestCart\n    want 2\n" + "ok  \tshop/a\t0.1s\n" * 50 + "FAIL"
    session = Session(tmp_path, "/p").prompt("Go").edit("/p/a.go").run("go test | tail -99", output)
    session.edit("/p/b.go").subagent().prompt("Help").edit("/p/c.go")

    told = facts(session.path)

    assert told["checks"] == [{"command": "go test | tail -99", "outcome": "failed", "line": 5}]
    assert section(told["brief"], "Checks") == (
        "- tests FAILED: go test | tail -99 (`--line 5`; files edited after it: 2)\n"
        "  > --- FAIL: TestCart\n  > want 2\n  > FAIL\n"
    )


def test_tests_that_a_failing_linter_kept_from_running_stand_as_before(tmp_path):
    session = Session(tmp_path, "/p").prompt("Go").run("pytest", PASSED)
    session.run("ruff check && pytest", "Found 1 error.", 1)
    assert checks(session) == [("pytest", "passed"), ("ruff check && pytest", "failed")]

    session.run("ruff check", "All checks passed!")
    assert checks(session) == [("pytest", "passed"), ("ruff check", "passed")]


def test_a_build_that_let_the_tests_run_has_not_failed(tmp_path):
    output = "a_test.go:3:5: undefined: b\nFAIL\tshop [build failed]"
    session = Session(tmp_path, "/p").prompt("Go").run("go build && go test", output, 1)

    assert "failed" not in dict(checks(session.run("go test"))).values()


def test_neither_another_tool_nor_an_unknown_run_hides_a_failure(tmp_path):
    session = Session(tmp_path, "/p").prompt("Go").run("ruff check", "", 1).run("mypy")
    session.run("pytest", FAILED, 1).run("pytest | head -1", "..")

    assert [outcome for _, outcome in checks(session)] == ["failed", "passed", "unknown"]
    assert "an earlier run failed: `--line 7`" in facts(session.path)["brief"]


def test_a_run_in_the_background_is_unknown(tmp_path):
    started = "Command running in background with ID: b1. Output is being written to: /tmp/b1"

    assert checks(Session(tmp_path, "/p").prompt("Go").run("pytest", started)) == [
        ("pytest", "unknown")
    ]


@pytest.mark.parametrize(
    "starter",
    [
        "uv run --python 3.12",
        "uv --directory api run --with pytest",
        "poetry -C api run python -W error -m",
        "python -m coverage run --source app -m",
        "timeout -s KILL 1.5m env -u HOME nohup",
        "conda run -n ml",
        "pixi run",
        "docker compose -f ci.yml run --rm web",
        "docker exec -it app",
        "nix develop -c",
        "npx cross-env CI=1 dotenv -e .env.test --",
        "pnpm --filter web exec",
        "yarn workspace web",
    ],
)
def test_a_wrapper_and_its_options_hide_no_check(starter):
    assert judged(f"{starter} pytest -q", FAILED, 1) == "failed"
    assert judged(f"{starter} sh -c 'pytest -q | tail'", PASSED) == "passed"
    assert not steps_of(f"{starter} pip install pytest")


@pytest.mark.parametrize(
    ("command", "kinds"),
    [
        ("npm ls eslint; yarn why jest; pnpm update eslint; npm --prefix e2e install", ""),
        ("make clean-test; make -n test; npm run db:migrate:test; tox -e docs; tsc --init", ""),
        ("npm run check; tox -e lint; pnpm biome check .; ./gradlew ktlintCheck", "lint " * 4),
        ("npm run typecheck; mvn verify -DskipTests; make -j$(nproc)", "build " * 3),
        ("npm t; yarn workspace web test; hatch run test:cov; tox -e py311", "tests " * 4),
        ("./gradlew :app:testDebugUnitTest; npx vitest@latest; cargo -q t", "tests " * 3),
        ("mvn clean install", "build tests"),
    ],
)
def test_a_task_is_told_by_its_runners_custom(command, kinds):
    assert [step.kind for step in steps_of(command)] == kinds.split()


@pytest.mark.parametrize(
    ("command", "output", "outcome"),
    [
        ('make lint; echo "exit: $?"', "exit: 0", "passed"),
        ("npm test > log 2>&1; echo $?", "1", "failed"),
        ("npm test | tail -1; echo $?", "0", "unknown"),
        ("npm test | tail -1; echo rc=${PIPESTATUS[0]}", "rc=0", "passed"),
        ("tsc && echo OK || echo FAILED", "OK", "passed"),
        ("for d in a b; do tsc -p $d > log && echo OK; done", "OK", "unknown"),
        ("for d in a b; do pytest $d; done | tail -1", PASSED, "unknown"),
        ("npm test --workspaces | tail -3", "Test Suites: 3 passed, 3 total", "unknown"),
        ("eslint -o report.txt . || true", "", "unknown"),
        ("docker exec -d app pytest", "", "unknown"),
        ("npm run typecheck 2>&1 | tail", "\n> app@1.0.0 typecheck\n> tsc --noEmit\n", "passed"),
        ("npm run lint | tail", "\n> app@1.0.0 lint\n> node lint.js\n", "unknown"),
        ("./lint.sh | tail", "All checks passed!\nbad import in a.py", "unknown"),
        ("npm test | tail", "# fail 0\nsh: 1: playwright: not found", "unknown"),
        ("vitest | tail -4", "Tests  9 passed (9)\nStart at  07:17\nDuration  1s", "unknown"),
        ("pytest | tail", f"!!!!!! _pytest.outcomes.Exit: no database !!!!!!\n{PASSED}", "failed"),
        ("cargo clippy | tail -1; cargo build | tail -1", "Finished dev target(s)", "unknown"),
        ("pnpm -r test | tail", " ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL  a@1.0.0 test", "failed"),
        ("tox | tail -3", "  py311: OK (2 seconds)\n  congratulations :) (4 seconds)", "passed"),
        ("tox | tail -3", f"{PASSED}\n  evaluation failed :( (4 seconds)", "failed"),
        (
            "mvn test",
            "[ERROR] Tests run: 3, Failures: 1, Errors: 0\n[INFO] BUILD SUCCESS",
            "failed",
        ),
        ("mvn verify | tail", "[INFO] BUILD SUCCESS\n[INFO] Total time:  2 s", "passed"),
        ("./gradlew test | tail", "BUILD SUCCESSFUL in 3s\n4 actionable tasks", "passed"),
        ("pytest -s", f"a.py:3: error: as expected\n{PASSED}", "passed"),
        ("pytest | tail", f"ERROR    app:db.py:3 logged\n{PASSED}", "passed"),
    ],
)
def test_what_agents_put_around_a_check_is_seen_through(command, output, outcome):
    assert judged(command, output) == outcome


AROUND = [
    *("( {} )", "{{ {}; }}", "OUT=$( {} )", "for n in 1 2; do {}; done", "if {}; then echo OK; fi"),
    *("{} | tail -5", "{} | head -1", "{} > log", "{} || true", "{} && true", "true && {}"),
    *("{} && echo OK", "{}; echo OK", "{}; echo $?", "{} || echo OK", "set -o pipefail; {}"),
]


def test_a_check_that_fails_in_bash_has_not_passed_whatever_stands_around_it(tmp_path):
    """The linter prints its error, or nothing at all where its status is what must tell."""
    tools = "tsc() { echo 'error TS1: no'; return 2; }; pytest() { return 1; }; "
    choose = random.Random(0)
    for _ in range(300):
        command = choose.choice(("tsc", "pytest"))
        for form in choose.choices(AROUND, k=choose.randint(1, 4)):
            command = form.format(command)
        done = subprocess.run(
            ["bash", "-c", tools + command],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            env={"PATH": os.defpath},
        )
        if steps_of(command):
            assert judged(command, done.stdout, done.returncode) != "passed", command


def test_a_command_that_is_no_check_clears_no_failure_and_a_task_clears_its_tools(tmp_path):
    session = Session(tmp_path, "/p").prompt("Go").run("npx tsc", "", 2).run("npm test", "", 1)
    session.run("npm run typecheck").run("make clean-test")

    assert checks(session) == [("npm test", "failed"), ("npm run typecheck", "passed")]


@pytest.mark.parametrize(
    ("agent", "output"),
    [
        (Gemini, "Command was automatically cancelled because it exceeded the timeout of 5.0 min"),
        (Gemini, "Output: ..\nSignal: 9\nProcess Group PGID: 829"),
        (Codex, 'exec_command failed: CreateProcess { message: "No such file" }'),
        (Codex, "failed in sandbox: permission denied"),
    ],
)
def test_a_run_that_was_killed_or_never_began_has_not_passed(tmp_path, agent, output):
    session = agent(tmp_path, "/p").prompt("Go")
    if agent is Gemini:
        session._call("run_shell_command", {"command": "pytest"}, output, "success")
    else:
        session._call("function_call", output, name="exec_command", arguments='{"cmd":"pytest"}')

    assert checks(session) == [("pytest", "unknown")]


def test_geminis_lines_around_an_output_are_not_the_commands(tmp_path):
    output = "<untrusted_context>\nOutput: (empty)\nProcess Group PGID: 829\n</untrusted_context>"
    session = Gemini(tmp_path, "/p").prompt("Go")
    session._call("run_shell_command", {"command": "tsc | tail"}, output, "success")

    assert checks(session) == [("tsc | tail", "passed")]


@pytest.mark.parametrize(
    ("failing", "passing", "is_named"),
    [
        ("pytest", "pytest tests/test_tax.py -q", True),
        ("pytest", "pytest -k tax", True),
        ("npm run test:unit", "npm run test:e2e", True),
        ("pytest", "pytest tests/test_cart.py::test_sum", False),
        ("pytest", "pytest tests", False),
        ("npm run test:unit", "npm run test:unit", False),
    ],
)
def test_a_pass_of_other_tests_names_the_failure_before_it(tmp_path, failing, passing, is_named):
    output = f"FAILED tests/test_cart.py::test_sum\n{FAILED}"
    session = Session(tmp_path, "/p").prompt("Go").run(failing, output, 1).run(passing, PASSED)

    assert checks(session) == [(passing, "passed")]
    assert ("an earlier run failed" in facts(session.path)["brief"]) == is_named
    assert "earlier run" not in facts(session.run("pytest").run(passing).path)["brief"]


def test_the_target_that_make_names_is_the_one_that_failed(tmp_path):
    session = Session(tmp_path, "/p").prompt("Go")
    session.run("make lint && make test", "make: *** [Makefile:2: lint] Error 1", 2)

    assert checks(session.run("make lint")) == [("make lint", "passed")]


@pytest.mark.parametrize("stash", ["git stash", "git stash push -u", "git stash -q"])
def test_a_run_with_the_work_stashed_says_nothing_about_the_work(stash):
    assert judged(f"{stash} && pytest && git stash pop", PASSED) == "unknown"
    assert judged(f"{stash}; pytest; git stash pop", FAILED) == "unknown"
    assert judged(f"{stash} && git pull && git stash pop && pytest", PASSED) == "passed"
    assert judged("git stash list && pytest", PASSED) == "passed"
