"""A trigger run, and the rules of `check`, against the plain agent in the author's repository."""

import shutil

import pytest

from experiments.rig import plain
from optimizer.hosts.agents.layout import layout_of
from optimizer.hosts.agents.staging import stage
from optimizer.skills.discover import read_collection
from optimizer.skills.edit import with_candidate
from tests.support.layouts import write_marketplace, write_plugin, write_project
from tests.support.skill_files import write, write_skill

# Those that each agent can install. Only Claude Code takes one without a manifest of its own.
PLUGINS = {
    "claude-code": ("bare", "garden", "shared", "single"),
    "codex": ("garden",),
    "copilot": ("garden", "single"),
}


def run_and_predict(rig, kind, collection):
    """What a trigger run lists, after checking that the rules foresee it for every skill."""

    async def observe(host):
        assert (await host.observe(collection, "Hello")).error is None
        return host.listing(collection)

    predicted = {entry.name: " ".join(entry.shown.split()) for entry in rig.run(observe)}
    sent = plain.last_listing(rig.agent, rig.server)
    ours = stage(kind, collection, real_bodies=False, workspace={}).names
    listed = [name for name in collection.by_name if ours.get(name) in dict(sent)]
    assert {name: dict(sent)[ours[name]] for name in listed} == predicted
    return sent


@pytest.mark.parametrize(
    ("kind", "model"),
    [*((kind, "") for kind in plain.COMMANDS), ("claude-code", "claude-sonnet-4-6")],
)
def test_a_run_lists_what_the_plain_agent_lists(rig, kind, model, tmp_path):
    folder = next(iter(layout_of(kind).folders))
    root = write_project(tmp_path / "repository", folder)
    bare = write_skill(root / "library", "not-installed").parent
    offered = write_marketplace(root) if kind in PLUGINS else []
    for name in set(offered) - set(PLUGINS.get(kind, ())):
        shutil.rmtree(root / ("skills" if name == "shared" else f"plugins/{name}"))
    if model:
        rig.spec_text = f"{kind}:{model}"

    in_a_run = run_and_predict(rig, kind, read_collection(root))
    request = rig.requests[-1].text
    assert "?? ." not in request and "───SKILL.md" not in request

    shutil.move(bare, root / folder)
    options = ["--model", model] if model else []
    if kind == "copilot":  # it would put `pluginRoot` before every source
        options += [f"--plugin-dir={root}/plugins/{name}" for name in PLUGINS[kind]]
    elif offered:
        plain.install_plugins(rig.agent, root, [f"{name}@shop" for name in PLUGINS[kind]])
    assert in_a_run == plain.plain_listing(rig.agent, rig.server, root, *options)
    assert len(in_a_run) > 20


@pytest.mark.parametrize("kind", ["claude-code"])
def test_a_refused_plugin_stays_refused_and_an_edit_mends_only_its_slot(rig, kind, tmp_path):
    root = tmp_path / "repository"
    write_skill(write_plugin(root / "a", "pathless", skills=["skills"]) / "skills", "lost")
    write(write_plugin(root / "b", "torn") / ".claude-plugin/plugin.json", '{"name": "torn",}')
    write_skill(root / "b/skills", "also-lost")
    write_skill(root / ".claude/skills", "mended", '"Old\ntext."', extra="when_to_use: Often.\n")
    edited = with_candidate(read_collection(root), {"mended:description": "New: text."})
    sent = dict(run_and_predict(rig, kind, edited))
    assert sent["mended"] == "New: text. - Often."
    assert not any("lost" in name for name in sent)
