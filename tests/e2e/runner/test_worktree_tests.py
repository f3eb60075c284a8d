"""With what the Builder proposes, a teammate in a worktree tests the code that it changed."""

import json

from tests.support.jobs import PARALLEL, by_name, mate, put
from tests.support.projects import contents, teammates
from tests.support.venvs import SHOP, install

# `cart` is imported by its name, so only through a link that an installer made.
WORKSPACE = {
    "package.json": '{"workspaces": ["packages/*"], "scripts": {"test": "node cart.test.js"}}',
    "packages/cart/package.json": '{"name": "cart", "version": "1.0.0"}',
    "packages/cart/index.js": "exports.total = 3;\n",
    "cart.test.js": 'require("assert").strictEqual(require("cart").total, 3);\n',
}


def test_breaking_a_module_in_a_worktree_fails_the_tests_there(project, agents, sandbox):
    sandbox.env |= {"npm_config_offline": "true", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    project.commit(SHOP | WORKSPACE | {"pyproject.toml": "[tool.pytest.ini_options]\n"})
    install(project.root, project.root / ".venv")
    sandbox.run("npm", "install", "--no-package-lock", cwd=project.root)
    planned = project.json("harness", "plan")["manifest"]
    assert sorted(planned["checks"]) == [".venv/bin/python -m pytest", "npm test"]
    for check in planned["checks"]:
        sandbox.run("sh", "-c", check, cwd=project.root)
    installed = [contents(project.root / folder) for folder in (".venv", "node_modules")]

    script = [
        put("src/shop.py", "TOTAL = 40"),
        put("packages/cart/index.js", "exports.total = 50;"),
    ]
    script += [f"@shell {check}" for check in planned["checks"]]
    allow = teammates(planned)["test-engineer"]["allow"]
    breaker = mate("breaker", *script, allow=allow, **PARALLEL)
    project.team(breaker, mate("idler", writes=["src/**"], **PARALLEL), setup=planned["setup"])
    ran = by_name(project.run())["breaker"]

    said = json.dumps(agents.requests("claude-code"))
    assert (ran["isolated"], ran["deniedPermissions"]) == (True, [])
    assert "assert 40 == 3" in said and "50 !== 3" in said
    assert sorted(ran["filesChanged"]) == ["packages/cart/index.js", "src/shop.py"]
    assert [contents(project.root / folder) for folder in (".venv", "node_modules")] == installed
