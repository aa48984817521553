"""Made-up results of any size, for testing the views. `text` is put in every free-text field."""

from optimizer.core.collection import Edit, Listed, Skipped
from optimizer.core.evidence import Confirmation, Rate, Test
from optimizer.core.observation import Observation, RunError
from optimizer.core.plan import Runs, Spend
from optimizer.core.result import (
    CandidateRecord,
    Change,
    Comparison,
    DraftedQueryRow,
    Figures,
    Fit,
    HostResult,
    Outcome,
    QueryRow,
    Result,
    Score,
    SituationRate,
    Theft,
    Trace,
    TracedRun,
)

HOSTILE = (
    "<script>document.title='owned'</script><img src=x onerror=\"document.title='owned'\"> "
    "</pre></details></style> [link](page.html) ![image](x.png) @octocat #123 :tada: "
    "**loud** `tick | pipe \\| [bold red]rich[/] [/nothing] {{ 7 * 7 }} &amp; "
    "\x1b[2J\x1b]0;owned\x07\r\x9b31m \u202eflipped\u2066 \ud800 "
    "\n\n# heading\n```\n--- a/x\n+++ b/x\n@@ -1 +1 @@\ndiff --git a/x b/x\n"
)
ACTING_CHARACTERS = "\x1b\x07\r\x9b\u202e\u2066\ud800"
BEFORE = "Keeps the books of a small firm."
AFTER = "Keeps the books of a small firm. Use when reconciling a bank statement."


def rate(count, total):
    share = count / total
    return Rate(count=count, total=total, low=share * 0.6, high=share + (1 - share) * 0.6)


def score(before, after, total):
    return Score(
        before=before / total,
        after=after / total,
        before_rate=rate(before, total),
        after_rate=rate(after, total),
    )


def _rows(skill, number, hosts, text):
    """Queries 0 and 2 fail, 1 is flaky, and 3 has no answer."""
    for index in range(number):
        for host in hosts:
            wanted, failed = index % 2 == 0, index in (0, 2)
            yield QueryRow(
                query_id=f"{skill}-{index}",
                query=f"query {index} for {skill}{text}",
                skill=skill,
                host=host,
                should_trigger=wanted,
                split="train" if index % 5 < 3 else "validation",
                triggers=3 if wanted and not failed else int(index == 1),
                runs=0 if index == 3 else 3,
                errors=3 if index == 3 else 0,
                passed=None if index == 3 else not failed,
                flaky=index == 1,
                cause="taken_by_other" if failed else None,
                rival=f"invoices{text}" if failed else None,
                relation="overlap" if failed else None,
                loaded=("start", f"invoices{text}") if failed else (),
                advice=f"Narrow the rival.{text}" if failed else None,
                trace=f"traces/{skill.partition('<')[0]}-{index}.json",
            )


def _candidates(skill, rows, text):
    def outcome(row, passed):
        triggers = 2 * (passed == row.should_trigger)
        return Outcome(
            query_id=row.query_id, host=row.host, triggers=triggers, runs=2, passed=passed
        )

    yield CandidateRecord(
        id=f"{skill}-1",
        skill=skill,
        origin="author",
        texts={"slot": f"Does the sums.{text}"},
        status="worse",
        reason=f"fails on training{text}",
        train=rate(0, 1),
        runs=2,
        outcomes=[outcome(rows[0], False)],
    )
    yield CandidateRecord(
        id=f"{skill}-2",
        skill=skill,
        origin=f"command:write{text}",
        texts={"slot": AFTER + text},
        status="leader",
        settings={"kind": f"extend{text}"},
        train=rate(5, 6),
        validation=rate(4, 4),
        runs=20,
        outcomes=[outcome(row, not row.query_id.endswith("-2")) for row in rows],
    )


def sample_result(skills=1, queries=10, hosts=("claude-code",), text="", **changes):
    names = [f"ledger{number or ''}{text}" for number in range(skills)]
    rows = {name: list(_rows(name, queries, hosts, text)) for name in names}
    scores = {"train": score(3, 5, 6), "validation": score(2, 4, 4)}
    figures = Figures(
        any_skill=rate(6, 10),
        entry_first=rate(3, 10),
        specialised=rate(5, 10),
        recall=rate(4, 9),
        precision=rate(4, 5),
        load_orders=[(("start", names[0]), 5), ((), 4)],
    )
    collection = {
        "fit": Fit(budget=4000, before=5200, after=3900, fits=True),
        "thefts": [
            Theft(taker=f"invoices{text}", owner=names[0], queries=[f"bill them{text}"]),
            Theft(taker=names[0], owner="payroll", queries=["pay them"], candidate="ledger-3"),
        ],
        "comparisons": [
            Comparison(label=f"at main{text}", host=hosts[0], rate=rate(9, 10), lost=[f"old{text}"])
        ],
        "skipped": [Skipped(name=f"deploy{text}", reason=f"manual only{text}")],
    }
    fields = {
        "command": "optimize",
        "verdict": "improved",
        "headline": f"The new description is better on these queries.{text}",
        "proxy": hosts == ("local",),
        "scores": scores,
        "skills": dict.fromkeys(names, BEFORE + text),
        "edits": [
            Edit(
                skill=name,
                kind="description",
                file=f"{name}/SKILL.md",
                before=BEFORE + text,
                after=AFTER + text,
            )
            for name in names
        ],
        "queries": [row for found in rows.values() for row in found],
        "gained": [Change(**found[0].model_dump()) for found in rows.values()],
        "candidates": [one for name in names for one in _candidates(name, rows[name], text)],
        "confirmation": Confirmation(
            error_rate=0.05,
            attempt=1,
            tests=[
                Test(
                    claim="these_queries",
                    before=rate(0, 6),
                    after=rate(6, 6),
                    queries=2,
                    p_value=0.0025,
                    level=0.025,
                    passed=True,
                )
            ],
        ),
        "hosts": [
            HostResult(
                host=host,
                version=f"2.1{text}",
                route=f"your login{text}",
                proxy=host == "local",
                overall=score(5, 9, 10),
                scores=scores,
                listing=[Listed(name=name, shown=BEFORE + text, state="cut") for name in names],
                figures_before=figures if skills > 1 else None,
                figures_after=figures if skills > 1 else None,
            )
            for host in hosts
        ],
        "notes": [f"A note.{text}"],
        "warnings": [f"A warning.{text}"],
        "runs": Runs(launched=96, reused=12, errors=3),
        "spend": Spend(cost=1.92, input_tokens=2000, cache_read_tokens=1500, seconds=140),
        "settings": {"validation": 0.4},
        **(collection if skills > 1 else {}),
    }
    return Result(**fields | changes)


def with_drafts(result, text=""):
    """Of three drafted queries, the new text gains one, loses one and keeps one."""
    first, moves = result.queries[0], {"fees": (0, 1), "refunds": (1, 0), "wages": (1, 1)}
    rows, rates = [], []
    for name, (before, after) in moves.items():
        known = {"skill": first.skill, "situation": name + text, "should_trigger": True}
        row = {"query_id": name, "query": f"draft on {name}{text}", "labelled_by": "model"}
        row |= {"pass": bool(before), "passed_after": bool(after), "split": "test"}
        rows.append(DraftedQueryRow(**first.model_dump() | known | row))
        rates.append(SituationRate(**known, before=rate(before, 1), after=rate(after, 1)))
    return result.model_copy(update={"drafted": tuple(rows), "situations": tuple(rates)})


def sample_traces(result, text=""):
    seen = Observation(loaded=["invoices"], reply=f"I sent it on.{text}", trace=f"raw events{text}")
    failed = Observation(error=RunError(kind="timeout", message=f"too slow{text}"))
    return {
        row.trace: Trace(
            query=row.query,
            runs=[
                TracedRun(candidate="original", host=row.host, phase="search", observation=one)
                for one in (seen, failed)
            ],
        )
        for row in result.queries
    }
