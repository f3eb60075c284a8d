import json

import pytest

from tests.support.jobs import MANIFEST
from tests.support.projects import GO_SERVICE, put_on_path
from tests.support.working_tree import write


class Shop:
    """A Go service, in which `ohctl harness` runs."""

    def __init__(self, sandbox):
        put_on_path(sandbox, "claude", "go")
        self.sandbox, self.path = sandbox, write(sandbox.repo("shop"), GO_SERVICE)

    def harness(self, *args, **options):
        return self.sandbox.ohctl("harness", *args, cwd=self.path, **options)

    def json(self, *args, **options):
        return json.loads(self.harness(*args, "--json", **options).stdout)

    def refused(self, *args, code=1, **options):
        done = self.harness(*args, check=False, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    def manifest(self):
        return json.loads((self.path / MANIFEST).read_text())

    def agent_file(self, name):
        return self.path / f".claude/agents/harness/{name}.md"


@pytest.fixture
def shop(project_sandbox):
    return Shop(project_sandbox)
