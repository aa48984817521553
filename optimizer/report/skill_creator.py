"""A result in the JSON of skill-creator's `run_eval` and `run_loop`. Only real runs appear."""

import json
from collections.abc import Iterable
from typing import Any

from optimizer.core.query import Split
from optimizer.core.result import Outcome, QueryRow, Result
from optimizer.report.certainty import certainty

Json = dict[str, Any]


def skill_creator_json(result: Result) -> str:
    theirs = _run_eval(result) if result.command == "evaluate" else _run_loop(result)
    ours = {"status", "headline", "stopped", "proxy", "folder"}
    if result.verdict:
        ours |= {"verdict", "covers"}
    note = {"proxy_note": certainty(result)} if result.proxy else {}
    return json.dumps(theirs | result.model_dump(mode="json", include=ours) | note, indent=2) + "\n"


def _run_eval(result: Result) -> Json:
    name, description = _skill(result)
    rows = [_row(query, query) for query in result.queries if query.skill in (name, None)]
    return {
        "skill_name": name,
        "description": description,
        "results": rows,
        "summary": _counts(rows),
    }


def _run_loop(result: Result) -> Json:
    name, original = _skill(result)
    queries = {(q.query_id, q.host): q for q in result.queries if q.skill in (name, None)}
    sizes = {
        split: sum(query.split == split for query in queries.values())
        for split in ("train", "validation")
    }

    def iteration(description: str, outcomes: Iterable[Outcome], status: str) -> Json:
        asked = [(queries[key], one) for one in outcomes if (key := _key(one)) in queries]
        train, test = _side("train", asked), _side("validation", asked)
        return {
            "description": description,
            **{f"train_{key}": value for key, value in train.items()},
            **{
                f"test_{key}": value if sizes["validation"] else None for key, value in test.items()
            },
            **train,
            "status": status,
        }

    history = [iteration(original, queries.values(), "original")]
    history += [
        iteration(next(iter(record.texts.values())), record.outcomes, record.status)
        for record in result.candidates
        if record.skill == name and len(record.texts) == 1 and record.outcomes
    ]
    history = [{"iteration": number, **entry} for number, entry in enumerate(history, 1)]
    best = next((entry for entry in history if entry["status"] == "leader"), history[0])
    train_score = f"{best['train_passed']}/{best['train_total']}"
    test_score = f"{best['test_passed']}/{best['test_total']}" if sizes["validation"] else None
    if result.status != "finished":
        exit_reason = f"stopped ({result.status})"
    elif best["train_passed"] == sizes["train"]:
        exit_reason = f"all_passed (iteration {best['iteration']})"
    else:
        exit_reason = f"max_iterations ({len(history)})"
    return {
        "exit_reason": exit_reason,
        "original_description": original,
        "best_description": best["description"],
        "final_description": history[-1]["description"],
        "best_score": test_score or train_score,
        "best_train_score": train_score,
        "best_test_score": test_score,
        "iterations_run": len(history),
        "holdout": result.settings.get("validation"),
        "train_size": sizes["train"],
        "test_size": sizes["validation"],
        "history": history,
    }


def _skill(result: Result) -> tuple[str, str]:
    return next(iter(result.skills.items()))


def _key(outcome: Outcome) -> tuple[str, str]:
    return outcome.query_id, outcome.host


def _side(split: Split, asked: list[tuple[QueryRow, Outcome]]) -> Json:
    rows = [_row(query, one) for query, one in asked if query.split == split and one.runs]
    return {**_counts(rows), "results": rows}


def _row(query: QueryRow, outcome: Outcome) -> Json:
    return {
        "query": query.query,
        "should_trigger": query.should_trigger,
        "trigger_rate": outcome.triggers / outcome.runs if outcome.runs else None,
        "triggers": outcome.triggers,
        "runs": outcome.runs,
        "pass": outcome.passed,
        "errors": outcome.errors,
        "host": outcome.host,
    }


def _counts(rows: list[Json]) -> Json:
    passes = [row["pass"] for row in rows]
    return {"passed": passes.count(True), "failed": passes.count(False), "total": len(rows)}
