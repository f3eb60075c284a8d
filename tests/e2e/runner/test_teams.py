"""Whole teams, and what each real CLI is given and reports."""

import json
import re
from pathlib import Path

import pexpect
import pytest

from tests.e2e.harness import AGENTS
from tests.support.jobs import MANIFEST, PARALLEL, Project, by_name, mate, put, states
from tests.support.sandbox import wait_until
from tests.support.working_tree import numbered

SAMPLE = Path(__file__).parents[2] / "samples" / "manifest.json"
MODELS = dict.fromkeys(AGENTS, "gpt-5.4")
MODELS |= {"claude-code": "claude-haiku-4-5", "gemini-cli": "gemini-2.5-pro"}
MODELS |= {"codex": "gpt-5.5", "opencode": "mock/other-model"}


def sent(agents, agent):
    return json.dumps(agents.requests(agent), ensure_ascii=False)


def test_the_sample_manifest_runs_unchanged(project, agents):
    project.write({MANIFEST: SAMPLE.read_bytes()})
    done = project.ohctl("run", "--yes", "--wait", "--task", "Add rate limiting")
    [job] = project.json("jobs", "list")

    assert [(t["name"], t["wave"], t["isolated"], t["state"]) for t in job["teammates"]] == [
        ("architect", 1, False, "succeeded"),
        ("db-engineer", 2, True, "succeeded"),
        ("api-developer", 2, True, "succeeded"),
        ("test-engineer", 3, False, "succeeded"),
        ("manager-docs", 4, False, "succeeded"),
    ]
    assert "moai-foundation-core is not installed" in done.stdout
    assert "API の設計を担当" in sent(agents, "claude-code")
    assert "Settle the design and write it down" in sent(agents, "claude-code")
    listed = {s["path"]: s["jobId"] for s in project.json("sessions", "--project", ".")}
    assert listed == {t["sessionPath"]: job["id"] for t in job["teammates"]}
    project.assert_nothing_left()


def test_a_team_fresh_from_the_builder_runs(project):
    project.commit({"pyproject.toml": '[project]\nname = "app"\n', "src/app/main.py": "x = 1\n"})
    project.ohctl("harness", "build", "--yes")
    job = project.json("run", "--task", "Add rate limiting", "--wait")
    assert set(states(job).values()) == {"succeeded"}
    assert len(job["teammates"]) >= 4
    assert job["id"] in project.ohctl("harness", "status").stdout


def test_three_vendors_and_the_user_edit_one_file_at_once(project):
    project.commit({"shared.txt": numbered(), "other.txt": "committed\n"})
    project.write({"other.txt": "stashed\n"})
    project.git("stash")
    project.write({"shared.txt": numbered(l1="staged")})
    project.git("add", "shared.txt")
    mine = {"l1": "staged", "l5": "unstaged"}
    project.write({"shared.txt": numbered(**mine), "notes.txt": "untracked\n"})
    edits = {"claude-code": "l10", "codex": "l20", "gemini-cli": "l30"}
    scripts = {a: put("shared.txt", numbered(**mine, **{line: a})) for a, line in edits.items()}
    project.team(*(mate(a, scripts[a], project.gate(), agent=a, **PARALLEL) for a in edits))
    state = project.git_state()

    job_id = project.start()
    project.reach_gate(job_id, 3)
    project.write({"shared.txt": numbered(**mine, l40="meanwhile"), "later.txt": "new\n"})
    users_files = project.files()
    project.open()
    job = project.wait(job_id)

    assert job["state"] == "succeeded", job
    theirs = {line: agent for agent, line in edits.items()}
    assert project.read("shared.txt") == numbered(**mine, **theirs, l40="meanwhile")
    assert [(t["attempts"], t["filesChanged"]) for t in job["teammates"]] == [
        (1, ["shared.txt"])
    ] * 3
    assert project.git_state() == state
    patch = project.ohctl("jobs", "diff", job_id).stdout
    assert re.findall(r"^\+(?!\+)(.*)", patch, re.M) == list(edits)
    project.assert_nothing_left()

    assert project.json("jobs", "undo", job_id)["state"] == "undone"
    assert project.files() == users_files
    assert project.git_state() == state


@pytest.mark.parametrize("agent", AGENTS)
def test_a_teammate_gets_its_model_prompt_skills_and_reports(project, agents, agent):
    header = "---\nname: second\ndescription: d\ntools: Read, Write\n---\n"
    project.write({
        ".claude/skills/style/SKILL.md": "---\nname: style\ndescription: d\n---\nSKILL-BODY\n",
        ".claude/agents/harness/second.md": f"{header}PROMPT-BODY\n@write a.txt hi\n@say Wrote it",
        "private.txt": "FILE-BODY\n",
    })  # fmt: skip
    second = mate("second", agent=agent, model=MODELS[agent], skills=["style"], allow=[])
    project.team(second, plan=[mate("first", "@say FIRST-REPORT")])
    task = 'TASK $(touch x) "q" @private.txt' if agent != "claude-code" else "TASK $(touch x)"

    job = project.json("run", "--yes", "--wait", "--task", task)

    teammate, request = by_name(job)["second"], agents.requests(agent)[-1]
    for part in ("PROMPT-BODY", "SKILL-BODY", "FIRST-REPORT", "TASK $(touch x)"):
        assert part in json.dumps(request)
    assert "FILE-BODY" not in json.dumps(request)
    # Gemini's model is in the URL. Its mock echoes that into the reply, and so the transcript.
    model = request.get("model") or project.json("session", teammate["sessionId"])["model"]
    assert model.startswith(MODELS[agent])
    assert (teammate["report"], teammate["filesChanged"]) == ("Wrote it", ["a.txt"])
    assert teammate["tokens"] >= 240
    assert teammate["costUsd"] > 0
    assert Path(teammate["sessionPath"].partition("#")[0]).is_file()
    assert job["otherChanges"] == []


@pytest.mark.parametrize("agent", AGENTS)
def test_a_refused_edit_leads_the_summary(project, agent):
    project.team(mate("reader", "@write a.txt hi", agent=agent, mode="default"))
    summary = project.ohctl("run", "--yes", "--wait", "--task", "Read").stdout
    assert re.match(r"reader was denied \w+: .*a\.txt\n", summary)
    assert not (project.root / "a.txt").exists()


@pytest.mark.parametrize("agent", AGENTS)
def test_manager_docs_edits_documentation_only(sandbox, agents, agent):
    project = Project(sandbox, sandbox.repo("docs/app"))
    project.team(mate("reader", agent=agent, mode="default"), sync=None)
    paths = ["CHANGELOG", "docs/img/flow.svg", "src/NOTES.md", "src/docs/code.py"]
    paths.append(project.root / "app.py")
    task = "\n".join(f"@write {path} x" for path in paths)
    job = project.json("run", "--yes", "--wait", "--task", "-", input=task)
    assert by_name(job)["manager-docs"]["filesChanged"] == job["filesChanged"] == paths[:3]


def test_no_value_of_the_environment_is_stored(project, sandbox):
    marker = "marker-7f3a9c1e5b"
    project.write({"show.sh": 'echo "$MY_VALUE [$CLAUDE_CODE_SSE_PORT]" | tee "$1"\n'})
    project.team(*(mate(name, f"@shell sh show.sh {name}", **PARALLEL) for name in "ab"))

    job = project.run(env={"MY_VALUE": marker, "CLAUDE_CODE_SSE_PORT": "1"})

    assert project.read("a") == f"{marker} []\n"
    assert job["teammates"][0]["report"] == "Result: $MY_VALUE []\nVERDICT: done"
    sandbox.ohctl("daemon", "stop")
    stored = [path for path in sandbox.state_dir.rglob("*") if path.is_file()]
    assert any(job["id"].encode() in path.read_bytes() for path in stored)
    assert [path for path in stored if marker.encode() in path.read_bytes()] == []


def test_the_slash_command_starts_a_job_on_the_callers_model(project, agents):
    project.team(mate("one", "@write a.txt x", "@say ONE-REPORT"))
    project.ohctl("harness", "activate", "--yes")
    task = 'Add $(touch expanded) `id` "q" it\'s {a,b} *\nand a second line'

    def host_runs(command):
        """The mock plays the model that follows the command's text, with its permissions alone."""
        prompt = f"/harness:test-team {task}\n@mcp Bash {json.dumps({'command': command})}\n."
        flags = ("--model", "haiku", "--permission-mode", "default")
        return agents.run("claude-code", prompt, project.root, *flags).stdout

    text = project.read(".claude/commands/harness/test-team.md")
    started = host_runs(re.search(r"```sh\n(.*?)\n```", text, re.S)[1].replace("the task", task))
    job_id = re.search(r"Started job (\w+)", started)[1]
    summary = host_runs(re.search(r"`(ohctl jobs wait ID.*?)`", text)[1].replace("ID", job_id))

    job = project.get(job_id)
    assert (job["state"], job["task"]) == ("succeeded", task)
    assert "haiku" in job["teammates"][0]["model"]
    assert "ONE-REPORT" in summary and "a.txt" in summary


def test_progress_on_a_terminal_and_ctrl_c(project, sandbox):
    project.team(mate("slow", project.gate(), "@write a.txt x"), plan=[mate("first")])
    argv = ["run", "--yes", "--wait", "--task", "Go"]
    options = {"cwd": project.root, "env": sandbox.env, "encoding": "utf-8", "timeout": 90}
    with pexpect.spawn("ohctl", argv, dimensions=(24, 120), **options) as terminal:
        terminal.expect(r"running, \d+s, \$0\.0")
        terminal.expect(r"slow[^\n]*running[^\n]*\ds[^\n]*uses Bash")
        terminal.sendintr()
        terminal.expect(r"ohctl jobs wait (\w+)")
        job_id = terminal.match[1]
    with pexpect.spawn("ohctl", ["jobs", "logs", "-f", job_id], **options) as terminal:
        terminal.expect("slow: uses Bash")
        project.open()
        terminal.expect("slow: uses Write a.txt")
        terminal.expect("job succeeded")
        terminal.expect(pexpect.EOF)


def test_progress_fits_a_narrow_terminal(project, sandbox):
    wave = mate("a-rather-long-name", **PARALLEL), mate("held", project.gate(), **PARALLEL)
    project.team(*wave)
    job_id = project.start()
    wait_until(lambda: states(project.get(job_id))["a-rather-long-name"] == "succeeded")
    screen = {"env": sandbox.env | {"NO_COLOR": "1"}, "dimensions": (24, 60), "encoding": "utf-8"}
    with pexpect.spawn("ohctl", ["jobs", "wait", job_id], timeout=120, **screen) as terminal:
        terminal.expect(r"a-rather-long-name +succeeded +\d+s +\$0\.\d+")
        project.open()
        terminal.expect(pexpect.EOF)
