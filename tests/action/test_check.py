"""The check of a pull request, from action.yml's first step to its last."""

import json
import shutil
import sys

import pytest
from markdown_it import MarkdownIt

from optimizer.action.runner import page
from tests.support.github import BOT, TOKEN, git
from tests.support.workflow import KEY, ROOT, shipped, using

pytestmark = pytest.mark.processes

SKILLS = ("access-grants", "backup-restore", "schema-migrations")
ON_LOCAL = using(path="skills")
HOSTILE = (
    "Restore the PostgreSQL backup from a pg_dump\n::error::forged\r::add-mask::a ##[error]forged "
    "@octocat <img src=x> ![a](b) $(touch pwned) <!--"
)
# A `command:` host that leaves its mark and its variables in the runner's home.
HOST = """import json, os, sys
with open(os.environ["HOME"] + "/host.log", "a") as log:
    print(json.dumps({"version": "%s", **os.environ}), file=log)
request = json.load(sys.stdin)
print(json.dumps({"loaded": ["backup-restore"] * ("restor" in request["prompt"])}))
"""
PYTHON_HOST = f"command:{sys.executable} -IS host.py"


def describe(github, name, description):
    text = f"---\nname: {name}\ndescription: {description}\n---\nDo as the team does.\n"
    github.write(f"skills/{name}/SKILL.md", text)


def description_of(name):
    text = (ROOT / "examples/toolkit/skills" / name / "SKILL.md").read_text(encoding="utf-8")
    return text.partition("description: ")[2].partition("\n")[0]


def break_a_skill(github):
    describe(github, "backup-restore", "Helper for the team.")


def edit_harmlessly(github):
    describe(github, "backup-restore", description_of("backup-restore").replace("Use ", "Use it "))


def task_of(runner):
    return json.loads((runner.temp / "optimize-description/task.json").read_bytes())["work"]


@pytest.fixture(autouse=True)
def toolkit(github):
    rows = json.loads((ROOT / "examples/toolkit/labels.json").read_bytes())
    for name in SKILLS:
        describe(github, name, description_of(name))
        own = [row["query"] for row in rows if row["expected_skills"] == [name]]
        own += [HOSTILE] * (name == "backup-restore")
        labels = [{"query": query, "should_trigger": True} for query in own]
        labels.append({"query": "Migrate this component to React", "should_trigger": False})
        github.write(f"skills/{name}/queries.json", json.dumps(labels))
    github.push()


def test_red_then_green_in_one_comment(github, runner):
    break_a_skill(github)
    red = runner.run(ON_LOCAL, github.pull_request("$(touch${IFS}pwned)"), in_process=False)
    assert red.exit_code == 1, red.log
    (comment,) = github.comments
    assert "backup-restore" in red.result()["headline"] and "Gate failed" in comment["body"]
    assert red.summary in comment["body"] and (red.folder / "junit.xml").exists()

    assert "forged" in comment["body"] and "forged" in red.log
    assert not [line for line in red.commands if line.startswith(("::add-mask", "::error::forged"))]
    assert all(line.startswith(("::error", "::warning")) for line in red.commands)
    blocks = MarkdownIt("gfm-like", {"linkify": False}).parse(comment["body"].partition("\n")[2])
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    assert not {token.type for token in tokens} & {"html_inline", "image", "link_open"}
    assert not [token for token in tokens if token.type == "text" and "@octocat" in token.content]
    assert not list(runner.home.rglob("pwned"))

    # Two pages of comments, among them a person's copy of ours, come before it.
    for number in range(120):
        github.add_comment("someone", comment["body"] if number == 3 else "Looks good.")
    github.add_comment(BOT, "Another workflow quotes " + comment["body"])
    others, github.comments = github.comments[1:], [*github.comments[1:], comment]
    for number, each in enumerate(github.comments):
        each["id"] = number
    before = json.dumps(others)

    edit_harmlessly(github)
    green = runner.run(ON_LOCAL, github.pull_request("$(touch${IFS}pwned)"))
    assert green.exit_code == 0, green.log
    assert "Gate passed" in comment["body"] and json.dumps(github.comments[:-1]) == before
    assert green.result()["runs"]["reused"]
    assert sum("-model-" in key for key in runner.caches) == 1


def test_red_for_a_new_skill_that_loads_on_its_neighbours_queries(github, runner):
    greedy = " ".join(description_of(name).partition(". ")[2] for name in SKILLS[1:])
    describe(github, "database-helper", f"Does any PostgreSQL work. {greedy}")
    run = runner.run(ON_LOCAL, github.pull_request())
    assert run.exit_code == 1, run.log
    assert "database-helper" in run.result()["headline"]


def test_the_base_is_the_commit_that_was_merged_into(github, runner):
    """The branch is older than a loss on main, which is not its fault."""
    start = git(github.clone, "rev-parse", "HEAD")
    break_a_skill(github)
    github.push()
    git(github.clone, "checkout", "-q", start)
    github.write("README.md", "No skill changes.")
    run = runner.run(ON_LOCAL, github.pull_request())
    assert run.exit_code == 0, run.log
    assert run.result()["runs"]["launched"] == 0
    assert run.summary and not github.comments


def test_a_fork_is_checked_on_local_and_gets_a_summary(github, runner):
    break_a_skill(github)
    event = github.pull_request(source="stranger/skills")
    workflow = shipped("evaluate.yml")
    workflow["jobs"]["check"]["steps"][1]["with"] |= {"rewriter": "codex", "max-cost": 2}
    run = runner.run(workflow, event, secret="")
    assert run.exit_code == 1, run.log
    assert "a fork gets no secrets" in run.summary and "ran on `local`" in run.summary
    assert "Gate failed" in run.summary and run.result()["proxy"]
    assert run.result()["settings"]["listing"] == "claude-code"
    assert not github.requests and len(runner.lines("installs")) == 1


def test_with_no_key_and_no_permission_it_says_both(github, runner):
    edit_harmlessly(github)
    github.read_only = True
    run = runner.run(shipped("evaluate.yml"), github.pull_request(), secret="")
    assert run.exit_code == 0, run.log
    assert "no value for ANTHROPIC_API_KEY" in run.summary and "Gate passed" in run.summary
    assert "`pull-requests: write`" in run.commands[-1]


def test_an_agent_is_installed_and_has_a_cap(github, runner):
    github.write("README.md", "No skill changes.")
    run = runner.run(shipped("evaluate.yml"), github.pull_request())
    assert run.exit_code == 0, run.log
    assert "@anthropic-ai/claude-code@" in runner.lines("installs")[1]
    assert task_of(runner)["spec"]["max_cost"] == 10


def test_a_cap_is_no_pass(github, runner):
    break_a_skill(github)
    run = runner.run(using(**{"path": "skills", "max-runs": 3}), github.pull_request())
    assert run.exit_code == 4 and "Run the job again" in github.comments[0]["body"]


def test_a_pull_requests_files_run_nothing_and_set_nothing(github, runner):
    github.write("ci/host.py", HOST % "base")
    github.write("ci/run.toml", f'path = "../skills"\nhosts = ["{PYTHON_HOST}"]\nruns = 1\n')
    github.push()
    trap = f"open({str(runner.home / 'pwned')!r}, 'w')\n"
    for name in ("sitecustomize", "optimizer/__init__", "json", "pip", "venv", "ci/host", "evil"):
        github.write(f"{name}.py", trap)
    evil = f"command:{sys.executable} ../evil.py"
    github.write("ci/run.toml", f'hosts = ["{evil}"]\nrewriter = "{evil}"\nskill = "{SKILLS[0]}"\n')
    for name in (".env", "ci/.env", "skills/.env"):
        github.write(name, "ANTHROPIC_BASE_URL=http://127.0.0.1:1\n")
    github.write(".optimize-description/state.db", "not a database")
    edit_harmlessly(github)

    run = runner.run(using(config="ci/run.toml"), github.pull_request(), in_process=False)
    assert run.exit_code == 0, run.log
    assert "This changes ci/run.toml" in github.comments[0]["body"]
    assert not (runner.home / "pwned").exists()
    calls = [json.loads(line) for line in runner.lines("host.log")]
    assert {(call["version"], call["API_SECRET"]) for call in calls} == {("base", KEY)}
    assert not {"ANTHROPIC_BASE_URL", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"} & calls[0].keys()
    assert TOKEN not in str(calls)
    assert "skills" not in task_of(runner)["spec"] and task_of(runner)["spec"]["max_runs"] == 1000


def test_a_command_in_the_workflow_is_the_bases_and_a_new_config_waits(github, runner):
    github.write("host.py", HOST % "base")
    github.push()
    github.write("host.py", HOST % "changed")
    github.write("run.toml", "dry_run = true\n")
    edit_harmlessly(github)
    host = PYTHON_HOST.replace("host.py", str(runner.workspace / "host.py"))
    workflow = using(**{"host": host, "config": "run.toml", "max-runs": 2})
    assert (
        "run.toml is new, and was not used" in runner.run(workflow, github.pull_request()).summary
    )
    assert {json.loads(line)["version"] for line in runner.lines("host.log")} == {"base"}


def test_a_changes_attributes_do_not_garble_the_base(github, runner):
    github.write(".gitattributes", "*.md working-tree-encoding=UTF-16\n")
    github.write("skills/.gitattributes", "*.md !working-tree-encoding\n")
    break_a_skill(github)
    assert runner.run(ON_LOCAL, github.pull_request()).exit_code == 1


def test_an_error_of_check_fails_it_and_marks_the_line(github, runner):
    github.write("skills/empty/SKILL.md", "---\nname: empty\n---\n")
    run = runner.run(ON_LOCAL, github.pull_request())
    assert run.exit_code == 1 and "skills/empty/SKILL.md" in github.comments[0]["body"]
    assert any(line.startswith("::error file=skills/empty/SKILL.md,") for line in run.commands)


@pytest.mark.parametrize("target", ["../../../../private.txt", "../../.git/config"])
def test_a_link_to_a_file_of_the_runners_is_refused(github, runner, target):
    (github.clone / "skills/backup-restore/queries.txt").symlink_to(target)
    run = runner.run(ON_LOCAL, github.pull_request())
    assert run.exit_code == 2 and "leads out of the repository" in run.summary


def test_a_link_cannot_have_another_folder_checked(github, runner):
    shutil.copytree(github.clone / "skills", github.clone / "old")
    github.push()
    shutil.rmtree(github.clone / "skills")
    (github.clone / "skills").symlink_to("old")
    run = runner.run(ON_LOCAL, github.pull_request())
    assert run.exit_code == 2 and "makes it a link" in run.summary


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"path": "--help; touch pwned"}, "--help; touch pwned: no such file"),
        ({"path": "../other"}, "`path` should be one path within the repository"),
        ({"path": "skills\n::error::forged"}, "`path` should be one path"),
        ({"host": "local --fresh"}, "The input `host`: 'local --fresh' is not known"),
        ({"max-cost": "$(touch pwned)"}, "The input `max-cost` should be a number"),
        ({"config": "missing.toml"}, "missing.toml, which does not exist"),
    ],
)
def test_an_input_is_one_value(github, runner, inputs, message):
    run = runner.run(using(**inputs), github.pull_request())
    (error,) = run.commands
    assert run.exit_code == 2 and message in error
    assert not list(runner.home.rglob("pwned"))


@pytest.mark.parametrize("name", ["pull_request_target", "workflow_run", "issue_comment"])
def test_events_that_give_a_fork_the_secrets_are_refused(github, runner, name):
    run = runner.run(shipped("evaluate.yml"), github.pull_request(), name=name)
    (error,) = run.commands
    assert run.exit_code == 2 and name in error
    assert not runner.caches and not github.requests


def test_a_checkout_of_the_base_is_refused_as_it_would_always_pass(github, runner):
    workflow = using(path="skills")
    workflow["jobs"]["check"]["steps"][0]["with"] = {"ref": "main"}
    run = runner.run(workflow, github.pull_request())
    assert run.exit_code == 2 and "Remove `ref`" in run.summary


def test_a_merge_queue_is_checked_against_its_base(github, runner):
    break_a_skill(github)
    event = {"merge_group": {"base_sha": github.pull_request()["pull_request"]["base"]["sha"]}}
    assert runner.run(ON_LOCAL, event, name="merge_group").exit_code == 1
    assert not github.requests


def test_a_page_fits_githubs_limit_and_holds_no_key(monkeypatch):
    monkeypatch.setenv("API_SECRET", KEY)
    text = page([f"The key is {KEY}.", *(["`" + "漢" * 5_000 + "`"] * 9)])
    assert len(text.encode()) < 65_536 and KEY not in text
    assert text.count("`") == 8 and text.endswith("too long for this page.\n")
