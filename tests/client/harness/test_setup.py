"""The setup that the Builder writes, run by the real installers from a loopback server."""

import json
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.projects import put_on_path
from tests.support.working_tree import write

pytestmark = pytest.mark.slow

CASE = "import unittest\nimport {}\n\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"


@pytest.fixture
def index(sandbox):
    """The address of the sandbox's folder of packages."""
    handler = partial(SimpleHTTPRequestHandler, directory=sandbox.folder("packages"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def wheel(folder, name):
    info = f"{name}-1.dist-info"
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", "")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")


def python_project(sandbox, root, index):
    wheels = sandbox.folder("packages")
    sandbox.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": index}

    def depend_on(*names):
        wheel(wheels, names[-1])
        test = CASE.format(", ".join(names))
        write(root, {"requirements.txt": "\n".join(names), "app.py": "x = 1\n", "test_a.py": test})

    return depend_on, "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"


def node_project(sandbox, root, index):
    packs = sandbox.folder("packages")
    sandbox.env |= {"npm_config_registry": index, "npm_config_update_notifier": "false"}

    def depend_on(*names):
        about = json.dumps({"name": names[-1], "version": "1.0.0"})
        write(sandbox.folder("source"), {"package/package.json": about, "package/index.js": ""})
        sandbox.run("tar", "czf", packs / f"{names[-1]}.tgz", "package", cwd=packs / "../source")
        needs = {name: f"{index}{name}.tgz" for name in names}
        package = json.dumps({"scripts": {"test": "node a.js"}, "dependencies": needs})
        write(root, {"package.json": package, "a.js": "".join(f"require('{n}');" for n in names)})

    return depend_on, "npm install"


@pytest.mark.parametrize("kind", [python_project, node_project])
def test_setup_installs_what_is_missing_and_nothing_else(sandbox, index, kind):
    put_on_path(sandbox, "claude")
    if kind is node_project and not shutil.which("npm", path=sandbox.env["PATH"]):
        pytest.skip("npm is not installed")
    root = write(sandbox.repo("app"), {".gitignore": ".venv\nnode_modules\n"})
    depend_on, install = kind(sandbox, root, index)
    depend_on("first")
    sandbox.run("sh", "-c", install, cwd=root)
    sandbox.ohctl("harness", "build", "--yes", "--no-checks", cwd=root)
    sandbox.git(root, "add", "-A")
    sandbox.git(root, "commit", "-qm", "Add a team")

    clone = sandbox.folder("clone")
    sandbox.git(root, "clone", "-q", root, clone)
    sandbox.ohctl("harness", "activate", "--yes", cwd=clone)
    assert sandbox.json("harness", "check", cwd=clone)["checks"]

    # From here on, the first package is only where the user installed it.
    shutil.rmtree(sandbox.home / ".npm", ignore_errors=True)
    for package in sandbox.folder("packages").iterdir():
        package.unlink()
    depend_on("first", "second")
    assert sandbox.json("harness", "check", cwd=root)["checks"]
    assert not list(root.rglob("second*"))
