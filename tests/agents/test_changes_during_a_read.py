"""Whenever a file changes while it is read, the checkpoint of that read misleads no later one."""

import functools
import itertools
import os

import pytest

from openharness_agents import AGENTS
from openharness_agents.sources import scan
from openharness_agents.sources.scan import SMALLEST_CHECKPOINTED
from tests.support.transcripts import Claude

read = functools.partial(scan.read, AGENTS["claude-code"].source)


def cut(file, size):
    os.truncate(file.path, size)


def rewrite_longer(file, size):
    file.path.write_bytes(b"")
    file.turn().turn().turn().answer("y" * 2 * size)


def append(file, _):
    file.turn()


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize("change", [cut, rewrite_longer, append])
def test_the_next_read_equals_a_fresh_one(tmp_path, monkeypatch, change, resumed):
    for moment in itertools.count():
        file = Claude(tmp_path, tmp_path / "app", id=f"s{moment}").turn()
        file.answer("x" * SMALLEST_CHECKPOINTED)
        path, size = str(file.path), file.path.stat().st_size
        file.turn()
        earlier = read(path, None, None).checkpoint if resumed else None
        with monkeypatch.context() as patch:
            calls = interrupt(patch, moment, change, file, size)
            saved = read(path, earlier, None).checkpoint
        assert read(path, saved, None).summary == read(path, None, None).summary, moment
        if next(calls) <= moment:
            break
    assert moment >= 4


def interrupt(patch, moment, change, *arguments):
    """Make the change just before one of the reader's looks at the file."""
    calls = itertools.count()

    def interrupted(function):
        def call(*given):
            if next(calls) == moment:
                change(*arguments)
            return function(*given)

        return call

    for name in ("fstat", "pread"):
        patch.setattr(os, name, interrupted(getattr(os, name)))
    return calls
