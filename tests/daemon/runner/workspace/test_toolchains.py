"""In a copy that lacks the user's virtual environment, the tests still run the copy's code."""

import pytest

from openharness_daemon.runner.copies.toolchains import for_copy
from tests.support.projects import contents
from tests.support.venvs import SHOP, install
from tests.support.working_tree import write


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "style", "active", "command"),
    [
        (".venv", "path", False, ".venv/bin/python -m pytest"),
        (".venv", "finder", False, ". .venv/bin/activate && pytest"),
        (".venv", "finder", True, "pytest"),
        ("../../outside", "path", True, "python -m pytest"),
    ],
)
def test_a_broken_module_fails_there_and_only_there(sandbox, place, style, active, command):
    top = sandbox.repo("repo")
    project = write(top / "shop", SHOP)
    sandbox.git(top, "add", ".")
    sandbox.git(top, "commit", "-qm", "Shop")
    venv, worktree = (project / place).resolve(), sandbox.home / "Application Support/one"
    install(project, venv, style)
    user = sandbox.env | {"PYTHONDONTWRITEBYTECODE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    if active:
        user |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{user['PATH']}"}
    before = contents(venv)
    sandbox.git(top, "worktree", "add", "--detach", str(worktree))
    env = for_copy(user, project, top, worktree)
    assert for_copy(user, project, top, worktree) == env
    assert sandbox.git(worktree, "status", "--porcelain") == ""

    write(worktree, {"shop/src/shop.py": "TOTAL = 40\n"})
    there = sandbox.run("sh", "-c", command, cwd=worktree / "shop", env=env, check=False)
    assert "assert 40 == 3" in there.stdout, there.stdout + there.stderr
    sandbox.run("sh", "-c", command, cwd=project, env=user)
    assert contents(venv) == before


@pytest.mark.parametrize("quote", ["", '"', "'"])
def test_activate_names_the_copy_however_it_quoted_the_original(sandbox, quote):
    project, worktree = sandbox.home / "shop", write(sandbox.home / "it's $a b", {".git": ""})
    activate = f"VIRTUAL_ENV={quote}{project}/.venv{quote}\n"
    write(project, {".venv/pyvenv.cfg": "", ".venv/bin/activate": activate})

    for_copy({}, project, project, worktree)

    done = sandbox.run("sh", "-c", '. .venv/bin/activate; echo "$VIRTUAL_ENV"', cwd=worktree)
    assert done.stdout == f"{worktree}/.venv\n"


def test_no_variable_leads_a_tool_back_to_the_user_s_checkout(tmp_path):
    project, worktree = tmp_path / "shop", write(tmp_path / "one", {".git": ""})
    user = {
        "PATH": f"{project}/node_modules/.bin:/bin",
        "PYTHONPATH": f"{project}/src:{project}-2",
        "GOWORK": f"{project}/go.work",
        "CARGO_TARGET_DIR": "/shared",
        "UV_PROJECT_ENVIRONMENT": "/shared",
        "VIRTUAL_ENV": "/gone",
    }
    env = for_copy(user, project, project, worktree)
    assert {name: env[name] for name in user if name in env} == {
        "PATH": f"{worktree}/node_modules/.bin:/bin:{project}/node_modules/.bin",
        "PYTHONPATH": f"{worktree}/src:{project}-2",
        "GOWORK": f"{worktree}/go.work",
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("shop.pth", "{}/src\n/elsewhere\n"),
        ("__editable___shop_finder.py", "MAPPING: dict[str, str] = {{'shop': '{}/src/shop'}}\n"),
    ],
)
def test_an_editable_install_outside_a_virtual_environment_is_redirected(tmp_path, name, text):
    project, worktree = tmp_path / "shop", write(tmp_path / "one", {".git": ""})
    write(tmp_path / "conda/lib/python3.12/site-packages", {name: text.format(project)})
    env = for_copy({"PATH": f"{tmp_path}/conda/bin"}, project, project, worktree)
    assert env["PYTHONPATH"] == f"{worktree}/src"


@pytest.mark.parametrize(
    ("site", "variables"),
    [
        (".local/lib/python3.12", {}),
        ("Library/Python/3.12/lib/python", {}),
        ("base/lib/python3.12", {"PYTHONUSERBASE": "base"}),
    ],
)
def test_an_editable_install_for_the_user_is_pointed_at_the_copy(tmp_path, site, variables):
    project, worktree = tmp_path / "shop", write(tmp_path / "one", {".git": ""})
    write(tmp_path, {f"{site}/site-packages/__editable__.shop-1.pth": f"{project}/src\n"})
    user = {name: str(tmp_path / value) for name, value in (variables | {"HOME": ""}).items()}
    assert for_copy(user, project, project, worktree).get("PYTHONPATH") == f"{worktree}/src"
