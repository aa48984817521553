"""The store's contract, on SQLite and on Postgres."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import func, select

from optimizer.core.observation import Observation, RunError, Usage
from optimizer.store import tables
from optimizer.store.records import PRUNED, Store

AWKWARD = "nul \0 lone \udc80 \ud83d slash \\n \\u0041 \r\n 漢 😀 %s '; --"
FAILED = Observation(error=RunError(kind="timeout", message=AWKWARD))


def test_an_observation_is_there_for_the_next_command(store, state):
    seen = Observation(
        loaded=("b", AWKWARD),
        reply=AWKWARD,
        trace=AWKWARD,
        usage=Usage(input_tokens=0, cost=0.25),
        seconds=1.5,
    )
    store.add_observation("scene", "prompt", 2, seen)
    with closing(Store.open(state)) as other:
        assert other.observations("scene") == {("prompt", 2): seen}
        assert other.observations("another scene") == {}


def test_the_first_answer_wins_and_errors_are_kept_apart(store):
    for observation in (FAILED, FAILED, Observation(reply="first"), Observation(reply="second")):
        store.add_observation("scene", "prompt", 0, observation)
    store.add_observation("scene", "prompt", 1, FAILED)
    assert store.observations("scene") == {("prompt", 0): Observation(reply="first")}
    count = select(func.count()).select_from(tables.observations)
    assert store.database.run(lambda connection: connection.scalar(count)) == 4


def test_a_stored_split_never_moves(store):
    scope = AWKWARD * 500
    store.add_splits(scope, {})
    store.add_splits(scope, {"a": "train", AWKWARD: "validation"})
    store.add_splits(scope, {"a": "validation", "c": "test"})
    assert store.splits(scope) == {"a": "train", AWKWARD: "validation", "c": "test"}
    assert store.splits("other") == {}


def test_replies_survive_and_an_empty_one_is_not_a_missing_one(store):
    store.add_reply(AWKWARD, AWKWARD)
    store.add_reply(AWKWARD, "later")
    store.add_reply("empty", "")
    assert [store.reply(key) for key in (AWKWARD, "empty", "none")] == [AWKWARD, "", None]


def test_renewing_changes_one_scope(store):
    store.renew("a", "one")
    store.renew("a", AWKWARD)
    assert (store.generation("a"), store.generation("b")) == (AWKWARD, "")


def test_ordinals_follow_the_highest_of_their_series(store):
    assert store.ordinal("k1", ["a"]) == 1
    assert store.ordinal("k2", ["a", "a"]) == 2
    assert store.ordinal("k3", ["b"]) == 1
    assert store.ordinal("k4", [*map(str, range(1200)), "a", "b"]) == 3
    assert store.ordinal("k5", ["b"]) == 4
    assert store.ordinal("k2", ["a"]) == 2
    assert store.ordinal("k6", []) == 1


def test_threads_never_share_an_ordinal(store):
    with ThreadPoolExecutor(8) as pool:
        given = pool.map(lambda n: store.ordinal(f"key {n}", ["series"]), range(40))
    assert sorted(given) == list(range(1, 41))


def test_a_failed_transaction_leaves_nothing_and_frees_the_lock(store):
    def fail(connection):
        connection.execute(tables.replies.insert().values(key="k", text="t"))
        raise KeyError

    with pytest.raises(KeyError):
        store.database.run_alone(fail)
    count = select(func.count()).select_from(tables.replies)
    assert store.database.run_alone(lambda connection: connection.scalar(count)) == 0


def test_pruning_drops_old_traces_and_keeps_the_answers(store):
    store.add_observation("scene", "old", 0, Observation(loaded=("a",), trace="long"))
    cutoff = time.time()
    store.add_observation("scene", "new", 0, Observation(trace="recent"))
    assert [store.prune_traces(cutoff), store.prune_traces(cutoff)] == [1, 0]
    assert store.observations("scene") == {
        ("old", 0): Observation(loaded=("a",), trace=PRUNED),
        ("new", 0): Observation(trace="recent"),
    }


RACER = """
import sys
import alembic.command
from optimizer.core.observation import Observation
from optimizer.store.records import Store
print(flush=True)
name = input()
store = Store.open(sys.argv[1])
for repeat in range(30):
    store.add_observation("scene", name, repeat, Observation())
print(store.ordinal(name, ["series"]))
"""


def test_commands_that_start_together_share_one_new_database(state):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    racers = [subprocess.Popen([sys.executable, "-c", RACER, state], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for name, racer in enumerate(racers):
        print(name, file=racer.stdin, flush=True)
    assert sorted(racer.communicate()[0].strip() for racer in racers) == ["1", "2", "3"]
    with closing(Store.open(state)) as store:
        assert len(store.observations("scene")) == 90


def test_a_restart_of_postgres_is_waited_out(postgres):
    with closing(Store.open(postgres.new_database())) as store:
        store.add_reply("before", "1")
        postgres.stop()
        restart = threading.Timer(0.5, postgres.start)
        restart.start()
        assert store.ordinal("during", ["series"]) == 1
        restart.join()
        assert store.reply("before") == "1"
