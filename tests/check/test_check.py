import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from optimizer.check.waivers import RULES
from optimizer.cli.main import build_app
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.search.char_budget import is_over_budget, total_budget
from optimizer.skills.discover import read_collection
from tests.support.skill_files import write, write_skill

HOOKS = Path(__file__).parents[2] / ".pre-commit-hooks.yaml"
SKILLS = Path("skills")


def check(*arguments):
    done = CliRunner().invoke(
        build_app(["check"]), ["check", *map(str, arguments), "--json"], catch_exceptions=False
    )
    report = json.loads(done.stdout)
    assert done.exit_code == bool(report["errors"])
    assert all(finding["message"] and finding["remedy"] for finding in report["findings"])
    return report


def found(report):
    return [(each["rule"], each["line"], each["severity"]) for each in report["findings"]]


def run_program(*arguments, flags=(), **variables):
    script = "from optimizer.cli.main import main; main()"
    return subprocess.run(
        [sys.executable, *flags, "-c", script, "check", *arguments],
        env={**os.environ, **variables},
        capture_output=True,
        encoding="utf-8",
    )


def write_queries(labels, extra=()):
    rows = [{"query": f"request {n}", "should_trigger": label} for n, label in enumerate(labels)]
    rows += [{"query": query, "should_trigger": label} for query, label in extra]
    write_skill(SKILLS, "ledger")
    return write(SKILLS / "ledger/queries.jsonl", "\n".join(map(json.dumps, rows)))


def test_a_sound_skill_with_keys_of_its_own_passes():
    write_queries([True, False] * 5)
    write_skill(SKILLS, "ledger", extra="version: 2\nargument-hint: '[file]'\nmodel: haiku\n")
    report = check("skills")
    assert report["findings"] == []
    assert [(file["positive"], file["negative"]) for file in report["query_files"]] == [(5, 5)]


@pytest.mark.parametrize(
    ("folder", "fields", "expected"),
    [
        ("Tax_Forms", "name: Tax_Forms\ndescription: a", ("name-format", 2, "error")),
        ("a--b", "name: a--b\ndescription: a", ("name-format", 2, "error")),
        ("a" * 65, f"name: {'a' * 65}\ndescription: a", ("name-length", 2, "error")),
        ("a", "name: b\ndescription: a", ("name-folder", 2, "error")),
        ("a", f"name: a\ndescription: {'x' * 1025}", ("description-length", 3, "error")),
        (
            "a",
            f"name: a\ndescription: a\ncompatibility: {'x' * 501}",
            ("compatibility-length", 4, "error"),
        ),
        ("a", "name: a\ndescription: a\nmetadata: [b]", ("metadata", 4, "warning")),
        ("a", "name: a\ndescription: Edits <b> tags", ("angle-brackets", 3, "warning")),
        ("a", "name: a\ndescription: Use when: asked", ("unquoted-colon", 3, "warning")),
        ("a", "name: a\ndescription: Fix bug #1", ("cut-at-hash", 3, "error")),
        ("a", "name: a\ndescription: Fix bugs # a note", ("cut-at-hash", 3, "warning")),
        ("a", "name: a", ("no-description", 1, "error")),
        ("a", f"name: a\ndescription: a\nwhen_to_use: {'x' * 1540}", ("entry-cut", 3, "warning")),
        (
            "a",
            "name: a\ndescription: Use this skill when the user wants to pay",
            ("empty-opening", 3, "warning"),
        ),
        (".claude/skills/group/a", "name: a\ndescription: a", ("too-deep", 1, "warning")),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_each_rule_names_its_line(folder, fields, expected):
    file = write(SKILLS / folder / "SKILL.md", f"---\n{fields}\n---\n")
    report = check(file)
    assert found(report) == [expected]
    assert report["findings"][0]["file"] == file.as_posix()


def test_forty_descriptions_of_400_characters_overflow_a_shared_budget():
    for number in range(40):
        write_skill(SKILLS, f"s{number:02}", f"Task {number:02} " + "x" * 392)
    report = check("skills")
    overflow, on_copilot = report["findings"]
    assert re.search("15,000 characters.* only the name for 10 of 40", on_copilot["message"])
    assert overflow["rule"] == "listing-overflow"
    assert re.search("8,000 characters.* only the name for 37 of 40", overflow["message"])
    assert overflow["remedy"].startswith("Shortening cannot mend this")

    report = check("skills", "--listing", "codex", "--listing-budget", 2000)
    kept = [skill["listings"]["codex"] for skill in report["skills"]]
    assert all(each["state"] == "cut" and 100 < each["chars"] < 200 for each in kept)


@pytest.mark.parametrize("words", ["Counts the stripes of one zebra. ", "数斑马的条纹。" * 2])
@pytest.mark.parametrize("flags", [(), ("--listing", "codex", "--listing-budget", 500)])
def test_the_advice_for_an_overflow_is_a_command_whose_budget_ends_it(words, flags):
    for number in range(6):
        write_skill(Path("my skills"), f"s{number}", f"Herd {number}. " + words * 15)
    [overflow] = check("my skills", *flags)["findings"]
    _, path, *advised = shlex.split(overflow["remedy"].partition(": ")[2])
    options = {k[2:].replace("-", "_"): v for k, v in zip(advised[::2], advised[1::2], strict=True)}
    spec, collection = RunSpec(path=path, **options), read_collection(Path(path))
    assert is_over_budget(collection, spec)
    for skill in collection.skills:
        cut = skill.description[: total_budget(collection, spec) // 6 - 5]
        write_skill(Path(path), skill.name, cut)
    assert check(path, *flags)["findings"] == []


@pytest.mark.parametrize(
    ("waivers", "left"),
    [
        (["cut-at-hash"], []),
        (["cut-at-hash:skills/vendor/*"], ["a"]),
        (["cut-at-hash:vendor"], ["a"]),
        (["cut-at-hash:**/skills/a/SKILL.md"], ["b"]),
        (["cut-at-hash:./skills/a/", "cut-at-hash:b"], []),
        (["cut-at-hash:vend", "bom"], ["a", "b"]),
    ],
)
def test_a_waived_rule_is_no_finding(waivers, left):
    write_skill(SKILLS, "a", "Fix bug #1")
    write_skill(SKILLS / "vendor", "b", "Mend leak #2")
    config = write(Path("check.toml"), f"ignore = {json.dumps(waivers)}")
    for flags in ([f"--ignore={each}" for each in waivers], ["--config", config]):
        report = check("skills", *flags)
        assert [Path(each["file"]).parent.name for each in report["findings"]] == left
        assert report["waived"] == 2 - len(left)


def test_every_rule_in_the_manual_can_be_waived_and_a_misspelt_one_is_refused():
    manual = (HOOKS.parent / "docs/skills.md").read_text("utf-8")
    cells = re.findall(r"^\| (`.*`) \| (?:error|warning) \|", manual, re.MULTILINE)
    assert set(re.findall(r"`(.+?)`", " ".join(cells))) == RULES
    write_skill(SKILLS, "a")
    with pytest.raises(InputError, match="Did you mean name-folder"):
        check("skills", "--ignore", "name-foldr")


def test_the_descriptions_that_overlap_most_are_named():
    write_skill(SKILLS, "billing", "Use when the user wants to send invoices and chase payments.")
    write_skill(SKILLS, "dunning", "Chasing a late payment of an invoice.")
    write_skill(SKILLS, "pruning", "Use when the user wants to prune fruit trees.")
    write_skill(SKILLS, "tax-a", "填写企业所得税申报表")
    write_skill(SKILLS, "tax-b", "检查个人所得税申报")
    pairs = {tuple(pair["skills"]): pair["words"] for pair in check("skills")["overlaps"]}
    assert pairs.keys() == {("billing", "dunning"), ("tax-a", "tax-b")}
    assert pairs["billing", "dunning"] == ["invoices", "chase", "payments"]
    assert check("skills/pruning")["overlaps"] == []


def test_on_github_findings_mark_their_lines_and_text_stays_text(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    Path(".git").mkdir()
    write(
        SKILLS / "a,b/SKILL.md", '---\nname: "x\\n::error::100% ##[error]"\ndescription: a\n---\n'
    )
    monkeypatch.chdir(SKILLS)
    app = build_app(["check"])
    stop, *lines = CliRunner().invoke(app, ["check", "."]).stdout.splitlines()
    resume = lines.index(f"::{stop.removeprefix('::stop-commands::')}::")
    text, marks = "\n".join(lines[:resume]), lines[resume + 1 :]
    assert text.index("[name-format]") < text.index("What each listing keeps")
    assert len(marks) == 2
    for mark in marks:
        assert mark.startswith("::error file=skills/a%2Cb/SKILL.md,line=2,title=name-")
        assert "x%0A::error::100%25" in mark
    done = CliRunner().invoke(app, ["check", ".", "--json"])
    assert "##[" not in done.stdout and json.loads(done.stdout)["errors"] == 2
    assert done.stderr.splitlines() == marks


def test_a_catalog_crowds_the_listing_but_is_not_linted():
    write_skill(SKILLS, "zebra")
    for number in range(100):
        write_skill(Path("others"), f"S{number}", "x" * (300 if number < 80 else 1))
    write(Path("others/broken/SKILL.md"), "")
    assert check("skills")["findings"] == []
    write_skill(SKILLS, "zebra", "Counts stripes. " * 25)
    report = check("skills", "--catalog", "others")
    states = {host: kept["state"] for host, kept in report["skills"][0]["listings"].items()}
    assert (states["claude-code"], states["codex"], states["gemini"]) == ("hidden", "cut", "whole")
    assert {finding["rule"] for finding in report["findings"]} == {"listing-overflow"}
    assert [skipped["name"] for skipped in report["skipped"]] == ["broken"]


def test_a_thousand_cjk_characters_pass_and_their_cost_is_shown_apart():
    write_skill(SKILLS, "ledger", "帳" * 1000)
    report = check("skills")
    [skill] = report["skills"]
    assert (report["errors"], skill["chars"], skill["opening"]) == (0, 1000, "帳" * 60)
    assert skill["listings"]["claude-code"] == {"state": "whole", "chars": 1000, "cost": 2011}
    assert 750 < skill["listings"]["codex"]["cost"] < 770


def test_two_skills_that_open_alike():
    for name in ("a", "b"):
        write_skill(SKILLS, name, "Guidelines for every engineer who works on the ledger app, " * 2)
    assert found(check("skills/b")) == [("same-opening", 3, "warning")]


def test_router_lines_that_point_nowhere_and_skills_left_off():
    for name in ("ledger", "tax", "payroll"):
        write_skill(SKILLS, name)
    write_skill(SKILLS, "books", body="- `ledger`: Book\n- `tax`: File\n- `pay-roll`: Pay\n")
    report = check("skills")
    assert found(report) == [("left-off-map", 5, "warning"), ("dangling-route", 7, "error")]
    assert "Did you mean `payroll`?" in report["findings"][1]["remedy"]
    assert found(check("skills/payroll")) == [("left-off-map", 5, "warning")]
    assert found(check("skills/tax")) == []


@pytest.mark.parametrize(
    ("labels", "extra", "expected"),
    [
        ([True, False], [], ("few-queries", 1, "warning")),
        ([True] * 10, [], ("one-sided-queries", 1, "warning")),
        ([False] * 10, [], ("one-sided-queries", 1, "warning")),
        ([True, False] * 5, [("Request  0", True)], ("duplicate-query", 11, "warning")),
        ([True, False] * 5, [("request 0", False)], ("unreadable-queries", 11, "error")),
        ([True, False] * 5, [("another", "perhaps")], ("unreadable-queries", 11, "error")),
        ([True, False] * 5, [("use the ledger skill", True)], ("query-names-skill", 11, "warning")),
        ([True, False] * 5, [("/ledger March", True)], ("query-names-skill", 11, "warning")),
        ([True, False] * 5, [("fix my ledger in /ledger/a.csv", True)], None),
    ],
)
def test_weak_query_sets_are_findings(labels, extra, expected):
    file = write_queries(labels, extra)
    for arguments in (["skills"], ["skills/ledger", "--queries", file]):
        report = check(*arguments)
        assert found(report) == [expected] * bool(expected)
        assert all(finding["file"] == file.as_posix() for finding in report["findings"])


def test_the_files_that_pre_commit_passes_are_checked_and_no_others():
    for name in ("a", "b", "untouched"):
        write_skill(SKILLS, name, f"Fixes {name} #1")
    write(Path(".claude/agents/auditor.md"), "No frontmatter")
    write(Path("AGENTS.md"), "- `a`: One\n- `b`: Two\n- `untouched`: Three\n- `gone`: Four\n")
    write(Path("docs/CLAUDE.md"), "Be brief.")
    write(Path("README.md"), "Hello")
    [hook] = yaml.safe_load(HOOKS.read_text("utf-8"))
    changed = [file.as_posix() for file in Path().rglob("*.md") if "untouched" not in file.parts]
    report = check(*(file for file in changed if re.search(hook["files"], file)))
    assert [finding["file"] for finding in report["findings"]] == [
        ".claude/agents/auditor.md",
        "AGENTS.md",
        "skills/a/SKILL.md",
        "skills/b/SKILL.md",
    ]


def test_the_program_prints_text_safely_in_any_locale_and_imports_nothing_heavy():
    write_queries([True, False] * 5)
    write_skill(SKILLS, "other", '"帳 [red]x[/red] \\e[2J --- y"')
    done = run_program(
        "skills", flags=["-X", "importtime"], LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0"
    )
    assert done.returncode == 1
    assert "skills/other/SKILL.md:3: error:" in done.stdout.replace(os.sep, "/")
    assert "[red]x[/red]" in done.stdout and "\x1b[2J" not in done.stdout
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    heavy = {"dspy", "anthropic", "openai", "optuna", "sklearn", "onnxruntime", "numpy"}
    assert "yaml" in imported and imported.isdisjoint({*heavy, "sqlalchemy", "dbos"})


def test_a_missing_path_is_bad_usage_not_a_finding():
    done = run_program("nowhere")
    assert (done.returncode, done.stdout) == (2, "")
    assert "nowhere: no such file" in done.stderr


@pytest.mark.parametrize(
    ("folder", "name", "errors"),
    [("template", "my-skill", 0), ("starter", '"{name}"', 0), ("mail-templates", "mail", 1)],
)
def test_a_template_for_new_skills_is_no_error(folder, name, errors):
    write(Path(folder, "SKILL.md"), f"---\nname: {name}\ndescription: Say what it does.\n---\n")
    assert check(".")["errors"] == errors


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<!-- Credit -->\n\n---\nname: a\ndescription: Helps.\n---\n", ("late-frontmatter", 1)),
        (
            "---\nname: a\ndescription: Helps. Examples:\n"
            + "\n<example>\nContext: A call\n</example>\n" * 2
            + "---\n",
            ("invalid-yaml", 3),
        ),
    ],
)
def test_the_cause_is_named_and_not_its_effect(text, expected):
    write(SKILLS / "a/SKILL.md", text)
    assert found(check(SKILLS)) == [(*expected, "error")]


def test_a_map_of_one_family_need_not_lead_to_a_whole_catalog():
    for number in range(40):
        write_skill(SKILLS, f"job-{number}", f"Does job {number}.")
    write_skill(SKILLS, "guide", body="- `job-1`: Start\n- `job-2`: Finish\n")
    report = check(SKILLS)
    assert (len(report["maps"][0]["left_out"]), report["findings"]) == (38, [])


def test_a_warning_about_one_case_of_a_folder_names_its_file():
    write_skill(SKILLS, "ledger")
    case = {"execution": {"prompt": "Go on"}, "graders": [{"type": "tool_used", "tool": "Skill"}]}
    write(Path("evals/first/case.yaml"), yaml.safe_dump(case))
    write(Path("evals/later/case.yaml"), yaml.safe_dump(case | {"history": "turns.jsonl"}))
    [finding] = [each for each in check(".")["findings"] if each["rule"] == "query-file"]
    assert finding["file"] == "evals/later/case.yaml"


def test_each_file_of_a_set_is_counted_under_its_own_name():
    write_skill(SKILLS, "ledger")
    for split, label in (("train", True), ("validation", False)):
        row = {"query": f"a {split} request", "should_trigger": label}
        write(SKILLS / f"ledger/{split}_queries.json", json.dumps([row]))
    read = [(Path(each["file"]).name, each["positive"]) for each in check(SKILLS)["query_files"]]
    assert read == [("train_queries.json", 1), ("validation_queries.json", 0)]


@pytest.mark.parametrize(("folder", "severity"), [("i18n/es", "warning"), ("skills/z", "error")])
def test_a_translation_need_not_lie_in_a_folder_of_its_name(folder, severity):
    for place in ("skills/ledger", folder):
        write(Path(place, "SKILL.md"), "---\nname: ledger\ndescription: Keeps books.\n---\n")
    assert ("name-folder", 2, severity) in found(check("."))
