import pytest

from openharness_daemon.errors import OpenHarnessError
from openharness_daemon.process.userdata import Schema, UserData

FIRST = "CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept')"
SECOND = "ALTER TABLE notes ADD COLUMN stars DEFAULT 3"


def notes(folder, *migrations):
    userdata = UserData(folder)
    try:
        with userdata.transaction(Schema("notes", migrations)) as db:
            return list(db.execute("SELECT * FROM notes"))
    finally:
        userdata.close()


def test_migrations_run_once_in_order_and_all_or_nothing(tmp_path):
    assert notes(tmp_path, FIRST) == [("kept",)]
    with pytest.raises(Exception, match="syntax error"):
        notes(tmp_path, FIRST, SECOND, "nonsense")

    assert notes(tmp_path, FIRST) == [("kept",)]
    assert notes(tmp_path, FIRST, SECOND) == [("kept", 3)]


def test_data_of_a_newer_release_is_refused_and_kept(tmp_path):
    notes(tmp_path, FIRST, SECOND)

    with pytest.raises(OpenHarnessError, match="newer OpenHarness"):
        notes(tmp_path, FIRST)

    assert notes(tmp_path, FIRST, SECOND) == [("kept", 3)]
