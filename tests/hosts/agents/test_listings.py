"""The listing functions against what the real programs send."""

import html
import random
import re

import pytest

from optimizer.core.collection import Collection, Skill
from optimizer.hosts.agents.layout import layout_of

WORDS = ["ledger", "chart", "a", "reconcile", "the", "quarterly", "of", "plot", "statements"]
SIZES = (1, 20, 89, 175, 400)


def catalog(root, count, seed=0):
    rng = random.Random(seed + count)
    skills = []
    for index in range(count):
        name = f"zz-{rng.choice(WORDS)}-{index}"
        text = " ".join(rng.choices(WORDS, k=rng.choice([4, 30, 60, 150, 300])))
        skills.append(Skill(name=name, description=text, path=root / name / "SKILL.md"))
    return Collection(root=root, skills=tuple(skills[:3]), catalog=tuple(skills[3:]))


def sent(kind, request):
    """The staged skills in a request, as (name without its plugin, description)."""
    entry = {
        "claude-code": r"^- (?:\w+:)?(zz[\w-]*)(?: \(\S+\))?(?:: (.*))?$",
        "codex": r"^- (?:\w+:)?(zz[\w-]*): (.*?) ?\(file: [^)]*\)$",
    }.get(kind, r"<name>(zz.*?)</name>\s*<description>(.*?)</description>")
    return [(name, html.unescape(text)) for name, text in re.findall(entry, request.text, re.M)]


def compare(rig, kind, collections, **options):
    async def both(host):
        pairs = []
        for collection in collections:
            assert (await host.observe(collection, "Hello")).error is None
            expected = [(entry.name, entry.shown) for entry in host.listing(collection)]
            pairs.append((expected, sent(kind, rig.requests[-1])))
        return pairs

    return rig.run(both, **options)


@pytest.mark.parametrize(
    ("kind", "model", "lean"),
    [
        ("claude-code", "", False),
        ("claude-code", "claude-sonnet-4-6", True),
        ("codex", "", False),
        ("codex", "gpt-6.2-sol", True),
    ],
)
def test_a_budget_is_spent_as_the_agent_spends_it(rig, kind, model, lean, tmp_path):
    rig.spec_text = f"{kind}:{model}"
    pairs = compare(rig, kind, [catalog(tmp_path, size) for size in SIZES], lean=lean)
    for size, (expected, actual) in zip(SIZES, pairs, strict=True):
        assert len(actual) == size
        assert expected == actual


@pytest.mark.parametrize("kind", ["gemini", "opencode"])
def test_the_others_show_everything(rig, kind, tmp_path):
    """With no budget, what holds for the largest catalog holds for the rest."""
    ((expected, actual),) = compare(rig, kind, [catalog(tmp_path, SIZES[-1])])
    assert len(actual) == SIZES[-1]
    assert expected == (sorted(actual) if kind == "gemini" else actual)


@pytest.mark.parametrize(
    ("kind", "budget"), [("claude-code", 1_000), ("codex", 250), ("codex", 70)]
)
def test_plugins_odd_names_and_wide_text_under_a_named_budget(rig, kind, budget, tmp_path):
    texts = ["漢字" * 60, "a <b> c --- d " * 8 + "e", "one\ntwo  three " * 9 + "four", "é" * 150]
    names = ["zz-b", "zzB", "zz_c", "zza", "zz1", "zz-plug", "zz-other", "zz-last"]
    plugins = {"zz-plug": "tools", "zz-other": "office"}
    skills = tuple(
        Skill(
            name=name,
            description=texts[index % len(texts)],
            when_to_use="Use on Mondays." if index == 3 else "",
            plugin=plugins.get(name),
            path=tmp_path / name / "SKILL.md",
        )
        for index, name in enumerate(names)
    )
    collection = Collection(root=tmp_path, skills=skills)
    ((expected, actual),) = compare(rig, kind, [collection], lean=True, listing_budget=budget)
    assert expected == actual
    assert [text for _, text in actual] != [skill.description for skill in skills]


@pytest.mark.parametrize("kind", ["copilot"])
def test_copilot_names_the_rest_from_the_first_entry_that_does_not_fit(rig, kind, tmp_path):
    layout = layout_of(kind)
    texts = {"zzB": "漢字 😀 <it's>", "zz-b": "Second.", "zza": "Long. " * 30 + "End.", "zzc": "S."}
    odd = [Skill(name=n, description=d, path=tmp_path / n / "SKILL.md") for n, d in texts.items()]
    exact = sum(map(layout.entry_cost, odd[:3]))
    cases = [(catalog(tmp_path, 89), None)]
    cases += [(Collection(root=tmp_path, skills=tuple(odd)), n) for n in (exact, exact - 1)]
    for collection, budget in cases:
        ((expected, _),) = compare(rig, kind, [collection], lean=True, listing_budget=budget)
        assert expected == layout.read_listing(rig.requests[-1].text)
        assert expected[0][1] and not expected[-1][1]
