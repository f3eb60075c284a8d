"""A short program ends in time, and takes all that it started with it."""

import os

import pytest

from openharness_daemon import subprocesses
from openharness_daemon.errors import Cancelled
from tests.support.sandbox import is_gone, wait_until

ENV = {"PATH": os.defpath}


def shell(script, cwd, **options):
    return subprocesses.run(["sh", "-c", script], env=ENV, cwd=cwd, **{"seconds": 200} | options)


def test_input_reaches_a_program_that_is_slow_to_read_it(tmp_path):
    done = shell("sleep 0.3; cat; echo no >&2; exit 3", tmp_path, stdin=b"x" * 1_000_000)
    assert (done.returncode, len(done.stdout), done.stderr) == (3, 1_000_000, b"no\n")


def test_the_time_limit_is_named(tmp_path):
    with pytest.raises(TimeoutError, match=r"sh did not finish within 0\.2 s"):
        shell("sleep 600", tmp_path, seconds=0.2)


@pytest.mark.slow
def test_cancel_ends_children_that_ignore_signals_or_left_the_group(tmp_path):
    script = "trap '' TERM; sleep 600 & a=$!; setsid sleep 600 & echo $$ $a $! >p; mv p pids; wait"
    with pytest.raises(Cancelled):
        shell(script, tmp_path, cancelled=(tmp_path / "pids").exists)
    wait_until(lambda: all(is_gone(int(pid)) for pid in (tmp_path / "pids").read_text().split()))


def test_a_child_left_in_the_background_does_not_hold_up_the_answer(tmp_path):
    done = shell("sleep 600 & echo $!", tmp_path)
    wait_until(lambda: is_gone(int(done.stdout)))
