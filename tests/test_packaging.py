"""The wheel holds everything, and works away from the checkout."""

import subprocess
import sys
import sysconfig
import zipfile

from tests.support.sandbox import CHECKOUT, Sandbox
from tests.support.transcripts import Claude


def test_a_wheel_built_through_the_sdist(tmp_path):
    def python(*args):
        subprocess.run([sys.executable, "-m", *args], check=True, capture_output=True)

    environment = tmp_path / "environment"
    python("build", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
    (wheel,) = tmp_path.glob("*.whl")
    python("venv", "--without-pip", environment)
    with zipfile.ZipFile(wheel) as archive:
        packages = next(environment.glob("lib/*/site-packages"))
        archive.extractall(packages)
        names = archive.namelist()
    # The dependencies, without the editable install that lies among them.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    sandbox = Sandbox(tmp_path / "home", environment / "bin")
    transcript = Claude(sandbox.home, "/p").turn()

    try:
        code = "import openharness_client as c; print(c.__file__, c.Client().sessions.latest())"
        printed = sandbox.run("python", "-c", code).stdout
    finally:
        sandbox.close()

    assert printed.startswith(str(packages))
    assert transcript.id in printed
    assert "openharness_client/py.typed" in names
    assert "openharness_service_files/systemd/openharnessd.service" in names
