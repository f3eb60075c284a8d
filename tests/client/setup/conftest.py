import pytest

from tests.client.setup.support import SETTINGS, use_service_manager, write


@pytest.fixture(autouse=True)
def no_service_manager(request, tmp_path):
    if "sandbox" in request.fixturenames:
        use_service_manager(request.getfixturevalue("sandbox"), tmp_path / "no-manager", None)


@pytest.fixture
def home(sandbox):
    for name, text in SETTINGS.items():
        write(sandbox.home / name, text)
    return sandbox.home
