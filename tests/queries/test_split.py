import hashlib
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optimizer.core.query import Query, QuerySet
from optimizer.queries.near_duplicates import find_twins
from optimizer.queries.split import split_queries

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def unlike(number):
    """A text that is no twin of any other."""
    digest = hashlib.sha256(str(number).encode()).hexdigest()
    return " ".join(digest[start : start + 6] for start in range(0, 48, 6))


def query(text, label, owner="a", split=None):
    side = {"expected" if label else "forbidden": frozenset({owner})}
    return Query(id=f"{owner} {text}", text=text, owner=owner, split=split, **side)


def plain(yes, no, start=0):
    return [query(unlike(start + n), n < yes) for n in range(yes + no)]


def split(queries, stored=None, validation=0.4, seed=0, targets=("a",), siblings=()):
    given = QuerySet(targets=targets, queries=tuple(queries), sibling_queries=tuple(siblings))
    return split_queries(given, stored or {}, validation=validation, seed=seed)


def sides(query_set):
    return {each.id: each.split for each in query_set.queries}


def counts(query_set, skill="a"):
    spoken = [each for each in query_set.queries if each.owner in (None, skill)]
    return Counter((each.split, skill in each.expected) for each in spoken)


def test_ten_and_ten_give_twelve_and_eight():
    done = split(plain(10, 10))
    assert counts(done) == {
        (side, label): size
        for side, size in (("train", 6), ("validation", 4))
        for label in (True, False)
    }
    assert done.warnings == ()
    assert sides(done) != sides(split(plain(10, 10), seed=1))


@seeded
@given(st.integers(2, 30), st.integers(2, 30), st.floats(0.01, 0.99), st.integers(0, 2**32 - 1))
def test_stratified_and_independent_of_order(yes, no, validation, seed):
    queries = plain(yes, no)
    done = split(queries, validation=validation, seed=seed)
    assert len(counts(done)) == 4
    for label, total in ((True, yes), (False, no)):
        assert abs(counts(done)["validation", label] - total * validation) <= 1
    random.Random(seed).shuffle(queries)
    assert sides(split(queries, validation=validation, seed=seed)) == sides(done)


@seeded
@given(st.integers(2, 12), st.integers(0, 12), st.integers(0, 99))
def test_growing_a_set_moves_nothing(size, added, seed):
    old = plain(size, size)
    stored = sides(split(old, seed=seed))
    twin = query(f"{old[0].text}, ok?", True)
    grown = sides(split([twin, *plain(added, added, start=100), *old], stored, seed=seed))
    assert stored.items() <= grown.items()
    assert grown[twin.id] == stored[old[0].id]


@seeded
@given(st.lists(st.integers(1, 3), min_size=8, max_size=16), st.integers(0, 99))
def test_twins_stay_together(sizes, seed):
    families = [
        [query(unlike(family) + " pls"[: 2 * n], family % 2 == 0) for n in range(size)]
        for family, size in enumerate(sizes)
    ]
    done = split([each for family in families for each in family], seed=seed)
    assert all(len({sides(done)[each.id] for each in family}) == 1 for family in families)
    assert len(counts(done)) == 4
    assert done.warnings == ()


@seeded
@given(st.integers(2, 6), st.integers(2, 5), st.integers(0, 99))
def test_a_text_has_one_side_for_all_skills(skills, size, seed):
    """Each skill's negatives are its neighbour's positives."""
    names = tuple("abcdef"[:skills])
    queries = [
        query(unlike(f"{names[index - (not label)]}{n}"), label, name)
        for index, name in enumerate(names)
        for label in (True, False)
        for n in range(size)
    ]
    done = split(queries, seed=seed, targets=names)
    assert len({(each.text, each.split) for each in done.queries}) == skills * size
    assert all(len(counts(done, name)) == 4 for name in names)


def test_a_text_keeps_the_side_that_it_has_for_a_sibling():
    queries = plain(5, 5)
    for side in ("train", "validation"):
        sibling = query(queries[0].text, False, "b")
        assert split(queries, {sibling.id: side}, siblings=[sibling]).queries[0].split == side


@pytest.mark.parametrize("targets", [("a",), ("a", "b", "c")])
def test_routing_rows(targets):
    queries = [
        Query(id=str(n), text=unlike(n), expected=frozenset("abc"[n % 4 : n % 4 + 1]))
        for n in range(20)
    ]
    done = split(queries, targets=targets)
    for name in targets:
        assert (counts(done, name)["validation", True], counts(done, name)["train", True]) == (2, 3)
        assert counts(done, name)["validation", False] == 6


def test_a_rows_own_split_wins():
    own = [query("one", True, split="test"), query("other", True, split="validation")]
    queries, stored = [*own, *plain(4, 5)], {own[1].id: "train"}
    done = split(queries, stored)
    assert [each.split for each in done.queries[:2]] == ["test", "validation"]
    assert counts(done)["validation", True] == 2


def test_no_validation():
    queries = plain(3, 3)
    assert set(sides(split(queries, {queries[0].id: "validation"}, 0)).values()) == {"train"}


@pytest.mark.parametrize("size", [2, 10, 500])
def test_templated_queries_can_still_be_split(size):
    template = "Please reconcile the bank statement of account {} against the journal for me"
    done = split([query(template.format(n), n < size) for n in range(2 * size)])
    for label in (True, False):
        assert 0.2 <= counts(done)["validation", label] / size <= 0.7
    assert "Near-duplicate queries are on different sides" in done.warnings[0]


def test_a_side_that_was_emptied_is_reported():
    queries = plain(2, 2)
    done = split(queries, {each.id: "train" for each in queries[:2]})
    assert "all the queries that should trigger are on one side" in done.warnings[0]


def test_twins_are_found_among_many():
    texts = [unlike(n) for n in range(1000)]
    texts += [f"so, {text}!" for text in texts[:100]] + ["???", "整理成一份简报"]
    assert {pair[1:] for pair in find_twins(texts)} == {(n, 1000 + n) for n in range(100)}


def test_a_small_set_gives_every_pair_and_a_large_one_a_few_for_each_text():
    texts = [f"reconcile the statement of account {n} against the journal" for n in range(1000)]
    assert len(find_twins(texts[:50])) == 50 * 49 // 2
    twins = find_twins(texts)
    assert len(twins) <= 64 * len(texts)
    assert {text for _, *pair in twins for text in pair} == set(range(1000))
