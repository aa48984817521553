import json

from optimizer.report.skill_creator import skill_creator_json
from tests.support.results import AFTER, BEFORE, sample_result

ROW_KEYS = {"query", "should_trigger", "trigger_rate", "triggers", "runs", "pass"}


def test_run_eval_counts_an_unanswered_query_neither_way():
    found = json.loads(skill_creator_json(sample_result(command="evaluate", verdict=None)))
    assert (found["skill_name"], found["description"]) == ("ledger", BEFORE)
    assert found["summary"] == {"total": 10, "passed": 7, "failed": 2}
    assert all(row.keys() >= ROW_KEYS for row in found["results"])
    assert (found["results"][3]["pass"], found["results"][3]["trigger_rate"]) == (None, None)
    assert found["results"][1]["trigger_rate"] == 1 / 3


def test_run_loop_names_the_leader_and_invents_no_run():
    found = json.loads(skill_creator_json(sample_result()))
    assert (found["original_description"], found["best_description"]) == (BEFORE, AFTER)
    assert (found["best_score"], found["best_train_score"]) == ("4/4", "5/6")
    assert (found["train_size"], found["test_size"], found["holdout"]) == (6, 4, 0.4)
    assert (found["verdict"], found["exit_reason"]) == ("improved", "max_iterations (3)")
    dropped = found["history"][1]
    assert (dropped["iteration"], dropped["train_total"], dropped["test_results"]) == (2, 1, [])
    assert [row["runs"] for row in dropped["results"]] == [2]


def test_with_no_leader_the_original_is_best():
    result = sample_result(verdict="unchanged", edits=(), candidates=())
    found = json.loads(skill_creator_json(result))
    assert found["best_description"] == found["final_description"] == BEFORE


def test_with_nothing_held_out_the_test_fields_are_null():
    rows = [row.model_copy(update={"split": "train"}) for row in sample_result().queries]
    found = json.loads(
        skill_creator_json(sample_result(queries=10).model_copy(update={"queries": rows}))
    )
    assert (found["best_score"], found["best_test_score"]) == ("9/10", None)
    assert found["history"][0]["test_results"] is None
