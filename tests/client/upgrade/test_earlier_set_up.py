"""What `openharness init --yes --allow-read` of 0.1.0 wrote into a home like `support.SETTINGS`."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from openharness_client.setup.files import digest
from tests.client.setup.support import (
    GEMINI,
    PERMISSIONS,
    SETTINGS,
    findings,
    settings_of,
    use_service_manager,
    write,
)
from tests.support.sandbox import BIN

RECORD = ".local/state/openharness/setup.json"


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it was recorded on Linux")


@pytest.fixture
def manager(sandbox, tmp_path):
    recorded = json.loads(Path(__file__).with_name("set-up-by-0.1.0.json").read_bytes())
    files = {
        name: text.replace("@HOME@", str(sandbox.home)).replace("@BIN@", str(BIN))
        for name, text in recorded.items()
    }
    for name, text in files.items():
        write(sandbox.home / name, text)
        files[RECORD] = files[RECORD].replace(f"@DIGEST {name}@", digest(text))
    write(sandbox.home / RECORD, files[RECORD])
    use_service_manager(sandbox, tmp_path / "manager", "systemctl")
    write(tmp_path / "manager/enabled", "")
    return tmp_path / "manager"


def texts(sandbox):
    return {name: data.decode() for name, data in settings_of(sandbox).items() if data is not None}


def test_its_service_and_registrations_work_and_uninstall_takes_them_out(sandbox, manager):
    assert sandbox.json("status")["pid"] == int((manager / "pid").read_text())
    working = findings(sandbox.ohctl("doctor", "--json"), "ok")
    assert sum("the server starts" in each["message"] for each in working) == 3

    sandbox.ohctl("uninstall")

    assert texts(sandbox) == SETTINGS


def test_init_brings_it_up_to_date_and_it_can_still_be_taken_out(sandbox, manager):
    sandbox.ohctl("init", "--yes")

    assert not findings(sandbox.ohctl("doctor", "--json"), "warning")
    written = "".join(texts(sandbox).values())
    assert written.count('"ohctl brief') + written.count("(ohctl brief") == 2
    assert not any(former in written for former in ("Read(", "includeDirectories", "write_file"))
    sandbox.ohctl("uninstall")
    assert texts(sandbox) == SETTINGS


def test_its_grant_goes_even_after_the_state_directory_was_deleted(sandbox, manager):
    shutil.rmtree(sandbox.state_dir)

    sandbox.ohctl("uninstall", "--agent", "claude,gemini")

    assert all(texts(sandbox)[name] == SETTINGS[name] for name in (PERMISSIONS, GEMINI))
