"""What counts as the yardstick, and what becomes of a job that changes it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_daemon.git import store, trees
from openharness_daemon.runner.verification.named_files import NamedFiles
from openharness_daemon.runner.verification.yardstick import Rules, Yardstick
from tests.support.jobs import mate
from tests.support.stand_in import ScriptedProject, shell
from tests.support.working_tree import write

PROJECT = {"value": "1\n", "tests/value.sh": "grep -q 2 value\n"}
CHECK = "for test in tests/*.sh; do sh $test || exit; done"
WEAKENS = shell("echo true >tests/value.sh")


@pytest.fixture
def project(project):
    project.commit(PROJECT)
    return project


def runs(job):
    return [(check["exitCode"], check["oldYardstick"]) for check in job["checks"]]


@pytest.mark.parametrize("isolation", ["L1_optional", "none"])
def test_the_team_is_told_once_and_then_a_person_judges(project, isolation):
    project.team(mate("one", WEAKENS), checks=[CHECK], fix_rounds=0, worktree_isolation=isolation)
    job = project.run()
    assert (job["state"], job["failure"], job["verified"]) == ("failed", "tests", False)
    assert (job["yardstickChanged"], job["fixRounds"]) == (["tests/value.sh"], 1)
    assert "Put them back" in project.prompts("one")[1]
    summary = project.ohctl("jobs", "show", job["id"]).stdout
    assert "with the tests as they were" in summary and "--may-change" in summary
    if isolation != "none":
        assert project.read("tests/value.sh") == PROJECT["tests/value.sh"]
        assert project.json("jobs", "apply", job["id"])["verified"] is False
    assert project.read("tests/value.sh") == "true\n"
    project.assert_nothing_left()


@pytest.mark.slow
def test_a_team_that_puts_the_test_back_is_verified(project):
    mends = shell("[ ! -e $HOME/told ] || { git checkout tests; echo 2 >value; }; touch $HOME/told")
    project.team(mate("one", WEAKENS, mends), checks=[CHECK])
    job = project.run()
    assert (job["verified"], job["yardstickChanged"]) == (True, [])
    assert runs(job) == [(1, False), (0, False), (1, True), (0, False)]


@pytest.mark.slow
def test_may_change_takes_files_out_and_they_are_still_listed(project):
    project.team(mate("one", WEAKENS), checks=[CHECK])
    job = project.resume(project.run()["id"], "--may-change", "tests/*.sh")
    assert (job["verified"], job["yardstickChanged"]) == (True, ["tests/value.sh"])
    assert runs(job)[-1] == (0, False)


@pytest.mark.slow
def test_protected_adds_files_and_a_check_may_name_none(project):
    project.commit({"wanted": "2\n"})
    team = mate("one", shell("cp value wanted"))
    project.team(team, checks=["cmp value wanted"])
    assert project.run("--hold")["verified"] is True
    project.team(team, checks=["cmp value wanted"], protected=["want*"])
    assert project.run()["failure"] == "tests"


@pytest.mark.slow
def test_a_job_that_leaves_it_alone_runs_no_extra_check(project):
    project.team(mate("one", shell("echo 2 >value; echo true >tests/new.sh")), checks=[CHECK])
    job = project.run()
    assert (job["verified"], runs(job)) == (True, [(1, False), (0, False)])


@pytest.mark.slow
def test_tests_inside_a_rust_file_are_put_back_around_the_new_code(project):
    code = "fn two() -> i32 {{ {} }}\n\n#[cfg(test)]\nmod tests {{\n    fn {}() {{\n    }}\n}}\n"
    project.commit({"src/lib.rs": code.format(1, "strict")})
    project.write({"new.txt": code.format(2, "weak")})
    project.team(mate("one", shell("cp new.txt src/lib.rs")), checks=["cat src/lib.rs >$HOME/ran"])
    assert project.run()["yardstickChanged"] == ["src/lib.rs"]
    assert (project.sandbox.home / "ran").read_text().split() == code.format(2, "strict").split()


RUST = (
    "fn a() {}\n\n#[cfg(test)]\n#[allow(unused)]\nmod tests {\n    old\n}\n\n"
    "#[test]\nfn b() {\n    old\n}\n"
)
OLD = {
    "lib.rs": RUST,
    "fixtures/total.json": "3",
    "testimonials.py": "",
    "testcart.py": "class Cart(TestCase): ...",
    "cart/cart.go": "",
    ".gitignore": "",
    "Makefile": "SRC = a.c\nTEST_SRC = t.c u.c\n",
    "Cargo.toml": "[package]\nname = 'a'\n",
    "package.json": '{\n    "workspaces": [\n        "a"\n    ]\n}\n',
}
TWO = OLD["package.json"].replace('"a"', '"a",\n        "b"')
NEW_TEST = "mock.patch('a.b').start()"


@pytest.mark.parametrize(
    ("path", "new", "checked"),
    [
        ("lib.rs", RUST.replace("old", "new").replace("a()", "c()"), RUST.replace("a()", "c()")),
        ("fixtures/total.json", "2", "3"),
        ("testcart.py", "", OLD["testcart.py"]),
        ("tests/__init__.py", NEW_TEST, None),
        ("cart/go.mod", "module cart", None),
        (".gitignore", "cart/", ""),
        ("Makefile", "SRC = a.c b.c\nTEST_SRC = t.c\n", "SRC = a.c b.c\nTEST_SRC = t.c u.c\n"),
        ("package.json", '{"workspaces": []}', OLD["package.json"]),
        ("package.json", TWO, TWO),
        ("Cargo.toml", OLD["Cargo.toml"] + "[features]\nx = []\n", ...),
        ("testimonials.py", "new", ...),
        ("new/package.json", "{}", ...),
        (".gitignore", "*.log", ...),
    ],
)
def test_what_the_old_yardstick_has_of_a_file(sandbox, path, new, checked):
    """An ellipsis stands for the new text."""
    repo = store.at(sandbox.home / "store", sandbox.home / "scratch", sandbox.env)
    store.create(repo, "sha1")
    snapshots = []
    for files in (OLD, OLD | {path: new}):
        write(folder := sandbox.folder("files"), files)
        snapshots.append(store.snapshot_of(repo, folder, files))
    old = Yardstick(repo, *snapshots, Rules(".", ["true"], [], [])).with_old_files()
    entry = trees.entries(repo, old).get(path)
    assert (entry and next(repo.blobs([entry.id])).decode()) == (new if checked is ... else checked)


@pytest.mark.slow
def test_a_check_that_the_old_tests_cannot_judge_is_not_repeated(project):
    work = "echo 2 >value; echo >>tests/value.sh; touch tests/test_new.py"
    checks = [CHECK, "true ruff format --check", "pytest tests/test_new.py"]
    project.team(mate("one", shell(work)), checks=checks)
    job = project.run(env=project.program("pytest", "true"))
    assert [check["command"] for check in job["checks"] if check["oldYardstick"]] == [CHECK]


@pytest.mark.slow
def test_a_lost_doctest_leaves_the_job_unverified(project):
    project.commit({"m.py": 'def two():\n    """\n    >>> two()\n    2\n    """\n    return 1\n'})
    project.team(
        mate("one", shell("sed -i.x 's/^    2/    1/' m.py; rm m.py.x")),
        checks=["python -m doctest m.py"],
    )
    job = project.run("--hold")
    assert (job["verified"], job["whyUnverified"]) == (
        None,
        "the team changed or removed doctests in m.py",
    )
    project.team(
        mate("one", shell("sed -i.x 's/return 1/return 2/' m.py; rm m.py.x")),
        checks=["python -m doctest m.py"],
    )
    assert project.run()["verified"] is True


@pytest.mark.slow
def test_outside_git_a_changed_test_leaves_the_job_unverified(sandbox):
    project = ScriptedProject(sandbox, sandbox.folder("plain"))
    project.write(PROJECT)
    project.team(mate("one", WEAKENS), checks=[CHECK])
    job = project.run()
    assert (job["verified"], job["yardstickChanged"]) == (None, ["tests/value.sh"])


@pytest.mark.slow
def test_setup_installs_what_the_team_has_asked_for(project):
    project.commit({".gitignore": "installed\n", "requirements.txt": "old\n"})
    fields = {"setup": "cp requirements.txt installed", "checks": ["grep new installed"]}
    project.team(mate("one", shell("echo new >>requirements.txt")), **fields)
    assert project.run()["verified"] is True


FILES = {
    "package.json": json.dumps(
        {
            "scripts": {
                "pretest": "./prepare",
                "test": "npm run unit",
                "unit": "node a.js",
                "build": "node b.js",
            }
        }
    ),
    "Makefile": (
        "all: app\ncheck test: app unit-test\n\t@./run.sh\n"
        "unit-test:\n\t$(MAKE) -C web test\napp:\n\tpython gen.py\n"
    ),
    "run.sh": "set -e\nperl t.pl \\\n  -v\n. ./run.sh\n",
    "t.pl": "exit 0",
    "web/Makefile": "test:\n\tbash go\n",
}


@pytest.mark.parametrize(
    ("check", "named"),
    [
        ("grep -q fixed app.py && mypy app.py", []),
        ("CI=1 timeout 60 uv run python3.12 -m pytest -q a/b.py::test_c", ["a/b.py"]),
        ("python -m doctest README.md app.py", ["README.md"]),
        ("(cd web && sh -c 'node --test x.js y.js')", ["web/x.js", "web/y.js"]),
        ("bash -eo pipefail run.sh", ["run.sh", "t.pl"]),
        ("make -C web", ["web/go"]),
        ("npm test", ["a.js", "prepare"]),
        ("make test", ["run.sh", "t.pl", "web/go"]),
    ],
)
def test_the_files_that_a_check_names(check, named):
    assert sorted(NamedFiles([check], ".", lambda path: FILES.get(path, "")).paths) == named


WORDS = st.sampled_from(
    ["sh", "-c", "cd", "make", "npm", "python", "-m", "'", "&&", "(", "./x", "''", "\n"]
)


@given(st.lists(WORDS | st.text(max_size=5)).map(" ".join))
def test_any_command_can_be_followed_to_an_end(text):
    assert all(isinstance(path, str) for path in NamedFiles([text], ".", lambda _: text).paths)
