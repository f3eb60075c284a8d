import pytest

from tests.support.stand_in import ScriptedProject


@pytest.fixture
def project(project_sandbox):
    return ScriptedProject(project_sandbox)
