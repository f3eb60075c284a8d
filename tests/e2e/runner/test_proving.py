"""A fix round with the real CLIs of two vendors."""

from tests.e2e.harness import APIS
from tests.support.jobs import PARALLEL, by_name, mate

# Each result passes alone. The mock mends only if the failure's text reaches it.
SOURCES = {
    "limit.txt": "10\n",
    "size.txt": "1\n",
    "set.sh": '[ -e "$1.set" ] || { echo $2 > $1.txt; touch $1.set; }\n',
    "test.sh": """\
[ $(cat size.txt) -le $(cat limit.txt) ] && exit
echo "size is over the limit"; echo "@shell sh mend.sh"; exit 1
""",
    "mend.sh": "echo 5 > size.txt\n",
}


def rounds(job):
    return [(check["round"], check["exitCode"]) for check in job["checks"]]


def prompts(agents, name, agent="claude-code"):
    """Each message that this teammate was launched with."""
    sent = (APIS[agent].current_turn(request)[0] for request in agents.requests(agent))
    return list(dict.fromkeys(text for text in sent if f"You are {name}," in text))


def test_results_that_fail_together_are_mended_in_round_1(project, agents):
    project.commit(SOURCES)
    project.team(
        mate("a", "@shell sh set.sh limit 5", **PARALLEL),
        mate("b", "@shell sh set.sh size 8", agent="codex", **PARALLEL),
        checks=["sh test.sh"],
        sync=[mate("docs")],
    )
    files = project.files()

    done = project.ohctl("run", "--yes", "--wait", "--task", "Go")

    [job] = project.json("jobs", "list")
    assert (job["state"], job["verified"], job["failure"]) == ("succeeded", True, None)
    assert (job["fixRounds"], rounds(job)) == (1, [(0, 0), (1, 1), (2, 0)])
    assert "succeeded, verified" in done.stdout
    for name, agent in (("a", "claude-code"), ("b", "codex")):
        first, second = prompts(agents, name, agent)
        assert "`sh test.sh`" in first and "over the limit" not in first
        assert "size is over the limit" in second
        teammate = by_name(job)[name]
        assert [past["fixRound"] for past in teammate["history"]] == [0, 1]
        assert teammate["verdict"] == "done"
    assert by_name(job)["a"]["filesChanged"] == ["limit.set", "limit.txt", "size.txt"]
    assert "+++ b/limit.txt" in project.ohctl("jobs", "diff", job["id"], "--teammate", "a").stdout
    assert "over the limit" not in prompts(agents, "docs")[0]
    assert project.read("size.txt") == "5\n"
    project.assert_nothing_left()
    project.ohctl("jobs", "undo", job["id"])
    assert project.files() == files
