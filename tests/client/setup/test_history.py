import json
import os
import re
import time
from datetime import UTC, datetime

import pytest

from tests.client.setup.support import GEMINI, PERMISSIONS, findings, init, write
from tests.support.transcripts import Claude, Codex, Gemini

OWN = {
    PERMISSIONS: {"cleanupPeriodDays": 14},
    GEMINI: {"general": {"sessionRetention": {"enabled": True, "maxAge": "2w"}}},
}


def aged(writer, home, *, message_days, file_days):
    path = writer(home, "/p/app").turn().path
    then = datetime.fromtimestamp(time.time() - message_days * 86400, UTC)
    path.write_text(re.sub(r"\d{4}-\d\d-\d\dT", f"{then:%Y-%m-%d}T", path.read_text()))
    os.utime(path, (time.time() - file_days * 86400,) * 2)


def counts(sandbox):
    found = findings(sandbox.ohctl("doctor", "--json"), "note", "warning")
    return {each["subject"]: each["message"] for each in found if "deletes" in each["message"]}


def settings(home):
    return {name: json.loads((home / name).read_text()) for name in OWN}


@pytest.fixture
def home(sandbox):
    for name, values in OWN.items():
        write(sandbox.home / name, json.dumps(values))
    return sandbox.home


@pytest.mark.slow
def test_doctor_counts_what_goes_in_a_week_by_each_agents_own_clock(sandbox):
    for writer in (Claude, Codex, Gemini):
        for message_days, file_days in ((1, 1), (20, 20), (26, 26), (60, 2)):
            aged(writer, sandbox.home, message_days=message_days, file_days=file_days)
    init(sandbox)
    expected = {
        "claude-code": "deletes sessions after 30 days; 1 will go in the next week",
        "gemini-cli": "deletes sessions after 30 days; 2 will go in the next week",
    }

    assert counts(sandbox) == expected
    sandbox.start_daemon()
    assert counts(sandbox) == expected

    init(sandbox, "--keep-history")
    assert counts(sandbox) == {}


def test_the_users_own_periods_count_and_come_back(sandbox, home):
    init(sandbox)
    assert all("after 14 days" in message for message in counts(sandbox).values())

    init(sandbox, "--keep-history")
    assert not findings(init(sandbox, "--json"), "changed")
    assert settings(home)[PERMISSIONS]["cleanupPeriodDays"] == 36500
    assert settings(home)[GEMINI]["general"]["sessionRetention"]["enabled"] is False

    init(sandbox, "--no-keep-history", "--agent", "claude")
    assert settings(home)[PERMISSIONS]["cleanupPeriodDays"] == 14
    assert "deletes sessions after 14 days again" in sandbox.ohctl("uninstall").stdout
    assert settings(home) == OWN


@pytest.mark.slow
@pytest.mark.parametrize("days", [90, 99999])
def test_a_period_that_the_user_sets_afterwards_stands(sandbox, home, days):
    init(sandbox, "--keep-history")
    write(home / PERMISSIONS, (home / PERMISSIONS).read_text().replace("36500", str(days)))

    init(sandbox)
    assert settings(home)[PERMISSIONS]["cleanupPeriodDays"] == days
    sandbox.ohctl("uninstall")
    assert settings(home)[PERMISSIONS] == {"cleanupPeriodDays": days}


@pytest.mark.slow
@pytest.mark.parametrize("moved", [False, True])
def test_uninstall_does_not_have_the_kept_sessions_deleted(sandbox, home, moved):
    folder = home / (".claude-moved" if moved else ".claude")
    env = {"CLAUDE_CONFIG_DIR": folder} if moved else {}
    init(sandbox, "--keep-history", "--agent", "claude,gemini", env=env)
    old = Claude(home, "/p/app", root=folder).turn().path
    os.utime(old, (time.time() - 40 * 86400,) * 2)
    aged(Gemini, home, message_days=2, file_days=2)

    said = sandbox.ohctl("uninstall").stdout

    left = json.loads((folder / "settings.json").read_text())
    assert left == {"cleanupPeriodDays": 36500}
    assert "`cleanupPeriodDays` stays" in said
    assert settings(home)[GEMINI] == OWN[GEMINI]
