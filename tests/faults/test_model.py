import functools

from tests.faults.model import Model
from tests.support.conditions import AS_IF_VERY_LARGE, patched_python, start_with_inotify_limit


def test_random_changes(sandbox):
    model = Model(sandbox, seed=7)

    model.run(2500)

    assert model.done["kill"]
    assert model.done["replace_root"]


def test_random_changes_with_too_few_watches(sandbox):
    model = Model(sandbox, 8, functools.partial(start_with_inotify_limit, sandbox, "watches", 9))

    model.run(1200)

    problems = [root["watchProblem"] or "" for root in sandbox.json("status")["roots"]]
    assert any("max_user_watches" in problem for problem in problems)


def test_random_changes_without_inotify(sandbox):
    sandbox.env["OPENHARNESS_NO_INOTIFY"] = "1"

    Model(sandbox, 9).run(800)


def test_random_changes_without_inotify_in_a_very_large_catalog(sandbox):
    """There a project's query leaves out other projects' files, so none is rewritten in place."""
    sandbox.env |= patched_python(sandbox, "large", AS_IF_VERY_LARGE)
    model = Model(sandbox, 10)
    model.rewrite = model.append

    model.run(1200)
