import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from optimizer.core.collection import Collection, Skill
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Task
from optimizer.hosts.local.embeddings import Embedder
from optimizer.hosts.local.host import LocalHost
from optimizer.skills.discover import read_collection
from optimizer.skills.edit import with_candidate

LEDGER = "Reconcile bank statements with the general ledger. Use when balances do not match."
SLIDES = "Build slide decks with speaker notes. Use when preparing a talk or presentation."
RECONCILE = "Reconcile the March bank statement, the balances do not match"
PRESENT = "Build a slide deck with speaker notes for my talk"


def skill(name, description, **fields):
    return Skill(name=name, description=description, path=Path(name, "SKILL.md"), **fields)


def company(*skills, catalog=()):
    return Collection(root=Path(), skills=skills, catalog=catalog)


def local_host(**options):
    return LocalHost(RunSpec(path=Path(), **options))


def observe(host, collection, prompt):
    return asyncio.run(host.observe(collection, prompt))


def write_skill(folder, name, description, body=""):
    (folder / name).mkdir(parents=True)
    text = f"---\nname: {name}\ndescription: {description}\n---\n{body}"
    (folder / name / "SKILL.md").write_text(text, encoding="utf-8")


@pytest.fixture(scope="module")
def host():
    return local_host()


@pytest.fixture
def office():
    return company(skill("ledger", LEDGER), skill("slides", SLIDES))


@pytest.mark.parametrize(
    ("prompt", "loaded"),
    [
        (RECONCILE, ("ledger",)),
        (PRESENT, ("slides",)),
        ("What is the capital of Peru?", ()),
        ("Use the slides skill.", ("slides",)),
        ("/ledger", ("ledger",)),
        ("Do not use the slides skill. What is the capital of Peru?", ()),
        ("", ()),
        ("?! \ud83d", ()),
        ("zebra crossing " * 1300, ()),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_loads_what_the_prompt_is_about(host, office, prompt, loaded):
    assert observe(host, office, prompt).loaded == loaded


def test_loads_several_skills_in_the_order_of_its_trace(host, office):
    observation = observe(host, office, f"{RECONCILE}. {PRESENT}")
    assert set(observation.loaded) == {"ledger", "slides"}
    assert list(observation.loaded) == sorted(observation.loaded, key=observation.trace.index)


def test_a_better_rival_in_the_catalog_takes_the_prompt(host):
    prompt = "Export the bank statements to a CSV spreadsheet"
    rival = skill("export", "Export bank statements to a CSV spreadsheet.")
    assert observe(host, company(skill("ledger", LEDGER)), prompt).loaded == ("ledger",)
    crowded = company(skill("ledger", LEDGER), catalog=(rival,))
    assert observe(host, crowded, prompt).loaded == ("export",)


def test_an_exclusion_counts_against(host):
    prompt = "Forecast cash flow and bank balances"
    bounded = f"{LEDGER} Do not use for forecasting cash flow or future balances."
    assert observe(host, company(skill("ledger", LEDGER)), prompt).loaded == ("ledger",)
    assert observe(host, company(skill("ledger", bounded)), prompt).loaded == ()


def test_when_to_use_is_scored_and_the_body_is_not(host):
    assert observe(host, company(skill("a", "Helps.", when_to_use=LEDGER)), RECONCILE).loaded
    assert not observe(host, company(skill("a", "Helps.", body=LEDGER)), RECONCILE).loaded


def test_subagents_load_and_manual_skills_do_not(host):
    assert observe(host, company(skill("a", LEDGER, kind="agent")), RECONCILE).loaded == ("a",)
    manual = company(skill("a", LEDGER, manual_only=True))
    assert observe(host, manual, f"Use the a skill. {RECONCILE}").loaded == ()


@pytest.mark.parametrize(("rule", "budget"), [("codex", 40), ("claude-code", 100)])
def test_scores_only_the_text_that_the_listing_shows(host, rule, budget):
    collection = company(skill("helper", "A kit for the back office of a firm. " * 4 + LEDGER))
    assert observe(host, collection, RECONCILE).loaded == ("helper",)
    assert (
        observe(local_host(listing=rule, listing_budget=budget), collection, RECONCILE).loaded == ()
    )


@pytest.mark.parametrize(
    ("description", "wanted", "unrelated"),
    [
        (
            "Сверяет банковские выписки с бухгалтерской книгой.",
            "Сверь банковские выписки за март",
            "Какая завтра будет погода в горах?",
        ),
        ("核对银行对账单和总账余额。", "帮我核对三月的银行对账单", "明天山里的天气怎么样"),
        (
            "Gleicht Kontoauszüge mit dem Hauptbuch ab.",
            "Gleiche die Kontoauszüge mit dem Hauptbuch ab",
            "Wie wird morgen das Wetter in den Bergen?",
        ),
    ],
    ids=["Russian", "Chinese", "German"],
)
def test_sharing_a_language_is_not_a_match(host, description, wanted, unrelated):
    collection = company(skill("books", description))
    assert observe(host, collection, wanted).loaded == ("books",)
    assert observe(host, collection, unrelated).loaded == ()


def test_follows_a_router_through_its_map(host, tmp_path):
    lines = "| Goal | Skill |\n|---|---|\n| Miscellaneous | `alpha` |\n| Slide decks | `beta` |\n"
    write_skill(tmp_path, "start", f"Entry point for office work. {LEDGER} {SLIDES}", lines)
    write_skill(tmp_path, "alpha", "Helps.")
    write_skill(tmp_path, "beta", "Assists.")
    collection = read_collection(tmp_path)
    assert observe(host, collection, PRESENT).loaded == ("start", "beta")
    assert observe(local_host(max_turns=1), collection, PRESENT).loaded == ("start",)
    assert observe(host, collection, RECONCILE).loaded == ("start",)
    slot = next(s for s in collection.slots if (s.kind, s.skill) == ("route", "alpha"))
    edited = with_candidate(collection, {slot.id: "Reconcile bank statements"})
    assert observe(host, edited, RECONCILE).loaded == ("start", "alpha")


def test_an_index_line_leads_to_its_skill(host, tmp_path):
    write_skill(tmp_path / "skills", "alpha", "Helps.")
    write_skill(tmp_path / "skills", "beta", "Assists.")
    assert observe(host, read_collection(tmp_path), RECONCILE).loaded == ()
    index = "## Skills\n\n- `alpha`: reconcile bank statements\n- `beta`: slide decks\n"
    (tmp_path / "AGENTS.md").write_text(index, encoding="utf-8")
    assert observe(host, read_collection(tmp_path), RECONCILE).loaded == ("alpha",)


def test_answers_do_not_depend_on_what_else_was_asked(host, office):
    other = company(skill("ledger", f"{LEDGER} Covers audits."), skill("slides", SLIDES))
    asked = [(c, p) for c in (office, other) for p in (RECONCILE, PRESENT, "audit " * 90)]

    async def backwards_at_once():
        fresh = local_host()
        return await asyncio.gather(*(fresh.observe(*pair) for pair in reversed(asked)))

    assert [observe(host, *pair) for pair in asked] == asyncio.run(backwards_at_once())[::-1]


def test_embeds_each_text_once(monkeypatch, office):
    embedded, embed = [], Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda self, t: embedded.append(t) or embed(self, t))
    fresh = local_host()
    for collection in (office, company(office.skills[0], skill("slides", "Makes slides."))):
        for prompt in (RECONCILE, PRESENT):
            observe(fresh, collection, prompt)
    assert RECONCILE in embedded
    assert len(embedded) == len(set(embedded))


def test_is_a_free_proxy_whose_identity_follows_its_options(host):
    assert (host.info.proxy, host.info.paid) == (True, False)
    assert host.info.identity == local_host().info.identity
    assert host.info.identity != local_host(listing="codex").info.identity


def test_planning_loads_no_model():
    script = (
        "import sys; from optimizer import RunSpec; from optimizer.hosts.local.host import *;"
        "LocalHost(RunSpec(path='.')).info; sys.exit('onnxruntime' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_names_the_hosts_that_can_perform_a_task(host, office, tmp_path):
    with pytest.raises(InputError, match="claude-code, codex"):
        asyncio.run(host.perform(office, Task(prompt="Do it", workspace=tmp_path)))


def test_without_onnxruntime_only_this_host_refuses(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"needs onnxruntime.*Python 3\.13"):
        local_host()


def test_it_is_unsure_of_exactly_the_chances_near_its_line():
    host, collection = local_host(), company(skill("ledger", LEDGER))
    words = RECONCILE.split()
    prompts = [" ".join(words[a:b]) for a in range(len(words)) for b in range(a + 1, len(words))]
    seen = set()
    for prompt in prompts:
        run = observe(host, collection, prompt)
        distance = round(abs(float(run.trace.rpartition(" ")[2]) - 0.5), 2)
        if distance != 0.1:
            assert bool(run.unsure) == (distance < 0.1)
            seen.add((run.loaded, run.unsure))
    assert len(seen) == 4
