import pytest

from tests.support.jobs import Project


@pytest.fixture
def project(sandbox, agents):
    return Project(sandbox)
