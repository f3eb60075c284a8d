"""Prints as JSON what a daemon would report, for `ohctl doctor` while no daemon runs.

It works on copies of the databases, so the state directory stays as it is.
"""

import contextlib
import json
import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path

from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.catalog.index import store
from openharness_daemon.catalog.query.selection import Query
from openharness_daemon.process import userdata
from openharness_daemon.subprocesses import never


def check(state_dir: Path, scratch: Path) -> dict[str, object]:
    # With a copy of the catalog, only the files that have changed since have to be read.
    for name in (store.FILE_NAME, userdata.FILE_NAME):
        for file in (name, f"{name}-wal"):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                shutil.copyfile(state_dir / file, scratch / file)
    original = userdata.UserData(state_dir)
    problems = original.problems()
    with contextlib.closing(userdata.UserData(scratch)) as copy:
        copy.has("jobs")  # This opens the copy, which checks it for damage.
        if copy.problems():
            problems.append(f"{original.path} is damaged; the daemon will set it aside")
        with contextlib.closing(Catalog(scratch, copy)) as catalog:
            files = catalog.diagnose((), never)
            sessions = catalog.sessions(Query(), slice(0, None), never)
            warnings = catalog.warnings((), os.environ.get("PATH", ""), wait=True)
            skipped = catalog.health(()).skipped_records
    return {
        "skippedRecords": skipped,
        "problems": problems,
        "files": files,
        "sessions": sessions,
        "warnings": warnings,
    }


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory(prefix="openharness-doctor-") as folder:
        print(json.dumps(check(Path(sys.argv[1]), Path(folder))))
