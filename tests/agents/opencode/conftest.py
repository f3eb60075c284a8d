import pytest

from tests.agents.opencode.stores import VERSIONS
from tests.support.recordings import Recording
from tests.support.sandbox import open_sandbox


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, shared_code, version):
    """Tests must not change this one."""
    with open_sandbox(tmp_path_factory.mktemp("opencode"), shared_code) as sandbox:
        yield Recording(sandbox, VERSIONS[version].samples)


@pytest.fixture
def store(sandbox, version):
    return Recording(sandbox, VERSIONS[version].samples)
