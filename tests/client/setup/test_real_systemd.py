"""The login service under a real `systemd --user`."""

import pytest

from tests.client.setup.support import findings
from tests.support import systemd
from tests.support.sandbox import is_gone, wait_until
from tests.support.transcripts import Claude, ids

pytestmark = pytest.mark.slow


@pytest.fixture
def manager(sandbox, tmp_path):
    if reason := systemd.why_unavailable():
        pytest.skip(reason)
    sandbox.env["OPENHARNESS_HOME"] = str(sandbox.home / "my state 100%h")
    manager = systemd.UserManager(sandbox, tmp_path / "systemd")
    manager.log_in()
    yield manager
    manager.log_out()


def service_pid(manager):
    """Wait until the service has said that it is ready."""
    wait_until(lambda: manager.show("ActiveState") == "active")
    return int(manager.show("MainPID"))


def test_it_takes_over_starts_at_each_login_and_is_uninstalled(sandbox, manager):
    session, by_client = Claude(sandbox.home, "/p").turn(), sandbox.json("status")["pid"]

    sandbox.ohctl("init", "--yes")

    first = service_pid(manager)
    assert sandbox.json("status")["pid"] == first
    assert is_gone(by_client)
    sound = findings(sandbox.ohctl("doctor", "--json", check=False), "ok")
    assert "service" in [finding["subject"] for finding in sound]

    manager.log_out()
    wait_until(lambda: is_gone(first))
    manager.log_in()
    assert service_pid(manager) == sandbox.daemon_pid()
    assert ids(sandbox.json("sessions")) == [session.id]

    sandbox.ohctl("uninstall")
    assert (sandbox.daemon_pid(), manager.show("LoadState")) == (None, "not-found")
    assert not list(sandbox.home.rglob("openharnessd.service"))


def test_it_restarts_after_a_crash_but_not_after_a_stop(sandbox, manager):
    sandbox.ohctl("init", "--yes")
    crashed = service_pid(manager)

    sandbox.kill_daemon()

    wait_until(lambda: manager.show("NRestarts") == "1")
    assert service_pid(manager) == sandbox.daemon_pid() != crashed

    sandbox.ohctl("daemon", "stop")
    wait_until(lambda: manager.show("ActiveState") == "inactive")
    assert (manager.show("Result"), sandbox.daemon_pid()) == ("success", None)

    sandbox.ohctl("status")
    assert service_pid(manager) == sandbox.daemon_pid()
