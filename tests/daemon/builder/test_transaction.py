import errno
import os
from pathlib import Path

import pytest

from openharness_daemon.builder.writing.transaction import applied
from openharness_daemon.errors import OpenHarnessError
from tests.support.projects import contents
from tests.support.working_tree import write

CHANGES = {"a/b/new.md": "new", "old.md": "replaced", "c/gone.md": None}


@pytest.fixture
def root(tmp_path):
    return write(tmp_path.resolve(), {"old.md": "old", "c/gone.md": "gone"})


def test_all_changes_arrive_and_nothing_else_is_left(root):
    with applied(root, CHANGES):
        pass
    assert contents(root) == {"a": False, "a/b": False, "a/b/new.md": b"new", "old.md": b"replaced"}


@pytest.mark.parametrize(
    ("owner", "call", "number"),
    [*((os, "fsync", n) for n in range(2)), *((Path, "rename", n) for n in range(4))],
)
def test_a_full_disk_at_any_step_changes_nothing(root, monkeypatch, owner, call, number):
    before, real, calls = contents(root), getattr(owner, call), iter(range(100))

    def failing(*arguments):
        if next(calls) == number:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(*arguments)

    monkeypatch.setattr(owner, call, failing)
    with pytest.raises(OpenHarnessError, match="No space left"), applied(root, CHANGES):
        pass
    assert contents(root) == before


def test_a_failure_inside_the_block_takes_the_changes_back(root):
    before = contents(root)
    with pytest.raises(KeyError), applied(root, CHANGES):
        raise KeyError
    assert contents(root) == before
