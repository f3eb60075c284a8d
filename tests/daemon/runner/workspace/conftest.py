import pytest

from tests.support.stand_in import ScriptedProject


@pytest.fixture
def project(sandbox):
    return ScriptedProject(sandbox)
