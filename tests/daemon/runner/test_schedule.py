from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_agents.contract.launching import globs
from openharness_daemon.runner.job.environment import Redactor, for_teammates
from openharness_daemon.runner.planning import schedule
from openharness_daemon.teams.manifest import Teammate

NOWHERE = Path("/nonexistent")


def teammate(name, *depends_on, writes=None):
    """A capital name may run in parallel."""
    isolation = "worktree_optional" if name.isupper() else None
    fields = {"isolation": isolation, "depends_on": list(depends_on), "writes": writes}
    return Teammate(name=name, role="r", **fields)


@pytest.mark.parametrize(
    ("phase", "expected"),
    [
        ("A B c D E", "AB c DE"),
        ("a b", "a b"),
        ("A:B B C", "BC A"),
        ("a:c b c", "c a b"),
        ("A:d B c d:B", "B d A c"),
        ("A:z B:B", "AB"),  # both name a teammate of an earlier phase
    ],
)
def test_waves(phase, expected):
    waves = schedule.waves([teammate(*word.split(":")) for word in phase.split()])
    assert " ".join("".join(t.name for t in wave) for wave in waves) == expected


@given(st.permutations("ABCdeF"), st.permutations("ABCdeF"), st.randoms())
def test_everyone_runs_once_and_after_what_it_needs(order, ranking, random):
    needs = {n: [d for d in ranking[: ranking.index(n)] if random.random() < 0.3] for n in order}
    waves = schedule.waves([teammate(name, *needs[name]) for name in order])
    number = {t.name: index for index, wave in enumerate(waves) for t in wave}
    assert sum(map(len, waves)) == len(number) == len(order)
    assert all(number[needed] < number[name] for name in order for needed in needs[name])
    assert all(t.isolation for wave in waves if len(wave) > 1 for t in wave)


@pytest.mark.parametrize(
    ("mine", "theirs", "isolated", "reason"),
    [
        (None, ["a/**"], True, "declares no `writes`"),
        (["a/**"], None, True, "same file"),
        (["src/**"], ["src/api/x.py"], True, "same file"),
        (["**/*.py"], ["src/{a,b}.py"], True, "same file"),
        (["./Src/"], ["src/deep/x.py"], True, "same file"),
        (["src/a.py"], ["src/b.py"], True, "same directory"),
        (["src/*.py"], ["src/*.ts"], True, "same directory"),
        ([], ["src/**"], True, "may read what B writes"),
        ([], None, True, "may read what B writes"),
        (["src/**"], [], False, "nobody else"),
        (["src/api/**"], ["src/api-2/**", "tests/**"], False, "nobody else"),
        (["README.md"], ["docs/**"], False, "nobody else"),
        ([], [], False, "only reads"),
    ],
)
def test_the_three_triggers(mine, theirs, isolated, reason):
    wave = [teammate("A", writes=mine), teammate("B", writes=theirs)]
    placement = schedule.place(wave[0], wave, NOWHERE)
    assert placement.isolated == isolated
    assert reason in placement.reason


@pytest.mark.parametrize(
    ("glob", "path", "covered"),
    [
        ("**/*.md", "README.md", True),
        ("*.md", "docs/a.md", False),
        ("docs", "docs/a/b", True),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("**", "../outside", False),
        ("{a,b}" * 30, "anything", True),
    ],
)
def test_what_a_glob_covers(glob, path, covered):
    assert globs.covers([glob], path) == covered


NAMES = st.sampled_from(["a", "ab", "b.py", "*", "a*", "*.py", "?", "[ab]", "**", "{a,ab}"])
GLOBS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
PATHS = st.lists(st.sampled_from(["a", "ab", "b.py"]), min_size=1, max_size=3).map("/".join)


@given(GLOBS, GLOBS, st.lists(PATHS, min_size=10))
def test_globs_that_cover_one_path_always_collide(one, other, paths):
    wave = [teammate("A", writes=[one]), teammate("B", writes=[other])]
    covered = [{path for path in paths if globs.covers([glob], path)} for glob in (one, other)]
    reason = schedule.place(wave[0], wave, NOWHERE).reason
    assert "same file" in reason or not covered[0] & covered[1]


def test_a_teammate_gets_the_users_settings_but_no_marks_of_the_caller():
    kept = dict.fromkeys(["PATH", "CLAUDE_CODE_USE_BEDROCK", "CODEX_HOME", "GEMINI_CLI_HOME"], "1")
    marks = ["CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CODEX_SANDBOX", "GEMINI_CLI", "GIT_DIR"]
    assert for_teammates(kept | dict.fromkeys(marks, "1")) == kept


def test_secrets_are_redacted_and_plain_words_are_not():
    env = {"API_KEY": "plainword", "X": "a1b2c3d4e5", "NODE_ENV": "development", "P": "/usr/local"}
    assert Redactor(env)(" ".join(env.values())) == "$API_KEY $X development /usr/local"
