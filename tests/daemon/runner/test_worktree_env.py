"""In a worktree, the commands that the Builder proposes test the worktree's code."""

import subprocess
import sys
import sysconfig

import pytest

from openharness_daemon.runner.running.worktree_env import for_worktree
from tests.support.projects import contents, write

SHOP = {
    ".gitignore": "__pycache__\n.venv\n",
    "src/shop.py": "TOTAL = 3\n",
    "tests/test_shop.py": "import shop\n\ndef test_total():\n    assert shop.TOTAL == 3\n",
}
# The two ways in which build back ends make an editable install.
EDITABLE = {
    "path": lambda src: {"shop.pth": f"{src}\n"},
    "finder": lambda src: {
        "__editable__.shop.pth": "import __editable___shop_finder\n",
        "__editable___shop_finder.py": f"import sys\nsys.path.append({str(src)!r})\n",
    },
}


def install(project, venv, style):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    tools = "\n".join({sysconfig.get_path("purelib"), pytest.__path__[0] + "/.."})
    write(packages, {"tools.pth": tools} | EDITABLE[style](project / "src"))
    script = f"#!{venv}/bin/python\nimport pytest\nraise SystemExit(pytest.main())\n"
    write(venv, {"bin/pytest": script})
    (venv / "bin/pytest").chmod(0o755)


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
    env = for_worktree(user, project, worktree / "shop")
    assert for_worktree(user, project, worktree / "shop") == env
    assert sandbox.git(worktree, "status", "--porcelain") == ""

    write(worktree, {"shop/src/shop.py": "TOTAL = 40\n"})
    there = sandbox.run("sh", "-c", command, cwd=worktree / "shop", env=env, check=False)
    assert "assert 40 == 3" in there.stdout, there.stdout + there.stderr
    sandbox.run("sh", "-c", command, cwd=project, env=user)
    assert contents(venv) == before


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
    env = for_worktree(user, project, worktree)
    assert {name: env[name] for name in user if name in env} == {
        "PATH": f"{worktree}/node_modules/.bin:/bin:{project}/node_modules/.bin",
        "PYTHONPATH": f"{worktree}/src:{project}-2",
        "GOWORK": f"{worktree}/go.work",
    }
