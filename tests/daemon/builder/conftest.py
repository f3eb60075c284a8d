import pytest

from openharness_daemon.builder.analysis.analyze import analyze
from tests.support.projects import put_on_path
from tests.support.working_tree import write


@pytest.fixture
def project(sandbox, monkeypatch):
    """An empty repository, for a Builder in this process that sees only the sandbox."""
    put_on_path(sandbox, "uv", "just")
    monkeypatch.setattr("os.environ", dict(sandbox.env))
    return sandbox.repo("shop")


@pytest.fixture
def analyzed(project):
    return lambda files, edits=None: analyze(write(project, files), edits or {})
