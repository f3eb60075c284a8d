"""The files that the real CLIs wrote, and what each should yield."""

import json
import shutil
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
LISTED = [entry for entry in EXPECTED if entry["lastMessageAt"] and not entry["duplicateOf"]]
MY_APP = "/home/dev/work/my-app"


def install_samples(sandbox):
    shutil.copytree(SAMPLES / "home", sandbox.home, dirs_exist_ok=True)
    return sandbox
