import pytest

from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_FILE_BYTES
from optimizer.hosts.listing import is_offered
from optimizer.skills.definition import read_definition
from tests.support.skill_files import write, write_skill

PLAIN = "---\nname: ledger\ndescription: Books entries.\n---\nBody\n"


def read(tmp_path, text, name="SKILL.md"):
    return read_definition(write(tmp_path / "ledger" / name, text))


def skipped_by(skill):
    return {a for a in ("claude-code", "codex", "gemini", "opencode") if not is_offered(skill, a)}


def with_fields(fields):
    return f"---\nname: ledger\n{fields}\n---\nBody\n"


@pytest.mark.parametrize(
    ("text", "description", "rules", "hidden_on"),
    [
        (PLAIN.replace("\n", "\r\n"), "Books entries.", [], ""),
        (PLAIN.replace("---\n", "--- \t\n"), "Books entries.", [], ""),
        (PLAIN.removesuffix("\nBody\n"), "Books entries.", [], ""),
        ("---\n{name: ledger, description: Books}\n---\n", "Books", [], ""),
        ("\ufeff" + PLAIN, "Books entries.", ["bom"], "codex"),
        ("\n" + PLAIN, "Books entries.", ["late-frontmatter"], "codex gemini opencode"),
        (PLAIN.replace("\n", "\r"), "Books entries.", ["line-ends"], "codex gemini opencode"),
        (PLAIN.replace("name: ledger\n", ""), "Books entries.", ["no-name"], "gemini opencode"),
        (with_fields("description: |\n  One\n  two\n"), "One\ntwo", [], ""),
        (with_fields("description: Use when: asked"), "Use when: asked", ["unquoted-colon"], ""),
        (with_fields("description: Fix bug #1 now"), "Fix bug", ["cut-at-hash"], ""),
        (with_fields("description: For: a #1"), "For: a #1", ["unquoted-colon", "cut-at-hash"], ""),
        (with_fields('description: "a --- b"'), "a --- b", ["triple-dash"], ""),
        (with_fields("description: a\n  b: c"), "a b: c", ["invalid-yaml"], "codex opencode"),
        (with_fields("description: a\nb c"), "a b c", ["invalid-yaml"], "codex opencode"),
        (with_fields("description: For: a\n  b"), "For: a b", ["invalid-yaml"], "codex"),
        (with_fields('description: "A" b'), '"A" b', ["invalid-yaml"], "codex opencode"),
        (with_fields("description: >\n\ta\n\tb"), "a b", ["invalid-yaml"], "codex opencode"),
        (with_fields("description: `a` b"), "`a` b", ["invalid-yaml"], "opencode"),
        (with_fields("description: **A** b"), "**A** b", ["invalid-yaml"], "codex opencode"),
        (with_fields("description: a\nhint: [x] [y]"), "a", ["invalid-yaml"], "opencode"),
        (with_fields("description: a\nmeta:\n  k: [@b]"), "a", ["invalid-yaml"], ""),
        (with_fields("description: >\n  a\nk: b: c"), "a", ["unquoted-colon", "invalid-yaml"], ""),
        (with_fields("description: a\nmeta: {a: &x 1, b: *x, day: 2026-13-45}"), "a", [], ""),
        (with_fields("meta:\n  description: inner\ndescription: outer"), "outer", [], ""),
        (with_fields("description: a\npaths: ['*.py']"), "a", [], "claude-code"),
        (with_fields("description: a\npaths: []"), "a", [], ""),
    ],
)
def test_reads_what_agents_read_and_says_who_does_not(
    tmp_path, text, description, rules, hidden_on
):
    definition = read(tmp_path, text)
    assert (definition.skill.name, definition.skill.description) == ("ledger", description)
    assert [finding.rule for finding in definition.findings] == rules
    assert skipped_by(definition.skill) == set(hidden_on.split())


def test_a_fault_is_reported_on_its_own_line(tmp_path):
    [finding] = read(tmp_path, with_fields("description: a\nmeta:\n  x: 1\n  y: [@b]")).findings
    assert finding.line == 6


def _alias_bomb():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 10)]
    return with_fields("\n".join(["description: a", "a0: &a0 x", *levels]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", ":1: The file has no frontmatter"),
        ("name: ledger\ndescription: a\n", "no frontmatter"),
        ("---\nname: ledger\n", "never closed"),
        ("---\n---\n", "no description"),
        ("---\n- a\n---\n", "no `key: value`"),
        (with_fields("description:"), ":3: The description is empty"),
        (with_fields("Description: a"), "do not read the key `Description`"),
        (with_fields("description: [to do]"), "as a list"),
        (with_fields("description: a\ndescription: b"), ":4: `description` is given twice"),
        (with_fields("description: a: b\ndescription: c"), "given twice"),
        (with_fields("summary: &s a\ndescription: *s"), "alias"),
        (with_fields("description: &s a\nsummary: *s"), "alias"),
        (with_fields("description: a\nk: " + "[" * 100_000 + "]" * 100_000), "limit of 50"),
        (_alias_bomb(), "aliases expanded"),
        (PLAIN.encode("utf-16"), "Save it as UTF-8"),
        (PLAIN.replace("Books", "Café").encode("cp1252"), ":3: .*UTF-8"),
        (PLAIN + "x" * MAX_FILE_BYTES, "limit of 5 MB"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_refuses_with_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(tmp_path, text)
    assert "SKILL.md" in str(refusal.value)


def test_fields_that_steer_the_listing(tmp_path):
    extra = "when_to_use: At month end\ndisable-model-invocation: True\n"
    skill = read_definition(write_skill(tmp_path, "ledger", extra=extra)).skill
    assert (skill.when_to_use, skill.manual_only) == ("At month end", True)
    assert skipped_by(skill) == {"claude-code"}

    write(tmp_path / "tax/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n")
    assert skipped_by(read_definition(write_skill(tmp_path, "tax")).skill) == {"codex"}


def test_a_name_unlike_the_folder_is_kept_unless_it_is_a_path(tmp_path):
    renamed = read(tmp_path, PLAIN.replace("ledger", "books")).skill
    assert (renamed.name, renamed.folder) == ("books", "ledger")
    assert read(tmp_path, PLAIN.replace("ledger", "../up")).skill.name == "ledger"


def test_a_lower_case_file_name_is_read_with_a_finding(tmp_path):
    assert [finding.rule for finding in read(tmp_path, PLAIN, "skill.md").findings] == ["file-name"]
