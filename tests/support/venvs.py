"""A real virtual environment with an editable install and pytest, made without the network."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.working_tree import write

SHOP = {
    ".gitignore": "__pycache__\n.venv\nnode_modules\n",
    "src/shop.py": "TOTAL = 3\n",
    "tests/test_shop.py": "import shop\n\ndef test_total():\n    assert shop.TOTAL == 3\n",
}
# Build back ends make an editable install in one of these two ways.
EDITABLE = {
    "path": lambda src: {"shop.pth": f"{src}\n"},
    "finder": lambda src: {
        "__editable__.shop.pth": "import __editable___shop_finder\n",
        "__editable___shop_finder.py": f"import sys\nsys.path.append({str(src)!r})\n",
    },
}


def install(project, venv, style="path"):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    tools = str(Path(pytest.__file__).parents[1])
    write(packages, {"tools.pth": tools} | EDITABLE[style](project / "src"))
    script = f"#!{venv}/bin/python\nimport pytest\nraise SystemExit(pytest.main())\n"
    write(venv, {"bin/pytest": script})
    (venv / "bin/pytest").chmod(0o755)
