"""Which files a teammate may edit: by the hook, and by the policy of the CLI that takes none."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openharness_agents import AGENTS
from openharness_agents.contract.agent import Unsupported
from openharness_agents.contract.launching import globs, hook
from openharness_agents.contract.launching.launcher import Assignment
from openharness_agents.contract.launching.permissions import Permissions


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home").resolve()
    for folder in ("scratch", "copy [1]/docs", "app/.git"):
        (home / folder).mkdir(parents=True)
    (home / "link").symlink_to("app")
    (home / "copy [1]/.env").symlink_to("docs/settings")
    (home / "copy [1]/back").symlink_to(home / "app")
    return home


def assigned(home, tools=None, disallowed=(), mode="acceptEdits"):
    permissions = Permissions(mode, tools, [], disallowed=disallowed)
    folders = (home / "scratch", home / "copy [1]", home / "app")
    return Assignment("", None, permissions, {"HOME": str(home)}, *folders)


def by_hook(assignment, path):
    assignment.hook_command("")
    text = (assignment.scratch / f"hook-{assignment.key}" / hook.RULES_FILE).read_text()
    return hook.Rules(**json.loads(text)).may_edit(path)


def by_policy(assignment, path):
    AGENTS["gemini-cli"].launcher.command(assignment)
    rules = tomllib.loads((assignment.scratch / "policy.toml").read_text())["rule"]
    # A later argument must not be taken for the end of the path.
    call = f'{{\0"file_path":{json.dumps(path, ensure_ascii=False)}\0,\0"z":"a/b.md"\0}}'
    assert not any(re.search(r"\)[*+?{]", rule.get("argsPattern", "")) for rule in rules)
    fitting = [
        rule
        for rule in rules
        if "write_file" in rule["toolName"] and re.search(rule.get("argsPattern", ""), call)
    ]
    return max(fitting, key=lambda rule: rule["priority"])["decision"] == "allow"


@pytest.fixture(params=[by_hook, by_policy])
def may_edit(request):
    return request.param


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("migrations/[0-9]*", "migrations/1.sql", "migrations/a.sql"),
        ("db/[!0-9]*", "db/a", "db/1"),
        ("*.{pem, key}", "a/b.key", "a/b.pub"),
        ("{docs/a,b{1,2}}", "x/b2", "x/docs/a"),
        ("app/(shop)/**", "app/(shop)/a", "app/shop/a"),
        ("app/[id]/", "app/[id]/a/b", "app/id/a"),
        ("app/[user-id]/[0-9]*", "app/[user-id]/1", "app/u/1"),
        ("app/[[...slug]]/*", "app/[[...slug]]/a", "app/s/a"),
        (r"a\[1\].txt", "a[1].txt", "a1.txt"),
        ("src/**.md", "src/a/b.md", "src/a/b.py"),
        ("vendor", "a/vendor/b", "a/vendors/b"),
        ("/top", "top/a", "a/top/a"),
        ("#notes", "#notes", "notes"),
        ("cafe\u0301/**", "caf\xe9/a", "cafe/a"),
        ("/HOME/app/vault/**", "vault/a", "a/vault/a"),
        ("/HOME/link/vault/", "vault/a", "vaults/a"),
        ("/HOME/*/vault/*.txt", "vault/a.txt", "vault/a"),
        ("//**/*.pem", "a/b.pem", "a/b.pub"),
        ("~/app/vault", "vault/a", "a"),
    ],
)
def test_a_pattern_grants_and_protects_the_same_files(home, may_edit, pattern, inside, outside):
    rule = f"Edit({pattern.replace('HOME', str(home))})"
    granting, protecting = assigned(home, [rule]), assigned(home, None, [rule])
    for start in ("", "./", f"{granting.directory}/"):
        paths = (start + inside, start + outside)
        assert [may_edit(granting, path) for path in paths] == [True, False]
        assert [may_edit(protecting, path) for path in paths] == [False, True]


@pytest.mark.parametrize(
    "path",
    [
        ".Git/config",
        "a/.GIT",
        "a/.ENV",
        ".env",
        "Keys/a/b",
        "CAFE\u0301/a",
        "a\n/x.pem",
        "vault/a",
        "x/../vault/a",
        "././vault/a",
        ".//vault/a",
    ],
)
def test_what_is_protected_is_so_under_each_of_its_names(home, may_edit, path):
    patterns = (".env", "keys/*", "caf\xe9/", "*.pem", f"{home}/APP/vault")
    assignment = assigned(home, None, [f"Edit({each})" for each in patterns])
    assert not may_edit(assignment, path)
    assert not may_edit(assignment, f"{assignment.directory}/{path}")


@pytest.mark.parametrize("mode", ["acceptEdits", "bypassPermissions"])
def test_no_edit_reaches_the_project_from_its_copy(home, may_edit, mode):
    assignment = assigned(home, mode=mode)
    paths = (
        f"{home}/app/a",
        f"{home}/APP/a",
        "../app/a",
        "back/a",
        f"{assignment.directory}/back/a",
    )
    assert [path for path in paths if may_edit(assignment, path)] == []
    assert may_edit(assignment, "a")
    assert may_edit(assignment, f"{home}/other/a") == (mode == "bypassPermissions")


def test_an_absolute_pattern_outside_the_project_protects_and_never_grants(home, may_edit):
    rule, path = f"Edit(/{home}/other/**)", f"{home}/other/a"
    assert not may_edit(assigned(home, [rule]), path)
    assert not may_edit(assigned(home, None, [rule], "bypassPermissions"), path)


def test_a_rule_that_the_cli_would_drop_stops_the_launch(home):
    with pytest.raises(Unsupported, match="so long a path"):
        by_policy(assigned(home, None, [f"Edit({'a/' * 1000})"]), "a")


NAMES = st.sampled_from(["a", "ab", "*", "a*", "*.py", "?", "[ab]", "[!a]*", "**"])
GLOBS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
PATHS = st.lists(st.sampled_from(["a", "ab", "b.py"]), min_size=1, max_size=3).map("/".join)


@pytest.mark.slow
@given(GLOBS, PATHS)
def test_a_pattern_protects_all_that_git_would_ignore_for_it(home, glob, path):
    repository = home / "repository"
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin:/usr/local/bin"}
    if not repository.exists():
        subprocess.run(["git", "init", "-q", repository], env=env, check=True)
    Path(repository, ".gitignore").write_text(glob)
    asked = subprocess.run(["git", "check-ignore", "-q", path], cwd=repository, env=env)
    assignment = assigned(home, None, [f"Edit({glob})"])
    assert by_hook(assignment, path) == by_policy(assignment, path) == bool(asked.returncode)


@given(GLOBS, PATHS, PATHS)
def test_a_glob_covers_the_same_files_from_a_folder_below(glob, folder, path):
    assert globs.covers(globs.below(glob, folder), path) == globs.covers([glob], f"{folder}/{path}")
