"""Money on the API hosts, as the server counts it."""

import asyncio
import json
import random
from pathlib import Path

import pytest

from experiments.rig.model_server import Call, Reply
from optimizer import RunSpec, evaluate
from optimizer.core.errors import CapReachedError
from optimizer.core.observation import Estimate, Provider, Usage
from optimizer.core.spec import Price
from optimizer.measure.plan import Demand, make_plan
from optimizer.measure.spend import Spending
from tests.hosts.chat_rig import chat_rig
from tests.hosts.contract import make_collection
from tests.support.project import write_queries, write_skill

WORDS = ("reconcile", "ledger", "of", "2024-Q3", "对账", "the", "(invoices)", "statements")


def input_tokens(request):
    return len(json.dumps(request.body, ensure_ascii=False).encode()) // 3


@pytest.mark.parametrize("seed", range(8))
def test_the_server_never_bills_more_than_the_cap(api_server, seed):
    chance, bills = random.Random(seed), []
    price = Price(input=chance.uniform(0.1, 15), output=chance.uniform(0.1, 75))
    for number in range(chance.choice([2, 40])):
        write_skill("skills", f"skill-{number}", "Does " + " ".join(chance.choices(WORDS, k=80)))
    write_queries("skills/skill-0/queries.json", ["ledger", "audit", "tax"], ["rain", "git"])

    def script(request):
        if chance.random() < 0.15:
            return Reply(status=chance.choice([429, 529]), headers={"retry-after-ms": 5})
        limit = request.body.get("max_tokens") or request.body["max_completion_tokens"]
        tokens = {
            "input_tokens": input_tokens(request),
            "output_tokens": chance.choice([limit, chance.randrange(limit)]),
        }
        bills.append(tokens["input_tokens"] * price.input + tokens["output_tokens"] * price.output)
        if chance.random() < 0.1:
            return Reply(body="<html>")
        loads = [Call("Skill", {"skill": f"skill-{request.turn}"})] * chance.randrange(2)
        return Reply("Fine.", loads, delay=chance.choice([0, 0, 0, 0.02, 0.02, 1]), **tokens)

    api_server.script = script
    cap = chance.uniform(3, 10) * (price.input * 15_000 + price.output * 4_000) / 1e6
    result = evaluate(
        RunSpec(
            path="skills",
            queries="skills/skill-0/queries.json",
            skills=["skill-0"],
            hosts=[chance.choice(["anthropic:m", "openai:m"])],
            prices={"m": price},
            max_cost=cap,
            runs=9,
            timeout=0.25,
            concurrency=chance.choice([1, 4, 32]),
        )
    )
    assert result.status == "capped"
    assert 0 < sum(bills) / 1e6 <= result.spend.cost + 1e-9 <= cap + 2e-9
    assert result.spend.cost > cap / 3


def test_a_call_that_may_not_fit_does_not_start(api_server):
    write_queries(write_skill("skills", "books", "Keeps the ledger.") / "queries.json", ["ledger"])
    for number in range(300):
        write_skill("catalog", f"other-{number}", "Handles other things entirely. " * 30)
    spec = RunSpec(
        path="skills/books",
        queries="skills/books/queries.json",
        catalogs=["catalog"],
        hosts=["anthropic:claude-sonnet-4-5"],
        max_cost=0.1,
    )
    assert (evaluate(spec).status, api_server.requests) == ("capped", [])


@pytest.mark.parametrize("words", [1, 3_000])
def test_the_estimate_follows_the_prompt(api_server, tmp_path, words):
    collection, prompt = make_collection(tmp_path), "please look at " * words
    api_server.script = lambda request: Reply(
        "No.", input_tokens=350 + len(request.text) // 4, output_tokens=100
    )

    async def ask(host):
        return host.estimate(collection, prompt), await host.observe(collection, prompt)

    estimate, run = chat_rig("anthropic:claude-haiku-4-5", api_server).run(ask, max_turns=1)
    assert run.usage.cost / 1.5 < estimate.likely < run.usage.cost * 1.5 < estimate.most


def test_a_cap_kept_elsewhere_waits_for_the_reserves_of_calls_in_flight():
    class Gate:
        cost_cap, total = "daily_max_cost", 0

        def reserve(self, runs, cost):
            if self.total + cost > 10:
                raise CapReachedError("Stopped.", self.cost_cap)
            self.total += cost
            return cost

        def settle(self, ticket, cost):
            self.total += cost - ticket

    async def call(spending):
        host = Provider(label="host", identity="host", route="you")
        bill = await spending.start(host, Estimate(likely=1, most=4), is_run=True)
        await asyncio.sleep(0)
        await spending.end(bill, Usage(cost=1), None)

    async def calls():
        spending = Spending(gate=Gate())
        return await asyncio.gather(*(call(spending) for _ in range(9)), return_exceptions=True)

    assert asyncio.run(calls()).count(None) == 7


def test_runs_left_goes_by_the_likely_cost():
    host = Provider(label="host", identity="host", route="you")
    each = Estimate(likely=0.01, most=0.2)
    assert Spending(max_cost=1).runs_left(host, each) == 81
    assert Spending(max_cost=0.1).runs_left(host, each) == 0
    assert Spending(max_runs=5, max_cost=1).runs_left(host, each) == 5
    assert Spending().runs_left(host, each) is None


@pytest.mark.parametrize(
    ("label", "advice"),
    [
        ("anthropic:claude-haiku-4-5", "--host anthropic:claude-haiku-5-5 would cost about 10% "),
        ("claude-code:opus", "--host claude-code:haiku would cost "),
        ("anthropic:claude-haiku-5-5", ""),
        ("openai:my-own", ""),
    ],
)
def test_the_plan_names_the_model_and_a_cheaper_one(label, advice):
    model = label.partition(":")[2]
    host = Provider(label=label, identity="host", route="you", model=model)
    demand = Demand(provider=host, each=None, least=1, likely=1, most=1)
    plan = make_plan([demand], RunSpec(path=Path()))
    assert plan.models == {label: model}
    assert [note[: len(advice)] for note in plan.notes] == ([advice] if advice else [])
