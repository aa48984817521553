"""Fit the local host's coefficients, and cross-validate it by repository.

    python experiments/local_fit.py CORPUS [--write]

Every figure is for a repository whose labels the model that scored it has not seen.
"""

import argparse
import random
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from local_corpus import (
    SETTINGS,
    catalog_skills,
    measured_records,
    measured_sets,
    published_sets,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from optimizer.hosts.local import host as local
from optimizer.hosts.local.embeddings import Embedder
from optimizer.hosts.local.features import FEATURES, OfferedText, Rivals, read_offer
from optimizer.hosts.local.text import Profiler

# Published negatives are nearly all near-misses. Some unrelated prompts teach it to refuse those.
UNRELATED_WEIGHT = 0.3


class Evidence:
    """The host's own features, for one skill in one setting."""

    def __init__(self, catalog):
        self.catalog = catalog
        self.profiler = Profiler(Embedder(None))
        self.read = cache(lambda offer: read_offer(offer, self.profiler))

    def of(self, labelled, setting, prompts):
        company = labelled.among(setting, self.catalog)
        skills = (*company.skills, *company.catalog)
        rivals = Rivals([self.read(OfferedText(skill.name, skill.full_text)) for skill in skills])
        return np.array([rivals.features(self.profiler.profile(p))[:, 0] for p in prompts])


class Table:
    """One row for each query in each setting."""

    def __init__(self, sets, evidence):
        rows, features, rng = [], [], random.Random(0)
        for number, labelled in enumerate(sets):
            others = [q for s in sets if s.repository != labelled.repository for q, _ in s.queries]
            unrelated = [(query, False) for query in rng.sample(others, len(labelled.queries))]
            for setting in (*SETTINGS, "unrelated"):
                queries = unrelated if setting == "unrelated" else labelled.queries
                features.append(evidence.of(labelled, setting, [query for query, _ in queries]))
                rows += [(number, labelled.repository, setting, label) for _, label in queries]
        self.features = np.vstack(features)
        self.sets, self.repositories, self.settings, self.labels = map(
            np.array, zip(*rows, strict=True)
        )
        # A repository's sets are alike, so a large one counts for less than its size.
        sizes = Counter(self.repositories)
        weights = np.array([sizes[name] ** -0.5 for name in self.repositories])
        weights *= np.where(self.settings == "unrelated", UNRELATED_WEIGHT, 1)
        self.weights = weights / weights.mean()

    def fit(self, features, rows):
        scale = features[rows].std(axis=0)
        model = LogisticRegression(C=0.1)
        model.fit(features[rows] / scale, self.labels[rows], sample_weight=self.weights[rows])
        return model.coef_[0] / scale, model.intercept_[0]

    def held_out_logits(self, features, rows):
        logits = np.zeros(len(self.labels))
        for repository in set(self.repositories):
            held = self.repositories == repository
            weights, intercept = self.fit(features, rows & ~held)
            logits[held] = features[held] @ weights + intercept
        return logits

    def report(self, title, logits, rows):
        right = (logits > 0) == self.labels
        groups = [rows & (self.sets == number) for number in set(self.sets[rows])]
        auc = np.mean([roc_auc_score(self.labels[group], logits[group]) for group in groups])
        by_repository = [
            rows & (self.repositories == r) for r in sorted(set(self.repositories[rows]))
        ]
        hits, sizes = np.array([(right[group].sum(), group.sum()) for group in by_repository]).T
        draws = np.random.default_rng(0).integers(len(hits), size=(2000, len(hits)))
        low, high = np.percentile(hits[draws].sum(1) / sizes[draws].sum(1), [2.5, 97.5])
        print(
            f"  {title:<18} right {right[rows].mean():.1%} ({low:.0%} to {high:.0%})"
            f"  positives {right[rows & self.labels].mean():.0%}"
            f"  negatives {right[rows & ~self.labels].mean():.0%}  mean AUC {auc:.2f}"
        )


def plain_cosines(sets, evidence):
    """The two baselines: one cosine with the whole description, for each query."""
    texts = [f"{labelled.skill.name}: {labelled.skill.full_text}" for labelled in sets]
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
    tfidf.fit(texts + [skill.full_text for skill in evidence.catalog])
    embed = evidence.profiler.embedder.embed
    pairs = [(text, q) for text, s in zip(texts, sets, strict=True) for q, _ in s.queries]
    left, right = (tfidf.transform(side) for side in zip(*pairs, strict=True))
    return {
        "plain TF-IDF": np.asarray(left.multiply(right).sum(axis=1)).ravel(),
        "plain MiniLM": np.array([embed(text) @ embed(query) for text, query in pairs]),
    }


def report_agreement(corpus, table, evidence):
    """Against what Claude Code really did, query by query and set by set."""
    rows, recalls = [], []
    for labelled, record in measured_records(corpus):
        if not record["kind"].startswith("host") or record["kind"] == "host-disowned":
            continue
        weights, intercept = table.fit(table.features, table.repositories != labelled.repository)
        results = [result for result in record["results"] if result["runs"]]
        features = evidence.of(labelled, "siblings", [result["query"] for result in results])
        found = [
            (result["should_trigger"], result["triggers"] / result["runs"] >= 0.5, logit > 0)
            for result, logit in zip(results, features @ weights + intercept, strict=True)
        ]
        rows += found
        recalls.append(np.mean([row[1:] for row in found if row[0]], axis=0))
    labels, real, proxy = np.array(rows).T
    print(f"Agreement with Claude Code on {len(recalls)} published measurements")
    for title, kept in (("should trigger", labels), ("should not", ~labels)):
        print(
            f"  {title:<18} {kept.sum()} queries, same outcome {(real == proxy)[kept].mean():.1%}"
            f"  kappa {cohen_kappa_score(real[kept], proxy[kept]):.2f}"
            f"  loaded: real {real[kept].mean():.0%}, local {proxy[kept].mean():.0%}"
        )
    print(f"  correlation of the sets' recall: {np.corrcoef(np.array(recalls).T)[0, 1]:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the shipped coefficients")
    arguments = parser.parse_args()
    published = published_sets(arguments.corpus)
    sets = published + measured_sets(arguments.corpus)
    evidence = Evidence(catalog_skills(arguments.corpus))
    table = Table(sets, evidence)
    everything, alone = np.ones(len(table.labels), bool), table.settings == "alone"
    logits = table.held_out_logits(table.features, everything)
    baselines = {}
    for title, cosines in plain_cosines(sets, evidence).items():
        column = np.zeros((len(alone), 1))
        column[alone, 0] = cosines
        baselines[title] = table.held_out_logits(column, alone)

    first = table.sets < len(published)
    for title, part in (("skills/", first), ("measured/", ~first)):
        print(
            f"{title}: {len(set(table.sets[part]))} sets, {(part & alone).sum()} queries, "
            f"{len(set(table.repositories[part]))} repositories"
        )
        for setting in SETTINGS:
            table.report(f"local, {setting}", logits, part & (table.settings == setting))
        for name, baseline in baselines.items():
            table.report(name, baseline, part & alone)
    print(f"Unrelated prompts refused: {(logits[table.settings == 'unrelated'] < 0).mean():.1%}")
    report_agreement(arguments.corpus, table, evidence)

    weights, intercept = table.fit(table.features, everything)
    fitted = local.Coefficients(
        intercept=round(intercept, 3), weights=dict(zip(FEATURES, weights.round(3), strict=True))
    ).model_dump_json(indent=2)
    print(fitted)
    if arguments.write:
        file = Path(local.__file__).with_name(local.COEFFICIENTS_FILE)
        file.write_text(fitted + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
