"""Collections in memory, and query files for them."""

import json

from optimizer.core.collection import Collection, Skill
from optimizer.queries.read import read_queries

YES = ["Reconcile March, then April", 'Fix the "café" entry; it’s wrong']
NO = ["Translate this page", "What is 2+2?"]


def collection_of(root, *names, focus=None, **fields):
    skills = [
        name
        if isinstance(name, Skill)
        else Skill(name=name, description="d", path=root / name / "SKILL.md")
        for name in names
    ]
    return Collection(root=root, skills=tuple(skills), focus=focus, **fields)


def rows(yes=YES, no=NO, **fields):
    labelled = [(text, True) for text in yes] + [(text, False) for text in no]
    return [{"query": text, "should_trigger": label, **fields} for text, label in labelled]


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_for_ledger(file, *siblings, need_split=False):
    collection = collection_of(file.parent / "skills", "ledger", *siblings, focus="ledger")
    return read_queries(collection, [file], (), need_split=need_split)


def labels(query_set, skill="ledger"):
    """The texts that should and should not load the skill."""
    return (
        sorted(query.text for query in query_set.queries if skill in query.expected),
        sorted(query.text for query in query_set.queries if skill not in query.expected),
    )
