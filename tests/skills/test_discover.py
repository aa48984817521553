import json
from pathlib import Path

import pytest

from optimizer.core.errors import InputError
from optimizer.skills.discover import read_collection
from tests.support.skill_files import git, write, write_skill

AGENT = "---\nname: auditor\ndescription: Audits the books.\n---\nYou audit.\n"


def names(skills):
    return [skill.name for skill in skills]


def write_plugin(folder, name):
    write(folder / ".claude-plugin/plugin.json", json.dumps({"name": name}))


@pytest.mark.parametrize("path", ["skills/tax", "skills/tax/SKILL.md", "skills/ledger/../tax"])
def test_one_skill_is_the_focus_among_its_siblings(tmp_path, path):
    for name in ("tax", "ledger"):
        write_skill(tmp_path / "skills", name)
    write_skill(tmp_path / "elsewhere", "stranger")
    collection = read_collection(Path(path))
    assert (collection.focus, names(collection.skills)) == ("tax", ["ledger", "tax"])


def test_a_skill_that_is_a_whole_repository_has_no_siblings(tmp_path):
    write_skill(tmp_path, "unrelated")
    write_skill(tmp_path, "ledger")
    (tmp_path / "ledger/.git").mkdir()
    assert names(read_collection(tmp_path / "ledger").skills) == ["ledger"]


def test_finds_the_usual_layouts_and_nothing_else(tmp_path):
    project = tmp_path / "project"
    places = ["skills", ".claude/skills", ".agents/skills", "skills/group", "skills/s0/more"]
    for number, place in enumerate(places):
        write_skill(project / place, f"s{number}")
    for place in ("node_modules/x", ".git", ".optimize-description", "env/lib", "skills/s0/evals"):
        write_skill(project / place, "stray")
    write(project / "env/pyvenv.cfg", "")
    write(project / ".claude/agents/auditor.md", AGENT)
    write(project / ".claude/agents/README.md", "Our agents")
    write(project / "docs/agents/notes.md", AGENT.replace("auditor", "notes"))
    (project / "skills/linked").symlink_to(write_skill(tmp_path / "outside", "linked").parent)
    (project / ".claude/skills/s0").symlink_to(project / "skills/s0")
    (project / "skills/loop").symlink_to(project)
    (project / "skills/up").symlink_to(tmp_path)
    (project / "skills/self").symlink_to("self")
    write_skill(tmp_path / "outside", "unlinked")

    collection = read_collection(project)
    assert names(collection.skills) == ["auditor", "linked", "s0", "s1", "s2", "s3", "s4"]
    assert collection.by_name["s0"].path == project / "skills/s0/SKILL.md"
    assert collection.slot_by_id["auditor:description"].kind == "agent"
    assert (collection.focus, collection.skipped) == (None, ())


def test_a_plugins_skills_and_subagents_are_siblings(tmp_path):
    write_plugin(tmp_path / "kit", "books")
    write_skill(tmp_path / "kit/skills", "ledger")
    write_skill(tmp_path / "kit/skills/yearly", "tax")
    write_skill(tmp_path / "kit/.claude/skills", "release")
    write(tmp_path / "kit/agents/auditor.md", AGENT)
    for path, focus in (("skills/ledger", "ledger"), ("agents/auditor.md", "auditor")):
        collection = read_collection(tmp_path / "kit" / path)
        assert (collection.focus, names(collection.skills)) == (focus, ["auditor", "ledger", "tax"])
        assert {skill.plugin for skill in collection.skills} == {"books"}
    assert read_collection(tmp_path / "kit").by_name["release"].plugin is None


def test_a_marketplaces_plugins_may_share_a_skills_name(tmp_path):
    entries = [{"name": "loose", "source": "./", "skills": ["./extra/tax"]}, "junk"]
    write(tmp_path / ".claude-plugin/marketplace.json", json.dumps({"plugins": entries}))
    write_skill(tmp_path / "extra", "tax")
    for plugin in ("a", "b"):
        write_plugin(tmp_path / "plugins" / plugin, plugin)
        write_skill(tmp_path / "plugins" / plugin / "skills", "setup", f"Sets up {plugin}.")
    plugins = {skill.name: skill.plugin for skill in read_collection(tmp_path).skills}
    assert plugins == {"setup": "a", "b:setup": "b", "tax": "loose"}


def test_an_installed_copy_gives_way_to_its_source(tmp_path):
    write_skill(tmp_path / ".claude/skills", "ledger", "The old copy.")
    write_skill(tmp_path / "src/skills", "ledger", "The source.")
    collection = read_collection(tmp_path)
    assert [skill.description for skill in collection.skills] == ["The source."]
    assert ".claude" in collection.skipped[0].reason


def test_a_skill_at_the_top_hides_none_below_it(tmp_path):
    suite = write_skill(tmp_path, "suite").parent
    write_skill(suite / "i18n/de", "suite")
    write_skill(suite / "examples", "sample")
    assert read_collection(suite).focus == "suite"

    write_skill(suite, "ship")
    write_skill(suite / "skills", "tests")
    write(suite / "debug/SKILL.md", "---\nname: debug\n---\n")
    collection = read_collection(suite)
    assert (collection.focus, names(collection.skills)) == (None, ["ship", "suite", "tests"])
    assert [each.name for each in collection.skipped if each.unreadable] == ["debug"]
    assert read_collection(suite / "SKILL.md").focus == "suite"


def test_a_skill_below_the_top_one_may_be_named_like_a_folder_of_resources(tmp_path):
    top = write_skill(tmp_path, "suite").parent
    write_skill(top, "tests")
    write(top / "templates/SKILL.md", "---\nname: my-skill\ndescription: Say what it does.\n---\n")
    assert [skill.name for skill in read_collection(top).skills] == ["suite", "tests"]


def test_a_skill_in_a_skills_folder_stays_the_focus_among_those_nested_in_it(tmp_path):
    write_skill(write_skill(tmp_path / "skills", "books").parent, "ledger")
    collection = read_collection(tmp_path / "skills/books")
    assert (collection.focus, names(collection.skills)) == ("books", ["books", "ledger"])


@pytest.mark.parametrize(
    ("copy", "source", "body"),
    [
        (".agents/skills", ".claude/skills", ""),
        ("dist", "src", ""),
        ("a", "b", "<!-- Generated from b/ledger. Do not edit. -->\n"),
    ],
)
def test_a_mirror_or_build_product_gives_way_in_silence(tmp_path, copy, source, body):
    git(tmp_path, "init", "-q")
    write(tmp_path / ".gitignore", ".agents/\n")
    write_skill(tmp_path / copy, "ledger", body=body)
    file = write_skill(tmp_path / source, "ledger")
    collection = read_collection(tmp_path)
    assert ([skill.path for skill in collection.skills], collection.skipped) == ([file], ())


@pytest.mark.parametrize(("other", "source"), [("preview", "skills"), ("skills", "src")])
def test_of_two_plain_files_the_one_where_skills_are_kept_is_read(tmp_path, other, source):
    write_skill(tmp_path / other, "ledger")
    file = write_skill(tmp_path / source, "ledger")
    assert [skill.path for skill in read_collection(tmp_path).skills] == [file]


@pytest.mark.parametrize(
    ("folder", "is_broken"),
    [("flavours/web/ledger", False), ("skills/ledger/close", False), ("skills/tax", True)],
)
def test_a_part_of_a_skill_is_not_a_broken_skill(tmp_path, folder, is_broken):
    write_skill(tmp_path / "skills", "ledger")
    write(tmp_path / folder / "SKILL.md", "One more step.")
    assert [each.unreadable for each in read_collection(tmp_path).skipped] == [is_broken]


def test_unreadable_company_is_listed_but_an_unreadable_focus_is_refused(tmp_path):
    write_skill(tmp_path / "skills", "ledger")
    write(tmp_path / "skills/broken/SKILL.md", "No frontmatter")
    (tmp_path / "skills/gone").mkdir()
    (tmp_path / "skills/gone/SKILL.md").symlink_to("nowhere")
    write(tmp_path / "catalog/binary/SKILL.md", b"\xff\xfe\x00")
    collection = read_collection(tmp_path / "skills/ledger", catalogs=[tmp_path / "catalog"])
    assert names(collection.skipped) == ["broken", "gone", "binary"]
    assert "is a link to nowhere" in collection.skipped[1].reason
    with pytest.raises(InputError, match=r"broken.SKILL.md:1: The file has no frontmatter"):
        read_collection(tmp_path / "skills/broken")
    with pytest.raises(InputError, match=r"none of its skills can be read.*UTF-8"):
        read_collection(tmp_path / "catalog")


def test_warnings_concern_the_focus_alone(tmp_path):
    write_skill(tmp_path, "ledger", "Use when: booking")
    write_skill(tmp_path, "tax")
    assert "unquoted colon" in read_collection(tmp_path / "ledger").warnings[0]
    assert read_collection(tmp_path / "tax").warnings == ()


def test_own_skills_shadow_the_catalog_and_earlier_catalogs_later_ones(tmp_path):
    write_skill(tmp_path / "own", "ledger", "Mine.")
    for catalog in ("one", "two"):
        write_skill(tmp_path / catalog, "ledger", "Old.")
        write_skill(tmp_path / catalog, "pdf", f"From {catalog}.")
    collection = read_collection(Path("own"), catalogs=[Path("one"), Path("two"), Path("own")])
    assert {name: skill.description for name, skill in collection.by_name.items()} == {
        "ledger": "Mine.",
        "pdf": "From one.",
    }
    assert names(collection.catalog) == ["pdf"]


def test_installed_means_the_users_folders_and_enabled_plugins(tmp_path, monkeypatch):
    home = tmp_path / "home"
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    for folder in (".claude", ".agents", ".codex", ".gemini", ".config/opencode"):
        write_skill(home / folder / "skills", Path(folder).name.lstrip("."))
    write_skill(home / ".codex/skills/.system", "built-in")
    cache = home / ".claude/plugins/cache"
    for plugin in ("on", "off", "stale"):
        write_plugin(cache / plugin, plugin)
        write_skill(cache / plugin / "skills", f"{plugin}-skill")
    records = {f"{name}@shop": [{"installPath": str(cache / name)}] for name in ("on", "off")}
    write(home / ".claude/plugins/installed_plugins.json", json.dumps({"plugins": records}))
    write(home / ".claude/settings.json", json.dumps({"enabledPlugins": {"off@shop": False}}))
    write_skill(tmp_path / "own", "ledger")

    catalog = read_collection(Path("own"), catalogs=[Path("installed")]).catalog
    assert names(catalog) == ["agents", "claude", "codex", "gemini", "on-skill", "opencode"]
    assert catalog[4].plugin == "on"


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        ("missing", {}, "no such file or folder"),
        ("empty", {}, "no SKILL.md"),
        ("notes.md", {}, "not a SKILL.md"),
        ("own", {"catalogs": [Path("missing")]}, "catalog is not a folder"),
        ("own", {"workspace": Path("missing")}, "workspace is not a folder"),
        ("own", {"routers": [Path("missing")]}, "no such file"),
        ("own", {"routers": [Path("notes.md")]}, "no line"),
    ],
)
def test_bad_paths_are_refused(tmp_path, path, options, cause):
    (tmp_path / "empty").mkdir()
    write(tmp_path / "notes.md", "Notes")
    write_skill(tmp_path / "own", "ledger")
    with pytest.raises(InputError, match=cause):
        read_collection(Path(path), **options)


def test_too_many_skills_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("optimizer.skills.layout.MAX_SKILLS", 2)
    for name in "abc":
        write_skill(tmp_path, name)
    for path in (tmp_path, tmp_path / "a"):
        with pytest.raises(InputError, match="limit of 2 skills"):
            read_collection(path)
