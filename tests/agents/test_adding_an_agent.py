"""The manual's recipe works as it is written."""

from tests.support.conditions import patched_python
from tests.support.docs import example

PAGE = "docs/adding-an-agent.md"
MODULES = {"__init__": "The facts", "reader": "The reader", "source": "The source"}


def test_one_folder_and_one_line_add_an_agent(sandbox):
    folder = sandbox.folder("agents/jotter")
    for module, heading in MODULES.items():
        (folder / f"{module}.py").write_text(example(PAGE, heading))
    table = (
        f"from openharness_agents import ROOTS, __path__\n__path__ += [{str(folder.parent)!r}]\n"
    )
    sandbox.env |= patched_python(sandbox, "table", table + example(PAGE, "The line"))
    log = sandbox.home / ".jotter/logs/a.jsonl"
    log.parent.mkdir(parents=True)
    fields = '"session": "n1", "directory": "/p", "at": "2026-01-02T03:04:05Z"'
    log.write_text(f'{{{fields}, "role": "user", "text": "Water the plants"}}\n')

    (session,) = sandbox.json("sessions", "--project", "/p", "--agent", "jotter")

    assert (session["path"], session["updatedAt"]) == (str(log), "2026-01-02T03:04:05Z")
    assert "Water the plants" in sandbox.ohctl("search", "plants").stdout
