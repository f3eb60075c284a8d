"""What `openharness init --yes --allow-read` of 0.1.0 wrote into a home like `support.SETTINGS`."""

import json
from pathlib import Path

import pytest

from openharness_client.setup.editing.files import digest
from tests.client.setup.support import SETTINGS, findings, settings_of, use_service_manager, write
from tests.support.sandbox import BIN

RECORD = ".local/state/openharness/setup.json"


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
    sandbox.env["OPENHARNESS_HOME"] = str((sandbox.home / RECORD).parent)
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
    sandbox.ohctl("uninstall")
    assert texts(sandbox) == SETTINGS
