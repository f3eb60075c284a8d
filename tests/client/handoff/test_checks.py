"""Where a brief says that the checks stand."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openharness_agents.contract.entry import Entry
from openharness_client.handoff.checks.commands import steps_of
from openharness_client.handoff.checks.outcome import outcome_of
from tests.client.handoff.briefs import Session, facts, section
from tests.support.samples import SAMPLES

RUNS = json.loads((SAMPLES / "checks.json").read_text())
PASSED, FAILED = "2 passed in 0.01s", "1 failed, 1 passed in 0.02s"


def judged(command, output="", exit_code=0):
    outcome = "failed" if exit_code else "ok"
    details = {"command": command, "outcome": outcome, "exit_code": exit_code}
    result = Entry("result", 0, "", (1, 0, 0), None, output, **details)
    return outcome_of(result, steps_of(command)[-1].kind)


def checks(session):
    return [(one["command"], one["outcome"]) for one in facts(session.path)["checks"]]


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
