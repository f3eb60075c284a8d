"""How the tests run each agent's CLI, in a module named as the agent's folder is.

`API` is its mock, and `HEADLESS`, `MAY_EDIT` and `MAY_COMMIT` are flags. `environment(url)` points
it at the mock, and `settings(url)` gives the files of its settings folder, as text or as JSON.
"""

from pathlib import Path

# What a CLI would otherwise make anew in every home stays here from run to run.
CACHE = Path(__file__).parents[1] / "node_modules" / ".cache"
