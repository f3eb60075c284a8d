"""No copy of the user's files stays on disk once the daemon is done with it."""

import pytest

from tests.support.conditions import patched_python
from tests.support.jobs import mate
from tests.support.sandbox import wait_until
from tests.support.stand_in import ScriptedProject, shell
from tests.support.working_tree import write

# Like that of a very large copy, each deletion lasts until after the daemon began to stop.
SLOW_TO_DELETE = """
import os, shutil, time
real = shutil.rmtree
def rmtree(path, *args, **options):
    state, is_trash, _ = str(path).partition("/trash/")
    if is_trash:
        while os.path.lexists(f"{state}/daemon.sock"):
            time.sleep(0.01)
        time.sleep(0.3)
    real(path, *args, **options)
shutil.rmtree = rmtree
"""


def secrets_in(folder):
    return list(folder.rglob("secret.env"))


@pytest.mark.slow
def test_a_stop_waits_until_the_copy_is_deleted(sandbox):
    sandbox.run("openharnessd", "--detach", env=patched_python(sandbox, "slow", SLOW_TO_DELETE))
    project = ScriptedProject(sandbox)
    project.write({"secret.env": "KEY=1\n"})
    project.team(mate("one", shell("echo a >a")))
    assert project.run()["state"] == "succeeded"
    assert secrets_in(sandbox.state_dir)

    sandbox.ohctl("daemon", "stop")

    assert secrets_in(sandbox.state_dir) == []


def test_a_start_deletes_the_copies_that_a_crash_left(sandbox):
    write(sandbox.state_dir, {"trash/1/app/secret.env": "", "scratch/2/app/secret.env": ""})
    sandbox.start_daemon()
    wait_until(
        lambda: not [*sandbox.state_dir.glob("scratch/*"), *sandbox.state_dir.glob("trash/*")]
    )
