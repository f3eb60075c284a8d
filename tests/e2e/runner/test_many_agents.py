"""One team of five different agents."""

from pathlib import Path

import pytest

from tests.support.jobs import PARALLEL, mate

MAKERS = ("opencode", "copilot-cli", "pi", "qwen-code")


@pytest.mark.timeout(600)
def test_five_agents_finish_one_verified_job(project):
    parts = [f"{agent}.txt" for agent in MAKERS]
    project.commit({
        "join.sh": f"cat {' '.join(parts)} > all.txt\n",
        "check.sh": f'[ "$(xargs < all.txt)" = "{" ".join(MAKERS)}" ]\n',
    })  # fmt: skip
    makers = [mate(one, f"@write {one}.txt {one}", agent=one, **PARALLEL) for one in MAKERS]
    joiner = mate("joiner", "@shell sh join.sh", agent="claude-code", depends_on=MAKERS)
    project.team(*makers, joiner, checks=["sh check.sh"])

    job = project.sandbox.call("jobs.wait", jobId=project.start(), timeout=500)

    assert (job["state"], job["verified"]) == ("succeeded", True), job
    assert job["filesChanged"] == sorted([*parts, "all.txt"])
    assert [one["agent"] for one in job["teammates"]] == [*MAKERS, "claude-code"]
    for one in job["teammates"]:
        assert one["tokens"] and Path(one["sessionPath"].partition("#")[0]).is_file(), one
    project.assert_nothing_left()
