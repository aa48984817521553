"""The texts that were tried, and what became of each."""

from collections import Counter, defaultdict

from optimizer.core.result import CandidateRecord, CandidateStatus, Result
from optimizer.report import phrases
from optimizer.report.blocks import Item, Section
from optimizer.report.tallies import measured_texts
from optimizer.report.text import visible_line

_FATES: dict[CandidateStatus, tuple[str, str]] = {
    "leader": ("best, but not proposed", "warn"),
    "beaten": ("not the best", ""),
    "worse": ("worse", ""),
    "blocked": ("took others' queries", "bad"),
    "rejected": ("unusable", ""),
    "unfinished": ("not fully measured", "warn"),
}


def fate(result: Result, record: CandidateRecord) -> tuple[str, str]:
    """A few words, and their tone."""
    if record.status == "leader" and any(edit.skill == record.skill for edit in result.edits):
        return "proposed", "good"
    if record.status == "beaten" and not any(
        other.status == "leader" and other.skill == record.skill for other in result.candidates
    ):
        return "no better", ""
    return _FATES[record.status] if record.texts else ("gave no text", "")


def source(record: CandidateRecord) -> str:
    writer = "yours" if record.origin == "author" else f"by {phrases.short_host(record.origin)}"
    parent = str(record.settings.get("parent", "original"))
    # Results of the first release name no earlier text, only `best`.
    return writer if parent in ("original", "best") else f"{writer}, built on {parent}"


def rewrites(result: Result, limit: int) -> Section:
    found = result.candidates
    measured = len(measured_texts(result))
    title = f"{phrases.count(measured, 'new text')} tried" if measured else "No new text was tried"
    if len(result.skills) > 1 or len(found) > limit:
        fates = Counter(fate(result, record)[0] for record in found).most_common()
        tally = ", ".join(f"{number:,} {words}" for words, number in fates)
        return Section(title, [f"{tally}."] if found else [])
    alike: dict[str, list[str]] = defaultdict(list)
    for record in found:
        reason = f": {visible_line(record.reason, 300)}" if record.reason else ""
        alike[f"({source(record)}) {fate(result, record)[0]}{reason}"].append(record.id)
    return Section(title, [Item(f"{', '.join(ids)} {text}") for text, ids in alike.items()])
