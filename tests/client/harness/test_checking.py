"""`build` ends by trying the team's setup and checks in a copy, as `check` does later."""

import json
import signal
import subprocess

import pytest

from tests.support.jobs import MANIFEST
from tests.support.sandbox import is_gone, wait_until
from tests.support.working_tree import files_of, write


def answer(command):
    return "--yes", f"--answer=test-command={command}"


def test_the_trial_runs_in_a_copy_with_the_user_s_environment(shop):
    write(shop.path, {".gitignore": ".env\n", ".env": "a\n"})
    git = files_of(shop.path / ".git")
    command = 'test "$SHOP" = open && rm .env go.mod && git tag tried && touch left'
    trial = shop.json("build", *answer(command), env={"SHOP": "open"})["trial"]
    assert [(run["command"], run["exitCode"]) for run in trial["checks"]] == [(command, 0)]
    before = files_of(shop.path)
    assert {".env", "go.mod"} <= before.keys() and "left" not in before
    assert " passed in " in shop.harness("check", env={"SHOP": "open"}).stdout
    assert (files_of(shop.path), files_of(shop.path / ".git")) == (before, git)
    assert shop.sandbox.json("jobs", "list", cwd=shop.path) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("seq 100 999; exit 3", ["already fails", "| 999", "mends this too", "Give it work"]),
        ("no-such-tool", ["cannot start", "not found", "--set 'checks=", "cannot run a job"]),
    ],
)
def test_it_says_what_went_wrong_and_keeps_the_team(shop, command, words):
    said = shop.harness("build", *answer(command)).stdout
    assert all(word in said for word in words) and "| 900" not in said, said
    assert words[0] in shop.refused("check")


@pytest.mark.slow
def test_only_an_approved_setup_is_run_and_its_failure_ends_the_trial(shop):
    mark = shop.sandbox.home / "ran"
    assert shop.json("build", "--no-checks", *answer(f"touch {mark}"))["trial"] is None
    shop.harness("edit", "--set", "setup=echo offline; false")
    assert "approv" in shop.refused("check")
    shop.harness("activate", "--yes")
    said = shop.refused("check")
    assert "| offline" in said and "--set setup=" in said and not mark.exists()


def test_nothing_runs_without_a_yes(shop):
    mark = shop.sandbox.home / "ran"
    shop.refused("build", f"--answer=test-command=touch {mark}")
    shop.harness("build", "--dry-run", *answer(f"touch {mark}"))
    assert not mark.exists()


@pytest.mark.slow
def test_ctrl_c_ends_the_commands_and_keeps_the_team(shop, sandbox):
    pid = shop.sandbox.home / "pid"
    argv = ["ohctl", "harness", "build", "--json", *answer(f"echo $$ >{pid}; exec sleep 600")]
    with subprocess.Popen(
        argv,
        cwd=shop.path,
        env=shop.sandbox.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        sleeper = int(wait_until(lambda: pid.exists() and pid.read_text()))
        child.send_signal(signal.SIGINT)
        printed, said = child.communicate(timeout=60)
    assert (child.returncode, json.loads(printed)["trial"]) == (130, None)
    assert "ohctl harness check" in said and (shop.path / MANIFEST).exists()
    wait_until(lambda: is_gone(sleeper))
    wait_until(lambda: not list(shop.sandbox.state_dir.glob("scratch/*/store")))
