"""For `ohctl doctor` while no daemon runs: print what a daemon would report, as JSON.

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


def check(state_dir: Path, scratch: Path) -> dict[str, object]:
    # With the catalog's copy, only the files that changed since are read.
    for name in (store.FILE_NAME, userdata.FILE_NAME):
        for file in (name, f"{name}-wal"):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                shutil.copyfile(state_dir / file, scratch / file)
    original = userdata.UserData(state_dir)
    problems = original.problems()
    with contextlib.closing(userdata.UserData(scratch)) as copy:
        copy.has("jobs")  # opens it, which checks it
        if copy.problems():
            problems.append(f"{original.path} is damaged; the daemon will set it aside")
        with contextlib.closing(Catalog(scratch, copy)) as catalog:
            files = catalog.diagnose((), lambda: False)
            sessions = catalog.sessions(Query(), slice(0, None), lambda: False)
            warnings = catalog.warnings((), os.environ.get("PATH", ""), wait=True)
    return {"problems": problems, "files": files, "sessions": sessions, "warnings": warnings}


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory(prefix="openharness-checkup-") as folder:
        print(json.dumps(check(Path(sys.argv[1]), Path(folder))))
