import pexpect
import pytest

from tests.support.live import Recent
from tests.support.sandbox import BIN

pytestmark = pytest.mark.slow


def test_browse_shows_the_reason_and_names_a_worktree_by_its_project(sandbox):
    worktree = sandbox.home / "trees/2"
    sandbox.git(sandbox.repo("zebra"), "worktree", "add", "-q", worktree)
    Recent(sandbox.home, worktree).prompt("Work").answer("Shall I?")
    options = {"env": sandbox.env, "cwd": worktree, "timeout": 90, "dimensions": (30, 100)}

    with pexpect.spawn(str(BIN / "ohctl"), ["browse"], **options) as screen:
        assert screen.expect([r"question[^\n]*zebra", pexpect.TIMEOUT]) == 0, screen.before
