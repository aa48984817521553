"""A job's pull requests. They all use one branch, so at most one is open."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from optimizer.action.api import Api, ApiError
from optimizer.action.checkout import BOT_EMAIL, CiCheckout
from optimizer.action.runner import CiRunner, page
from optimizer.core.base import fingerprint
from optimizer.core.collection import Edit
from optimizer.core.result import Result
from optimizer.report import phrases
from optimizer.report.summary import summary_markdown
from optimizer.report.text import visible_line
from optimizer.run.apply import read_result

# A description opens with this, so that what was proposed is known even without the cache.
_MARKER = re.compile(r"<!-- optimize-description texts=([\w,]+) files=(\w+) -->")
_WITHDRAWN = "<!-- optimize-description withdrawn -->"
_NAMED_SKILLS = 3
_ALLOW_IT = (
    "Give the workflow `pull-requests: write`, and in the repository's settings allow GitHub "
    "Actions to create pull requests."
)


class PullRequests:
    def __init__(self, runner: CiRunner, branch: str, base: str) -> None:
        self._api, self._checkout = Api(runner), CiCheckout(runner)
        self._branch, self._base = branch, base
        owner = runner.repository.partition("/")[0]
        pulls = [
            pull
            for pull in self._api.every("pulls", state="all", head=f"{owner}:{branch}")
            if (pull["head"]["repo"] or {}).get("full_name") == runner.repository
        ]
        self._open = next((pull for pull in pulls if pull["state"] == "open"), None)
        self._closed = [pull for pull in pulls if pull["state"] != "open"]

    @property
    def open_texts(self) -> frozenset[str]:
        return _texts_in(self._open) if self._open else frozenset()

    def refused_texts(self) -> frozenset[str]:
        """Those that a person closed without merging. Our own closing replaces the marker."""
        unmerged = (pull for pull in self._closed if not pull["merged_at"])
        return frozenset[str]().union(*map(_texts_in, unmerged))

    def offer(self, folder: Path) -> str:
        """Open a pull request for the proposal in `folder`, or bring the open one up to date."""
        result, pull = read_result(folder), self._open
        texts = text_hashes(result.edits)
        if texts & self.refused_texts() or texts in map(_texts_in, self._closed):
            return "A pull request with these texts was closed before, so none is opened."
        files = fingerprint(result.base_files)[:12]
        marker = f"<!-- optimize-description texts={','.join(sorted(texts))} files={files} -->"
        if pull and (pull["body"] or "").startswith(marker):
            return f"Pull request {pull['number']} is up to date."
        if pull and self._was_taken_over(pull):
            return f"Pull request {pull['number']} has a person's commit, and is left as it is."

        summary = summary_markdown(result, with_next=False)
        fields = {"title": title(result), "body": page([marker, summary])}
        commit = self._checkout.commit(result, fields["title"] + "\n")
        self._checkout.push(commit, self._branch, replacing=pull and pull["head"]["sha"])
        if pull:
            self._api.call("PATCH", f"pulls/{pull['number']}", **fields)
            return f"Updated pull request {pull['number']}."
        try:
            pull = self._api.call("POST", "pulls", head=self._branch, base=self._base, **fields)
        except ApiError as failure:
            raise ApiError(f"{failure} {_ALLOW_IT}") if failure.status == 403 else failure from None
        return f"Opened pull request {pull['number']}."

    def withdraw(self) -> str:
        pull = self._open
        if not pull or not self.open_texts:  # without its marker, a person has reopened it
            return ""
        if self._was_taken_over(pull):
            return f"Pull request {pull['number']} has a person's commit, and is left open."
        why = "> Withdrawn: the skill has changed since, or this text no longer does better."
        body = page([_WITHDRAWN, why, _MARKER.sub("", pull["body"], count=1)])
        self._api.call("PATCH", f"pulls/{pull['number']}", state="closed", body=body)
        with suppress(ApiError):  # a branch that stays does no harm
            self._api.call("DELETE", f"git/refs/heads/{self._branch}")
        return f"Closed pull request {pull['number']}, whose proposal is withdrawn."

    def _was_taken_over(self, pull: Any) -> bool:
        commit = self._api.call("GET", f"git/commits/{pull['head']['sha']}")
        return bool(commit["committer"]["email"] != BOT_EMAIL)


def text_hashes(edits: Iterable[Edit]) -> frozenset[str]:
    return frozenset(fingerprint(edit.skill, edit.after)[:10] for edit in edits)


def title(result: Result) -> str:
    """`Tune ledger: from 50% to 100% of queries passing`, on its best evidence."""
    names = sorted({edit.skill for edit in result.edits})
    skills = ", ".join(visible_line(name, 50) for name in names[:_NAMED_SKILLS])
    if len(names) > _NAMED_SKILLS:
        skills += f" and {len(names) - _NAMED_SKILLS} more"
    if result.verdict == "shorter":
        saved = sum(len(edit.before) - len(edit.after) for edit in result.edits)
        return f"Shorten {skills}: {phrases.count(saved, 'character')} fewer"
    tests = result.confirmation.tests if result.confirmation else ()
    unseen = [test for test in tests if test.claim == "unseen_queries" and test.passed]
    if unseen:
        test = min(unseen, key=lambda test: test.skill is not None)
        before, after, what = test.before.value, test.after.value, "unseen queries"
    else:
        overall = (host.overall for host in result.hosts)
        score = max(overall, key=lambda score: (score.after or 0) - (score.before or 0))
        before, after, what = score.before, score.after, "queries"
    gain = f"from {phrases.percent(before)} to {phrases.percent(after)} of {what} passing"
    return f"Tune {skills}: {gain}{' on a proxy' if result.proxy else ''}"


def _texts_in(pull: Any) -> frozenset[str]:
    found = _MARKER.match(pull["body"] or "")
    return frozenset(found[1].split(",") if found else ())
