"""Find the prompts that look like a skill's work, and group those that are alike."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer

from optimizer.core.collection import Skill
from optimizer.transcripts.words import terms

_NEAR = 0.49
"""Reached by one word of a description in a prompt of four, or by two in one of sixteen."""
_ALIKE = 0.65
"""The cosine of two prompts' terms. Two of three in common reach it."""
_OTHER_TEXT_WEIGHT = 0.4
_OPENING_CHARS = 1_500
_EXAMPLES = 20
_PROMPTS_AT_ONCE = 2_000


def near_prompts(
    prompts: Sequence[str], skills: Sequence[Skill], examples: Mapping[str, Sequence[str]]
) -> dict[str, list[str]]:
    """Each prompt under the skill that it resembles most, if any; the nearest first.

    `examples` are the prompts known to need a skill. A word does not lose weight by being common
    in the prompts, since the words of a much-needed skill are just that.
    """
    weights = [_weights(skill, examples.get(skill.name, ())) for skill in skills]
    if not any(weights):
        return {}
    vectorizer = DictVectorizer()
    profiles = vectorizer.fit_transform(weights)
    # A word that many skills share says little about which is meant.
    profiles = profiles.multiply(1 / np.sqrt((profiles > 0).sum(axis=0))).T.tocsr()

    scored = defaultdict(list)
    for start in range(0, len(prompts), _PROMPTS_AT_ONCE):
        batch = prompts[start : start + _PROMPTS_AT_ONCE]
        scores = (vectorizer.transform(map(_unit_vector, batch)) @ profiles).toarray()
        for prompt, best, score in zip(batch, scores.argmax(1), scores.max(1), strict=True):
            if score >= _NEAR:
                scored[skills[best].name].append((score, prompt))
    return {
        name: [prompt for _, prompt in sorted(found, key=lambda pair: -pair[0])]
        for name, found in scored.items()
    }


def group_alike(prompts: Sequence[str]) -> list[list[str]]:
    """Groups, and the prompts in each, keep the order given."""
    if len(prompts) < 2:
        return [[prompt] for prompt in prompts]
    vectorizer = CountVectorizer(analyzer=lambda text: terms(text[:_OPENING_CHARS]) or [text])
    vectors = vectorizer.fit_transform(prompts).sign()
    labels = DBSCAN(eps=1 - _ALIKE, min_samples=1, metric="cosine").fit_predict(vectors)
    groups = defaultdict(list)
    for label, prompt in zip(labels, prompts, strict=True):
        groups[label].append(prompt)
    return list(groups.values())


def _weights(skill: Skill, examples: Sequence[str]) -> dict[str, float]:
    others = " ".join(text[:_OPENING_CHARS] for text in (skill.body, *examples[:_EXAMPLES]))
    shown = f"{skill.name} {skill.description} {skill.when_to_use}"
    return dict.fromkeys(terms(others), _OTHER_TEXT_WEIGHT) | dict.fromkeys(terms(shown), 1.0)


def _unit_vector(prompt: str) -> dict[str, float]:
    found = set(terms(prompt[:_OPENING_CHARS]))
    return {term: len(found) ** -0.5 for term in found}
