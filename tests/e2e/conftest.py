import pytest

from tests.e2e.harness import open_agents


@pytest.fixture
def agents(sandbox):
    with open_agents(sandbox) as agents:
        yield agents
